"""The objects that a policy looks at, and the others on which their deletion depends."""
