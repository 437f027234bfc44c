"""Loads documentation from sites and folders, and turns each page into sections of text."""
