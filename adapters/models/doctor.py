"""Tries each model that the bot may use with one tiny request."""

import asyncio
from dataclasses import replace

from adapters.models import faults
from adapters.models.client import ChatClient
from adapters.models.embedded import EmbeddedModel
from adapters.models.profiles import Profile, profile
from adapters.models.server import Server
from bot.config import EMBEDDED, Config
from bot.errors import BackscrollError
from bot.types import ChatMessage, Check, Request

_GREETING = (ChatMessage("user", "Say OK."),)
_PATIENCE = 30  # seconds of silence


async def check(config: Config) -> list[Check]:
    if config.embedded:
        return [await _check_embedded(config)]
    client = ChatClient(Server.of(replace(config, model_timeout=min(config.model_timeout, _PATIENCE))), config)
    names = dict.fromkeys((config.model, config.background_model, *config.allowed_models))
    try:
        return list(await asyncio.gather(*(_check_served(client, name, config) for name in names)))
    finally:
        await client.close()


async def _check_served(client: ChatClient, name: str, config: Config) -> Check:
    try:
        await client.ask(Request(name, _GREETING, max_tokens=16))
    except faults.Fault as fault:
        return Check(f"model {name}", False, "; ".join(filter(None, (fault.cause.words, fault.cause.advice))))
    detail = f"answers; prompts stay within {client.context_window(name):,} tokens"
    if config.context_window is None and profile(name).window == Profile().window:
        detail += ", a cautious guess: set BACKSCROLL_CONTEXT_WINDOW to the server's size"
    return Check(f"model {name}", True, detail)


async def _check_embedded(config: Config) -> Check:
    model = EmbeddedModel(config)
    try:
        await model.prepare()
        await model.complete(Request(EMBEDDED, _GREETING, max_tokens=4))
    except BackscrollError as error:
        return Check("embedded model", False, str(error))
    finally:
        await model.close()
    return Check("embedded model", True, "answers; it is for trying things out: set OPENAI_API_KEY or OPENAI_BASE_URL")
