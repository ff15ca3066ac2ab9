"""`ebbtide gc`."""
