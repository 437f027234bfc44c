"""Reads a tool call whose meaning is plain, however loosely a model wrote its name and arguments."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from bot.domain.errors import InputError
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from bot.memory.tools.definitions import LONGEST_ARGUMENTS, TOOLS

# Models fill in the arguments that they do not need.
_NO_VALUE = ("", "null", "none", "nil", "undefined", "n/a", "{}", "[]")
_WRAPPERS = ("arguments", "parameters", "args", "input", "properties")
_NAMES = {tool.name.replace("_", ""): tool.name for tool in TOOLS}


def read_call(name: str, given: str | Mapping[str, object]) -> tuple[str, dict[str, str], bool]:
    """Returns the tool's name, its arguments, and whether unknown ones were left out. An error says what is allowed."""
    if not (tool := next((tool for tool in TOOLS if tool.name == tool_name(name)), None)):
        raise InputError(f"there is no such tool; use {', '.join(tool.name for tool in TOOLS)}")
    names = ", ".join(f"{one} (required)" if one in tool.required else one for one in tool.arguments)
    wrong = InputError(f"{tool.name} takes a JSON object of short strings: {names}")
    if (parsed := as_object(given)) is None:
        raise wrong
    found, has_unknown = {}, False
    for key, value in parsed.items():
        key, text = key.strip().lower(), _as_text(value)
        if text is not None and text.lower() in (("",) if key in tool.required else _NO_VALUE):
            continue
        if key not in tool.arguments:
            has_unknown = True
        elif text is None:
            raise wrong
        else:
            found[key] = masked(text[: LONGEST_ARGUMENTS + 1])
    if not {*tool.required} <= found.keys() or sum(map(len, found.values())) > LONGEST_ARGUMENTS:
        raise wrong
    return tool.name, found, has_unknown


def tool_name(written: str) -> str:
    """Finds the tool that is meant by `functions.search`, `search<|channel|>commentary` or `catchUp`."""
    words = re.findall(r"[a-z]+", re.sub(r"[_ -]", "", written[:200].lower()))
    return next((_NAMES[word] for word in words if word in _NAMES), written)


def as_object(given: object) -> Mapping[str, object] | None:
    """Strips a code fence, a stray `{}` or a wrapper from the arguments. Returns None if they cannot be read."""
    if isinstance(given, str):
        given = _decoded(given[:LONGEST_ARGUMENTS].strip())
    if not isinstance(given, Mapping):
        return None
    inner = next((given[key] for key in _WRAPPERS if isinstance(given.get(key), Mapping)), None)
    return inner if inner and given.keys() <= {*_WRAPPERS, "name", "type"} else given


def _decoded(text: str) -> object:
    if text.lower() in _NO_VALUE:
        return {}
    with suppress(ValueError, RecursionError):
        if text.startswith('"'):  # It was encoded twice.
            return _decoded(json.loads(text).strip())
        objects, end = [], 0
        while (start := text.find("{", end)) >= 0:
            found, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            objects.append(found)
        meant = max(objects, key=len)
        if all(one in ({}, meant) for one in objects):
            return meant
    return None


def _as_text(value: object) -> str | None:
    """Returns None for a value that no one string stands for."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or value is False or value in ([], {}):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return storable(str(value)).strip() if type(value) in (str, int) else None
