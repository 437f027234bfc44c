"""Counts tokens: exactly where the vocabulary can be had, and otherwise by estimate."""
