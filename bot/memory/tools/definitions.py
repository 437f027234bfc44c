"""What a model is told of the tools, and the check of its arguments. Every `hybrid` prompt pays for these words."""

import json
from collections.abc import Mapping

from bot.domain.errors import InputError
from bot.domain.model_calls import Tool
from bot.domain.text.strings import storable

TOKENS = 350  # the most that the definitions may take
LONGEST_ARGUMENTS = 2_000  # characters
_WHERE = {"channel": "name, or here", "since": "ISO date or time", "until": ""}
TOOLS = (
    Tool(
        "search",
        "Search the chat's past if what you see lacks the answer. Write the query in the language of the chat, "
        "which may not be the question's. Also counts messages with all its words.",
        {"query": "", "author": "", **_WHERE},
        ("query",),
    ),
    Tool(
        "read",
        "Read messages in order: around a source, or in a channel.",
        {"source": "a [number] or a link", **_WHERE},
    ),
    Tool(
        "catch_up",
        "Notes on all that was said in a period, by default the last week in all channels. Slow.",
        _WHERE,
    ),
)


def read_arguments(name: str, given: str | Mapping[str, object]) -> dict[str, str]:
    """Without those that are null or empty, as models fill in what they do not need. Raises InputError."""
    if not (tool := next((tool for tool in TOOLS if tool.name == name), None)):
        raise InputError(f"there is no such tool; use {', '.join(tool.name for tool in TOOLS)}")
    names = ", ".join(f"{one} (required)" if one in tool.required else one for one in tool.arguments)
    wrong = InputError(f"{name} takes a JSON object of short strings: {names}")
    try:
        parsed = json.loads(given.strip() or "{}") if isinstance(given, str) else given
    except (ValueError, RecursionError):
        raise wrong from None
    if not isinstance(parsed, Mapping) or any(type(value) not in (str, int, type(None)) for value in parsed.values()):
        raise wrong
    found = {key: text for key, value in parsed.items() if value is not None and (text := storable(str(value)).strip())}
    if not {*tool.required} <= found.keys() <= {*tool.arguments} or sum(map(len, found.values())) > LONGEST_ARGUMENTS:
        raise wrong
    return found
