"""The text grammar: a subcommand, then its options in the order of the spec."""

import re

from bot.commands.spec import COMMANDS, Command, Option
from bot.domain.commands import Call, Options
from bot.domain.errors import InputError
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from bot.settings.parsers import one_of

_QUOTES = ('"“”„«»', "'‘’")  # within each kind any two make a pair, since keyboards curl them as they please


def parse(call: Call) -> tuple[Command, Options]:
    name, rest = _first_word(masked(storable(call.words)))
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
            options[option.name] = masked(storable(value)).strip()
    return command, options


def _read_options(command: Command, text: str) -> dict[str, str | int | bool]:
    found: dict[str, str | int | bool] = {}
    for index, option in enumerate(command.options):
        word, rest = _first_word(text)
        if not word:
            break
        later = command.options[index + 1 :]
        if not option.required and any(word.lower() in (other.choices or (other.name,)) for other in later):
            continue  # it was left out
        if option.type == "boolean":
            if word.lower() == option.name:
                found[option.name], text = True, rest
        elif option.type == "string" and not option.choices:
            found[option.name], text = _free_text(text, later)
        else:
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
    return _unquoted(text) if later else text, " ".join(tail)


def _unquoted(text: str) -> str:
    """Without the quotes around all of it. Those in `"Yes" or "No"` are part of the text."""
    for marks in _QUOTES:
        if len(text) > 1 and text[0] in marks and text[-1] in marks:
            inner = text[1:-1]
            first = re.search(rf"(?<!\w)[{marks}]|[{marks}](?!\w)", inner)  # not an apostrophe within a word
            if not first or not inner[: first.start()][-1:].strip():  # it opens a quotation of its own
                return inner
    return text


def keywords_taken(call: Call, options: Options) -> dict[str, str]:
    """The options that were read off the end of a `value` without quotes, each with its word as typed."""
    names = [name for name in ("scope", "confirm") if name in options]
    head, *words = masked(storable(call.words)).strip().rsplit(None, len(names))
    if call.options is not None or not head.endswith(str(options["value"])):
        return {}
    return dict(zip(names, words, strict=True))


def _first_word(text: str) -> tuple[str, str]:
    word, rest, *_ = [*text.strip().split(None, 1), "", ""]
    return word, rest
