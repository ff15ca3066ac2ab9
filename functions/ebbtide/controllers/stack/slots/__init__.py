"""The cap on runs at once. A Stack asks for a slot with a label, and runs once the slot table lists that request."""
