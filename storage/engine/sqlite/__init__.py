"""SQLite: its connections, its files and their locks."""
