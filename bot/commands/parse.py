"""The text grammar: a subcommand, then its options in the order of their declaration."""

import re

from bot.commands.spec import Command, Option, command_of, commands, first_word, split_words
from bot.domain.commands import Call, Options
from bot.domain.errors import InputError
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from bot.settings.parsers import one_of

_QUOTES = ('"“”„«»', "'‘’")  # Any two of a kind make a pair, since keyboards curl them as they please.


def parse(call: Call) -> tuple[Command, Options]:
    slash, name, rest = split_words(masked(storable(call.words)))
    known = {command.name: command for command in commands(slash)}
    if name.lower() in ("", "help") and "help" not in known and (command := command_of("help")):
        return command, {"name": f"/{slash} {rest}"}
    command = known[str(one_of(*known).parse("the command", name or "help"))]
    options = _read_options(command, rest) if call.options is None else dict(call.options)
    for option in command.options:
        value = options.get(option.name)
        if option.required and value in (None, ""):
            allowed = f" ({one_of(*option.choices).allowed})" if option.choices else ""
            raise InputError(f"{option.name} is missing{allowed}; write {command.usage}")
        if option.choices and value is not None:
            label = command.name if option.name == "value" else option.name
            options[option.name] = str(one_of(*option.choices).parse(label, str(value)))
        elif isinstance(value, str):
            options[option.name] = masked(storable(value)).strip()
    return command, options


def _read_options(command: Command, text: str) -> dict[str, str | int | bool]:
    found: dict[str, str | int | bool] = {}
    for index, option in enumerate(command.options):
        word, rest = first_word(text)
        if not word:
            break
        later = command.options[index + 1 :]
        if not option.required and any(word.lower() in (other.choices or (other.name,)) for other in later):
            continue  # This option was left out.
        if option.type == "boolean":
            if word.lower() == option.name:
                found[option.name], text = True, rest
        elif option.type == "string" and not option.choices:
            found[option.name], text = _free_text(text, later)
        else:
            found[option.name], text = word, rest
    if text:
        raise InputError(f"{text[:40]!r} is not expected here; write {command.usage}")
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
    """Removes quotes that enclose all of the text. Those in `"Yes" or "No"` are part of the text."""
    for marks in _QUOTES:
        if len(text) > 1 and text[0] in marks and text[-1] in marks:
            inner = text[1:-1]
            first = re.search(rf"(?<!\w)[{marks}]|[{marks}](?!\w)", inner)  # This skips apostrophes within words.
            if not first or not inner[: first.start()][-1:].strip():  # That mark opens an inner quotation.
                return inner
    return text


def keywords_taken(call: Call, options: Options) -> dict[str, str]:
    """The options that were read off the end of a `value` without quotes, each with its word as typed."""
    names = [name for name in ("scope", "confirm") if name in options]
    head, *words = masked(storable(call.words)).strip().rsplit(None, len(names))
    if call.options is not None or not head.endswith(str(options["value"])):
        return {}
    return dict(zip(names, words, strict=True))
