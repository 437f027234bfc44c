"""Reads a history file as `backscroll import` does."""

from adapters.importers.history import check


def read_entries(path):
    return check(path).entries()
