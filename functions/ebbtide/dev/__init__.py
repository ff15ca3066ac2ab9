"""The emulator: an embedded control plane, and a node whose pods are processes."""
