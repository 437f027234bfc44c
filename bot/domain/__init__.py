"""Data and pure rules that every other part shares. Nothing here reads the environment or the database."""
