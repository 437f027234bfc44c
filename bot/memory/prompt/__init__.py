"""Builds a prompt: shares out the tokens, and lays out what a strategy chose."""
