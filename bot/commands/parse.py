"""The text grammar: a subcommand, then its options in the order of their declaration."""

import re

from bot.commands.spec import Command, Option, command_of, commands, first_word, split_words
from bot.domain.commands import Call, Options
from bot.domain.errors import InputError
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from bot.settings.parsers import one_of
from bot.settings.policy import PROSE

_QUOTES = ('"“”„«»', "'‘’")  # Any two of a kind make a pair, since keyboards curl them as they please.
_NO_BAR = r"```.*?```|`[^`]+`|<[a-z@#!][^\s<>|]*\|[^<>]*>|\|\|+"  # A bar in code, a Slack link or a spoiler is text.
_LINK = re.compile(r"(?!<?https?:)[^\n]{1,200}? \(https?://\S+\)|<[^<>]*>|[^\s|]*")  # Slack may give `label (url)`.
_SCOPE = re.compile(r"(?<=[\s|])(server|channel)\Z", re.IGNORECASE)
_ENDED = re.compile(r"(?:[.!?。！？|\n]|[.!?][\"'”’)])\s*\Z")
_NOUN_FOLLOWS = re.compile(r"(?:\b(?:the|this|that|an?|any|each|my|y?our|its|their)(?: \S+)?|#\S+) \Z", re.IGNORECASE)


def parse(call: Call) -> tuple[Command, Options]:
    slash, name, rest = split_words(masked(storable(call.words)))
    known = {command.name: command for command in commands(slash)}
    if call.pressed and (pressed := command_of(call.words)):
        known[pressed.name] = pressed
    if name.lower() in ("", "help") and "help" not in known and (command := command_of("help")):
        return command, {"name": f"/{slash} {rest}"}
    if name.lower() not in known and (other := next((one for one in commands() if one.name == name.lower()), None)):
        raise InputError(f"/{slash} has no {other.name}; write {other.usage}")
    command = known[str(one_of(*known).parse("the command", name or "help"))]
    given = _read_options(call, command, rest) if command.hidden else {}  # A button's words precede its form's.
    if call.check_only:
        return command, given | dict(call.options or {})
    if call.options is not None:
        options = given | dict(call.options)
        if command.name == "set" and "scope" not in options and options.get("setting") not in PROSE:
            # On Discord, all that is typed after the setting lands in the value's box, as in `review channel`.
            options |= _read_options(call, command, f"{options.get('setting', '')} {options.get('value', '')}".strip())
    else:
        options = _question_and_answer(call, rest) if command.has_bar else _read_options(call, command, rest)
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


def _read_options(call: Call, command: Command, text: str) -> dict[str, str | int | bool]:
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
        elif option.name == "link" and later and (link := _LINK.match(text)):
            found[option.name], text = link[0], re.sub(r"\A\s*(?:\|\s)?\s*", "", text[link.end() :])
        elif option.type == "string" and not option.choices:
            ends_in_name = text.endswith(tuple(one.text for one in call.mentions if one.text))  # as "@Mod channel" may
            found[option.name], text = _free_text(text, () if ends_in_name else later)
        else:
            found[option.name], text = word, rest
    if text:
        raise InputError(f"{text[:40]!r} is not expected here; write {command.usage}")
    return found


def _question_and_answer(call: Call, text: str) -> dict[str, str | int | bool]:
    names = [re.escape(one.text) for one in call.mentions if "|" in one.text]
    marks = re.finditer("|".join([*names, _NO_BAR, r"\|"]), text, re.DOTALL)
    if not (bar := next((mark for mark in marks if mark[0] == "|"), None)):
        return {"question": text}
    answer, scope = _answer_and_scope(text[bar.end() :].strip())
    found = {"question": _unquoted(text[: bar.start()].strip()), "text": answer, "scope": scope}
    return {name: value for name, value in found.items() if value}


def _answer_and_scope(text: str) -> tuple[str, str]:
    """The last word of "restart the server" or "ask in the help channel" is no scope."""
    if last := _SCOPE.search(text):
        head, scope = text[: last.start()], last[0].lower()
        answer = head.rstrip().removesuffix("|").rstrip()
        ended = _ENDED.search(head[-40:]) or _unquoted(answer) != answer
        if ended or (scope == "channel" and not _NOUN_FOLLOWS.search(head[-120:])):
            return _unquoted(answer), scope
    return _unquoted(text), ""


def scope_remark(call: Call, command: Command, options: Options) -> str:
    """Says how the last word of a typed answer was read, if it could be either text or the scope."""
    if call.options is not None or not command.has_bar or not (last := _SCOPE.search(call.words.strip())):
        return ""
    if last[0].lower() == "server" or _ENDED.search(call.words.strip()[: last.start()][-40:]):
        return ""  # The server is the default, so that word changes nobody's access.
    if "scope" in options:
        return "I took the final `channel` as the scope. If it was part of the answer, put a full stop after it."
    return "I kept the final `channel` as text, so this is for the whole server. To limit it, end with `| channel`."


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
