"""Reads earlier history from files. `history.check` is the way in."""
