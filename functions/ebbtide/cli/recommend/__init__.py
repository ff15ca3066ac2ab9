"""`ebbtide recommend`."""
