"""The reconciler of ScratchPressures. It frees storage on one node, a pod at a time."""
