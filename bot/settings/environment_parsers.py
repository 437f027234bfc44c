"""Parsers for the values that only the operator's variables take."""

import json
import re
from urllib.parse import urlsplit

from bot.domain.errors import InputError
from bot.settings.parsers import Parser


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _own_servers(text: str) -> tuple[str, ...]:
    """The log writes a server as discord:<id>, so that is taken too."""
    words = tuple(word.removeprefix("discord:") for word in _words(text.lower().replace(";", " ")))
    if not all(re.fullmatch(r"[0-9]+|only", word) for word in words):
        raise ValueError
    return words


def _url(*schemes: str) -> Parser:
    def convert(text: str) -> str:
        parts = urlsplit(text)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError
        return text

    return Parser(f"a URL that starts with {' or '.join(scheme + '://' for scheme in schemes)}", convert)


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
ADDRESS = Parser("host:port, or off", _address)
SHARDS = Parser("shard numbers and their total, such as 0-3/8", _shards)
WEBSOCKET = _url("ws", "wss")
HEADERS = Parser("headers as in name: value, other: value, or a JSON object", _headers)
