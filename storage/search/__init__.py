"""The stored keyword index and vectors: writing, reading and rebuilding them. Ranking is in `bot.memory.search`."""
