"""Work on a whole database, for the command line: copy, restore, rekey and check."""
