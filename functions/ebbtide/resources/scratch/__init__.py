"""ScratchPolicy and ScratchPressure: when and how local storage is freed on a node."""
