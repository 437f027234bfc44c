"""Work on a whole database, for the command line: copy, replace, restore and check."""
