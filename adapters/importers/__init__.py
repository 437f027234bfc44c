"""Reads history and question files, with one module for each format. Start at `history.check`."""
