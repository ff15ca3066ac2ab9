"""Where a Stack's project comes from, and the revision that it is at."""
