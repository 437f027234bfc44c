"""Background work: summaries, facts and vectors, each of which names the messages that it came from."""
