"""Strategies: each is a view of the log. Nothing here does I/O of its own."""
