"""A run has a process of its own: the worker, and the supervisor that starts and measures it."""
