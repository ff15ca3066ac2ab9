"""Git remotes, reached without a git program."""
