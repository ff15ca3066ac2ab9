"""The commands for a Stack's state."""
