"""Reads all of a period, where search takes a sample: through a model's notes, which callers share."""
