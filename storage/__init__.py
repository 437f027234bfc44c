"""All SQL. `store.Store` is the way in."""

import bot.moved  # noqa: F401
