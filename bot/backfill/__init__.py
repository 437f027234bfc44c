"""Reads a platform's past in the background: all of it for `learn`, and what was missed while the bot was away."""
