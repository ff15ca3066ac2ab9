"""SizingCheckpoint: the usage history behind a VerticalPodAutoscaler."""
