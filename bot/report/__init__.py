"""The report on a server's questions, computed from the log."""
