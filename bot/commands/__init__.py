"""`/memory`: one spec and one grammar for every platform."""
