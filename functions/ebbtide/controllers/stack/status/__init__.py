"""How a decision shows on the Stack: in its conditions, and in its labels and annotations."""
