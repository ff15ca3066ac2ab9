"""How much local storage a node has and its pods use, and whether it is under pressure."""
