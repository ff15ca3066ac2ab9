"""Admission of pods, so that the scheduler counts their emptyDirs."""
