"""Tries each model that the bot may use with one tiny request."""

import asyncio
from dataclasses import replace

from adapters.embeddings.remote import DEFAULT_MODEL
from adapters.models.embedded.model import EmbeddedModel
from adapters.models.openai import faults
from adapters.models.openai.client import ChatClient
from adapters.models.openai.server import Server
from bot.domain.errors import BackscrollError
from bot.domain.model_calls import ChatMessage, Request
from bot.domain.ports import Check
from bot.settings import hosted_models
from bot.settings.environment import EMBEDDED, Config

_GREETING = (ChatMessage("user", "Say OK."),)
_TIMEOUT_SECONDS = 30


async def check(config: Config) -> list[Check]:
    if config.embedded:
        return [await _check_embedded(config)]
    server = Server.of(replace(config, model_timeout=min(config.model_timeout, _TIMEOUT_SECONDS)))
    client = ChatClient(server, config)
    names = dict.fromkeys((config.model, config.background_model, *config.allowed_models))
    try:
        await client.prepare()
        served = asyncio.gather(*(_check_served(client, name, config) for name in names))
        checks, dates = await asyncio.gather(served, server.shutdown_dates())
    finally:
        await client.close()
    if config.embeddings == "openai":
        names[config.embedding_model or DEFAULT_MODEL] = None
    for name in (name for name in names if name in dates):
        detail = f"its provider's shutdown date is {dates[name]}; set another model"
        checks.append(Check(f"retirement of {name}", True, detail, warning=True))
    return checks


async def _check_served(client: ChatClient, name: str, config: Config) -> Check:
    try:
        await client.ask(Request(name, _GREETING, max_tokens=16))
    except faults.Fault as fault:
        return Check(f"model {name}", False, "; ".join(filter(None, (fault.cause.words, fault.cause.advice))))
    detail = f"answers; prompts stay within {client.context_window(name):,} tokens"
    if config.context_window is None and not hosted_models.find(name, config.openai_base_url):
        detail += ", a cautious guess: set BACKSCROLL_CONTEXT_WINDOW to the server's size"
    if config.prices.cost(name, 0, 0) is None:
        detail += "; its price is unknown unless BACKSCROLL_PRICES gives it"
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
