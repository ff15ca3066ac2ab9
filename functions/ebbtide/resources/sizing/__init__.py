"""The VerticalPodAutoscaler, the workload that it targets, and the SizingCheckpoint that holds its history."""
