"""Ranks past messages for a question, by keywords and by meaning."""
