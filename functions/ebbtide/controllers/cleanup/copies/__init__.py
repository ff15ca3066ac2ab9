"""The way back: a copy before each delete, the history that the copies make up, and restoring from them."""
