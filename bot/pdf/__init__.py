"""Reads the text of a PDF, in a child process that is given little time and memory."""
