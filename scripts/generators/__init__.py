"""One module for each sort of file that `generate.py` writes."""
