"""All SQL. `store.Store` is the way in."""
