"""Talks to any server with OpenAI's Chat Completions API, and handles the ways in which providers differ."""
