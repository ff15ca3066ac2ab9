"""The commands that install, run and check Ebbtide itself."""
