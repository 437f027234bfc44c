"""Holds the clients of the models that reply and summarise. Importing this package loads no SDK."""

from adapters.models.embedded.model import EmbeddedModel
from adapters.models.openai.client import ChatClient
from adapters.models.openai.server import Server
from bot.domain.ports import Model
from bot.settings.environment import Config


def make_model(config: Config) -> Model:
    if config.embedded:
        return EmbeddedModel(config)
    return ChatClient(Server.of(config), config)


async def prepare(model: Model) -> None:
    """Does now what the first call would wait for: loads the SDK, or fetches and starts the embedded model.

    Raises InputError for a bad BACKSCROLL_EMBEDDED_MODEL, and ModelError if the model cannot be had right now.
    """
    if isinstance(model, ChatClient | EmbeddedModel):
        await model.prepare()
