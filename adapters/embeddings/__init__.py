"""Turns text into vectors, with a local model or an OpenAI-compatible server."""

from bot.domain.ports import Embedder
from bot.settings.environment import Config


def make_embedder(config: Config) -> Embedder | None:
    """Returns at once: the model is loaded when it is first needed."""
    if config.embeddings == "local":
        from adapters.embeddings.local import LocalEmbedder

        return LocalEmbedder(config.embedding_model, config.cache)
    if config.embeddings == "openai":
        from adapters.embeddings.remote import RemoteEmbedder

        return RemoteEmbedder(config)
    return None
