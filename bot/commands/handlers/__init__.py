"""One function for each `/memory` command, grouped by subject."""
