"""The text grammar: a subcommand, then its options in the order of the spec."""

import re

from bot.commands.calls import Call, Options
from bot.commands.spec import COMMANDS, Command, Option
from bot.errors import InputError
from bot.text import storable
from bot.values import one_of

_PREFIX = re.compile(r"\s*!memory(?:\s+|$)", re.IGNORECASE)
_QUOTES = ('""', "“”")


def command_words(text: str) -> str | None:
    """What follows `!memory`, or None if the message is no command."""
    match = _PREFIX.match(text)
    return text[match.end() :].strip() if match else None


def parse(call: Call) -> tuple[Command, Options]:
    name, rest = _first_word(storable(call.words))
    command = COMMANDS[str(one_of(*COMMANDS).parse("the command", name or "help"))]
    options = _read_options(command, rest) if call.options is None else dict(call.options)
    for option in command.options:
        value = options.get(option.name)
        if option.required and value in (None, ""):
            allowed = f" ({one_of(*option.choices).allowed})" if option.choices else ""
            raise InputError(f"{option.name} is missing{allowed}; write /memory {command.usage}")
        if option.choices and value is not None:
            label = command.name if option.name == "value" else option.name
            options[option.name] = str(one_of(*option.choices).parse(label, str(value)))
        elif isinstance(value, str):
            options[option.name] = storable(value).strip()
    return command, options


def _read_options(command: Command, text: str) -> dict[str, str | int | bool]:
    found: dict[str, str | int | bool] = {}
    for index, option in enumerate(command.options):
        word, rest = _first_word(text)
        if not word:
            break
        if option.type == "boolean":
            if word.lower() == option.name:
                found[option.name], text = True, rest
        elif option.type == "string" and not option.choices:
            found[option.name], text = _free_text(text, command.options[index + 1 :])
        elif option.required or word.lower() != "confirm":
            found[option.name], text = word, rest
    if text:
        raise InputError(f"{text[:40]!r} is not expected here; write /memory {command.usage}")
    return found


def _free_text(text: str, later: tuple[Option, ...]) -> tuple[str, str]:
    """Free text takes all but the last words that later options know. Quotes keep such a word inside it."""
    tail: list[str] = []
    for option in reversed(later):
        *head, last = text.rsplit(None, 1)
        if head and last.lower() in (option.choices or (option.name,)):
            text, tail = head[0], [last, *tail]
    if later and len(text) > 1 and text[0] + text[-1] in _QUOTES and text[-1] not in text[1:-1]:
        text = text[1:-1]
    return text, " ".join(tail)


def _first_word(text: str) -> tuple[str, str]:
    word, rest, *_ = [*text.strip().split(None, 1), "", ""]
    return word, rest
