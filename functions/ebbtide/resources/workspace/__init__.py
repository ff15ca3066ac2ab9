"""Workspace: the pod in which runs take place."""
