"""Makes people's text safe to store and to show."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"([\\`*_~|\[\]<>])")


def storable(text: str) -> str:
    """No database or JSON encoder takes NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Without the characters that drive a terminal."""
    return _CONTROL.sub("\ufffd", storable(text).replace("\r\n", "\n"))


def plain(text: str) -> str:
    """One line that Markdown shows as typed."""
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def excerpt(text: str, length: int = 160) -> str:
    return plain(text if len(text) <= length else text[: length - 1] + "…")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
