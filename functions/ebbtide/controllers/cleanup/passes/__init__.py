"""The work of a pass: going through the lists, and deleting within the ceiling."""
