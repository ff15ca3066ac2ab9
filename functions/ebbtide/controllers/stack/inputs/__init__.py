"""The values that a run takes from Secrets and ConfigMaps."""
