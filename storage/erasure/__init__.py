"""Finds all that goes with an erased message, and takes it out of the database."""
