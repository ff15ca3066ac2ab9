"""The commands for Stacks."""
