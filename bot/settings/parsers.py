"""Parsers for typed values. Each raises ValueError, and says in `allowed` what it takes."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv6Address
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.mentions import Mention, MentionKind, read_mentions

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True, slots=True)
class Parser:
    allowed: str
    convert: Callable[[str], object]
    choices: tuple[str, ...] = ()  # for menus and autocomplete
    mentions: tuple[MentionKind, ...] = ()  # The value is made of mentions of these kinds.

    def parse(self, name: str, text: str) -> object:
        try:
            return self.convert(text.strip())
        except (ValueError, KeyError):
            got = repr(text) if len(text) <= 60 else f"{len(text):,} characters that begin {text[:30]!r}"
            raise InputError(f"{name} must be {self.allowed}; got {got}") from None


def _limited(convert: Callable[[str], Any], is_allowed: Callable[[Any], object]) -> Callable[[str], object]:
    def checked(text: str) -> object:
        if not is_allowed(value := convert(text)):
            raise ValueError
        return value

    return checked


def one_of(*words: str) -> Parser:
    known = {word: word for word in words}
    allowed = f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]
    return Parser(allowed, lambda text: known[text.lower().replace("_", "-")], words)


def whole(least: int, most: int) -> Parser:
    def convert(text: str) -> int:
        if not re.fullmatch(r"\d+|\d{1,3}([, _]\d{3})+", text):
            raise ValueError
        return int(re.sub(r"\D", "", text))

    return Parser(f"a whole number from {least:,} to {most:,}", _limited(convert, lambda n: least <= n <= most))


def or_none(word: str, kind: Parser) -> Parser:
    """`word` stands for no limit."""
    return Parser(
        f"{kind.allowed}, or {word}",
        lambda text: None if text.lower() == word else kind.convert(text),
        (word, *kind.choices),
        kind.mentions,
    )


def _mentions(allowed: str, most: int, *kinds: MentionKind) -> Parser:
    def convert(text: str) -> tuple[Mention, ...]:
        try:
            return read_mentions(text, kinds)
        except InputError:
            raise ValueError from None

    return or_none("none", Parser(allowed, _limited(convert, lambda found: 0 < len(found) <= most), (), kinds))


def _duration(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,9}) ?([smhdw])", text.lower())):
        raise ValueError
    return int(match[1]) * _SECONDS[match[2]]


def spell_duration(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds and seconds % _SECONDS[unit] == 0), "s")
    return f"{int(seconds) // _SECONDS[unit]}{unit}"


@cache
def timezones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones()) if name != "localtime"}


def _template(text: str) -> str:
    if text.count("{history}") != 1 or text.count("{input}") != 1:
        raise ValueError
    return str(_prose(text)).replace("\\n", "\n")  # A slash command cannot hold a line break.


_prose = _limited(str, lambda text: 0 < len(text) <= limits.PERSONA_CHARACTERS)
_SWITCH = {"on": True, "true": True, "yes": True, "1": True, "off": False, "false": False, "no": False, "0": False}

SWITCH = Parser("on or off", lambda text: _SWITCH[text.lower()], ("on", "off"))
SWITCH_OR_REVIEW = Parser(
    "on, off or review", lambda text: {**_SWITCH, "review": "review"}[text.lower()], ("on", "off", "review")
)
DELAY = Parser("a duration such as 0s, 12h or 7d", _duration)
DURATION = Parser("a duration such as 90s, 12h or 30d", _limited(_duration, bool), ("24h", "7d", "30d", "365d"))
TIMEZONE = Parser(
    "an IANA name such as Asia/Seoul", lambda text: "UTC" if text.upper() == "UTC" else timezones()[text.lower()]
)
TEMPERATURE = Parser("a number from 0 to 2", _limited(float, lambda value: 0 <= value <= 2))
PROSE = Parser(f"text of 1 to {limits.PERSONA_CHARACTERS:,} characters", _prose)
TEMPLATE = Parser(f"{PROSE.allowed} that holds {{history}} and {{input}} once each", _template)
PEOPLE = _mentions("up to 50 mentions of members, roles or user groups", 50, "member", "role")
CHANNEL = _mentions("one channel's mention", 1, "channel")
MODEL_NAME = Parser("a model's name", _limited(str, re.compile(r"\S{1,200}").fullmatch))


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _own_servers(text: str) -> tuple[str, ...]:
    """The log writes a server as discord:<id>, so that is taken too."""
    words = tuple(word.removeprefix("discord:") for word in _words(text.lower().replace(";", " ")))
    if not all(re.fullmatch(r"[0-9]+|only", word) for word in words):
        raise ValueError
    return words


def _hosts(text: str) -> tuple[str, ...]:
    """Spells each host as a request does. A range or a path is refused, since it would not mean what it seems to."""
    hosts = []
    for word in _words(text.lower().replace(";", " ")):
        word = re.sub(r"^https?://", "", word).removesuffix("/")
        parts = urlsplit(f"//[{word}]" if word.count(":") > 1 and "[" not in word else f"//{word}")
        if not parts.hostname or re.search(r"[/*@?#]", word):
            raise ValueError
        name = f"[{IPv6Address(parts.hostname)}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
        hosts.append(name if parts.port is None else f"{name}:{parts.port}")
    return tuple(hosts)


def _url(*schemes: str) -> Parser:
    def is_url(text: str) -> object:
        parts = urlsplit(text)
        return parts.scheme in schemes and parts.hostname and parts.port != 0

    return Parser(f"a URL that starts with {' or '.join(scheme + '://' for scheme in schemes)}", _limited(str, is_url))


def _address(text: str) -> tuple[str, int] | None:
    if text.lower() == "off":
        return None
    host, _, port = text.rpartition(":")
    if not host or not 0 <= int(port) <= 65_535:
        raise ValueError
    return host.strip("[]"), int(port)


def _shards(text: str) -> tuple[tuple[int, ...], int]:
    own, count = text.split("/")
    spans = [[int(end) for end in part.split("-")] for part in own.split(",")]
    if not all(len(span) <= 2 and 0 <= span[0] <= span[-1] < int(count) <= 65_536 for span in spans):
        raise ValueError
    return tuple(sorted({shard for span in spans for shard in range(span[0], span[-1] + 1)})), int(count)


def _headers(text: str) -> tuple[tuple[str, str], ...]:
    try:
        if text.startswith("{"):
            pairs = list(json.loads(text).items())
        else:
            entries = re.split(r"[,;\n]\s*(?=[\w-]+\s*[:=])", text)
            pairs = [re.split(r"\s*[:=]\s*", entry.strip(), maxsplit=1) for entry in entries]
        if all(re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch(r"[ -~]+", value) for name, value in pairs):
            return tuple((name, value.strip()) for name, value in pairs)
    except (ValueError, TypeError):
        pass
    raise InputError(f"BACKSCROLL_MODEL_HEADERS must be {HEADERS.allowed}")  # The usual message would quote a secret.


TEXT, LIST, HTTP = Parser("text", str), Parser("names with commas between", _words), _url("http", "https")
OWN_SERVERS = Parser("server ids with commas between", _own_servers)
HOSTS = Parser("hosts, with or without a port, with commas between", _hosts)
ADDRESS = Parser("host:port, or off", _address)
SHARDS = Parser("shard numbers and their total, such as 0-3/8", _shards)
WEBSOCKET = _url("ws", "wss")
HEADERS = Parser("headers as in name: value, other: value, or a JSON object", _headers)
