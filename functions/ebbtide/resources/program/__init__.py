"""Program: a Pulumi YAML program."""
