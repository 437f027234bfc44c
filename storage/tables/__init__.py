"""The queries, in one file for each table or group of tables."""
