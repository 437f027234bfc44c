"""Fetches, converts and runs the small model that answers on the CPU when no server is set."""
