"""Parsers for typed values. Each raises ValueError, and says in `allowed` what it takes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from zoneinfo import available_timezones

from bot.domain import limits
from bot.domain.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True, slots=True)
class Parser:
    allowed: str
    convert: Callable[[str], object]
    choices: tuple[str, ...] = ()  # for menus and autocomplete

    def parse(self, name: str, text: str) -> object:
        try:
            return self.convert(text.strip())
        except (ValueError, KeyError):
            got = repr(text) if len(text) <= 60 else f"{len(text):,} characters that begin {text[:30]!r}"
            raise InputError(f"{name} must be {self.allowed}; got {got}") from None


def one_of(*words: str) -> Parser:
    known = {word: word for word in words}
    allowed = f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]
    return Parser(allowed, lambda text: known[text.lower().replace("_", "-")], words)


def whole(least: int, most: int) -> Parser:
    def convert(text: str) -> int:
        if not re.fullmatch(r"\d+|\d{1,3}([, _]\d{3})+", text):
            raise ValueError
        if not least <= (number := int(re.sub(r"\D", "", text))) <= most:
            raise ValueError
        return number

    return Parser(f"a whole number from {least:,} to {most:,}", convert)


def or_none(word: str, kind: Parser) -> Parser:
    """`word` stands for no limit."""
    return Parser(
        f"{kind.allowed}, or {word}",
        lambda text: None if text.lower() == word else kind.convert(text),
        (word, *kind.choices),
    )


def _duration(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,9}) ?([smhdw])", text.lower())):
        raise ValueError
    return int(match[1]) * _SECONDS[match[2]]


def _positive_duration(text: str) -> int:
    if not (seconds := _duration(text)):
        raise ValueError
    return seconds


def spell_duration(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds and seconds % _SECONDS[unit] == 0), "s")
    return f"{int(seconds) // _SECONDS[unit]}{unit}"


@cache
def timezones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones()) if name != "localtime"}


def _temperature(text: str) -> float:
    if not 0 <= (value := float(text)) <= 2:
        raise ValueError
    return value


def _prose(text: str) -> str:
    if not 0 < len(text) <= limits.PERSONA_CHARACTERS:
        raise ValueError
    return text


def _template(text: str) -> str:
    if text.count("{history}") != 1 or text.count("{input}") != 1:
        raise ValueError
    return _prose(text).replace("\\n", "\n")  # A slash command cannot hold a line break.


def _word(text: str) -> str:
    if not re.fullmatch(r"\S{1,200}", text):
        raise ValueError
    return text


_SWITCH = {"on": True, "true": True, "yes": True, "1": True, "off": False, "false": False, "no": False, "0": False}

SWITCH = Parser("on or off", lambda text: _SWITCH[text.lower()], ("on", "off"))
DELAY = Parser("a duration such as 0s, 12h or 7d", _duration)
DURATION = Parser("a duration such as 90s, 12h or 30d", _positive_duration, ("24h", "7d", "30d", "365d"))
TIMEZONE = Parser(
    "an IANA name such as Asia/Seoul", lambda text: "UTC" if text.upper() == "UTC" else timezones()[text.lower()]
)
TEMPERATURE = Parser("a number from 0 to 2", _temperature)
PROSE = Parser(f"text of 1 to {limits.PERSONA_CHARACTERS:,} characters", _prose)
TEMPLATE = Parser(f"{PROSE.allowed} that holds {{history}} and {{input}} once each", _template)
MODEL_NAME = Parser("a model name that the operator allows", _word)
