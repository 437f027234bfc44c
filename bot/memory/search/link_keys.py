"""Numbers that stand for a message's id, for what it replies to, and for the names by which it may address somebody.

They are matched only when a question is asked, since an answer may be stored before its question. They hold within
one process, and 0 stands for nothing.
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from bot.domain.messages import APP_MARK
from bot.domain.records import OPENING
from bot.domain.text.terms import terms

Keys = NDArray[np.int32]
OWN, REPLY, NAMED = 0, 1, slice(2, 5)  # the columns of `message_keys`
_WORD = re.compile(r"\w+")
_MENTION = re.compile(r"(?<!\w)@\W?(\w+)(?: (\w+))?")
_FIRST_TWO = re.compile(r"\W*(\w*)\W*(\w*)")


def keys(texts: Iterable[str]) -> Keys:
    return np.fromiter(map(hash, texts), np.int64).astype(np.int32)


def message_keys(rows: Iterable[tuple[str | None, str | None, str]]) -> Keys:
    """From each message's platform id, the id that it replies to, and the start of its text."""
    return keys(part for own, reply, text in rows for part in (own or "", reply or "", *_named(text))).reshape(-1, 5)


def speaker_keys(speakers: Iterable[str]) -> Keys:
    return keys(name for speaker in speakers for name in _names(speaker)).reshape(-1, 3)


def _named(text: str) -> tuple[str, str, str]:
    """The surest first: a mention, or else the first two words and the last."""
    lowered = text.lower()
    start = _FIRST_TWO.match(lowered)
    assert start
    if "@" in text and (mention := _MENTION.search(lowered)):
        return f"@{mention[1]} {mention[2] or ''}", f"@{mention[1]}", start[1]
    last = _WORD.findall(lowered[-32:]) if len(text) < OPENING else ()
    return start[1], start[2], last[-1] if last else ""


def _names(speaker: str) -> tuple[str, str, str]:
    first, second, *_ = *_WORD.findall(speaker.removeprefix(APP_MARK).partition("#")[0].lower()), "", ""
    # Without an @, "the" at the start of a message does not address The Doctor.
    return f"@{first} {second}", f"@{first}", first if terms(first) else ""
