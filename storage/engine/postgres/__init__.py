"""PostgreSQL: its connections and its advisory locks."""
