"""The StackPlan kind: what a run would change, and what a person says to that."""
