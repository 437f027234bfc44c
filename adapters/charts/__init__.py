"""Draws pictures. Only this package imports matplotlib."""
