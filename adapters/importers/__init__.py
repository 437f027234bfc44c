"""Readers of history and question files, one module for each format. Start at `history.check`; `formats` lists them."""
