"""CleanupPolicy: what to delete, and when."""
