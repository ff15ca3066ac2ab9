"""A Stack's outputs: in its status, and where other Stacks and pods can read them."""
