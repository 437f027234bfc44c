"""Tries each model that the bot may use with a tiny request, and those that reply with a look-up."""

import asyncio
from dataclasses import replace

from adapters.embeddings.remote import DEFAULT_MODEL
from adapters.models.embedded.model import EmbeddedModel
from adapters.models.openai import faults
from adapters.models.openai.client import ChatClient
from adapters.models.openai.server import Server
from bot.domain.errors import BackscrollError
from bot.domain.model_calls import ChatMessage, Request, Step
from bot.domain.ports import Check
from bot.memory.tools.definitions import TOOLS
from bot.settings import hosted_models
from bot.settings.environment import EMBEDDED, Config

_GREETING = (ChatMessage("user", "Say OK."),)
_ASK_TO_SEARCH = (ChatMessage("user", "Call the search tool to find the locker code."),)
_TURN_OFF = "BACKSCROLL_MAX_LOOKUPS=0 turns them off"
_TIMEOUT_SECONDS = 30
_LOOKUP_SECONDS = 80  # With more, `doctor` would give up on all the models' checks and call that a fault.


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
        working = {name for name, found in zip(names, checks, strict=True) if found.ok}
        checks += await asyncio.gather(
            *(_check_lookups(client, one, config) for one in config.rules.models if one in working)
        )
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


async def _check_lookups(client: ChatClient, name: str, config: Config) -> Check:
    """Replies work without look-ups, so no finding is a fault."""
    subject, request = f"look-ups with {name}", Request(name, _ASK_TO_SEARCH, max_tokens=200, tools=TOOLS)
    if config.rules.ceilings.get("lookups") == 0:
        return Check(subject, True, "off, by BACKSCROLL_MAX_LOOKUPS")
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            # It is streamed, as replies are. A slow server would also be silent for too long before a whole answer.
            if (answer := await client.ask(request, lambda _: None)).calls:
                step = Step(answer.calls, ("Nothing matches.",) * len(answer.calls), answer.text, answer.reasoning)
                await client.ask(replace(request, steps=(step,), must_answer=True), lambda _: None)
                return Check(subject, True, "work: it called a tool, and answered after the result")
    except TimeoutError:
        return Check(subject, True, f"too slow: one took over {_LOOKUP_SECONDS} s; {_TURN_OFF}", warning=True)
    except faults.Fault as fault:
        return Check(subject, True, f"failed: {fault.cause.words}; {_TURN_OFF}", warning=True)
    if client.takes_tools(name):
        detail = f"it was told to call a tool and did not; its chat template may leave tools out; {_TURN_OFF}"
        return Check(subject, True, detail, warning=True)
    cure = "llama-server needs --jinja, vLLM --enable-auto-tool-choice, and OpenAI's largest models /v1/responses"
    return Check(subject, True, f"its server refuses tools, so it replies without them; {cure}", warning=True)


async def _check_embedded(config: Config) -> Check:
    model = EmbeddedModel(config)
    try:
        await model.prepare()
        await model.complete(Request(EMBEDDED, _GREETING, max_tokens=4))
    except BackscrollError as error:
        return Check("embedded model", False, str(error))
    finally:
        await model.close()
    detail = "answers, without look-ups; it is for trying things out: set OPENAI_API_KEY or OPENAI_BASE_URL"
    return Check("embedded model", True, detail)
