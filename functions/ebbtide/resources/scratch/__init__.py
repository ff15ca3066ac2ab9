"""ScratchPolicy and ScratchPressure: how the nodes' disks are guarded."""
