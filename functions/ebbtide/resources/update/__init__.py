"""Update: one run."""
