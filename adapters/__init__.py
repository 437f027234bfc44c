"""The outside world: one folder for each chat platform, and for models, embeddings, tokens, files and charts."""

import bot.moved  # noqa: F401
