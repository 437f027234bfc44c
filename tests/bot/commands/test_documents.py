"""Sources are added, listed, refreshed and removed in chat and at the command line."""
