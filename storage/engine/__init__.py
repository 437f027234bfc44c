"""Connections, transactions and migrations, behind one interface for SQLite and PostgreSQL."""
