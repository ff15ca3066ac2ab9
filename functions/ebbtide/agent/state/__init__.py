"""An engine's state: where it is kept in the cluster, and the guards that keep a run from losing track of resources."""
