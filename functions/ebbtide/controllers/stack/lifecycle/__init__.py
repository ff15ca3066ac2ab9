"""A Stack's life cycle. `steps` names the steps and picks the next, and the other modules carry them out."""
