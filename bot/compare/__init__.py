"""Replays one session's history through every strategy, on throw-away databases."""
