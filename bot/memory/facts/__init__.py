"""The knowledge graph: checking a model's facts against the messages, and finding those that still hold."""
