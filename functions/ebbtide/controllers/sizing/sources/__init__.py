"""Where usage comes from: a target, its pods, their samples and their past."""
