"""Each subcommand's declaration and handler, grouped by subject."""
