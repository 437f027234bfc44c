"""Reads a server's documentation into the log."""
