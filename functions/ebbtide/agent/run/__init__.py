"""The parts of one run: its spec, config, commands, log and result."""
