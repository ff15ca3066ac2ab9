"""The HTTP host."""
