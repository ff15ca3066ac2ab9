"""Stack: a project, its source and its configuration."""
