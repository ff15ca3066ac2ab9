"""A Workspace's pod: what it is made from, when it is replaced or resized, and how it is doing."""
