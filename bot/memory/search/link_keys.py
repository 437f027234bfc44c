"""Numbers that stand for a message's id, for what it replies to, and for the names by which it may address somebody.

They are kept, since an answer may be stored before its question. They hold within one process, and 0 stands for
nothing. An id's number depends on its pool too, as two pools may use the same ids.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bot.domain.messages import APP_MARK
from bot.domain.records import OPENING
from bot.domain.text.terms import terms

Keys = NDArray[np.int32]
OWN, REPLY, NAMED = 0, 1, slice(2, 5)  # These are the columns of `message_keys`.
_WORD = re.compile(r"\w+")
_MENTION = re.compile(r"(?<!\w)@\W?(\w+)(?: (\w+))?")
_FIRST_TWO = re.compile(r"\W*(\w*)\W*(\w*)")
_UNSORTED = 16_000  # Up to this many messages, looking at each is quick.


@dataclass(frozen=True, slots=True)
class KeyTable:
    """Finds messages by `OWN` and by `REPLY` in a long history. Only the newest are looked at one by one."""

    covered: int = 0
    # Each column has a sorted array with keys in the high half, rows in the low.
    pairs: tuple[NDArray[np.int64], ...] = ()

    def updated(self, links: Keys) -> "KeyTable":
        if len(links) - self.covered <= _UNSORTED:
            return self
        rows = {column: np.flatnonzero(links[:, column]) for column in (OWN, REPLY)}
        pairs = (np.sort((links[at, column].astype(np.int64) << 32) + at) for column, at in rows.items())
        return KeyTable(len(links), tuple(pairs))

    def rows(self, links: Keys, column: int, wanted: Keys) -> NDArray[np.intp]:
        if not wanted.any():
            return np.zeros(0, np.intp)
        found = [self.covered + np.flatnonzero(among(links[self.covered :, column], wanted))]
        if self.covered:
            pairs, lowest = self.pairs[column], np.unique(wanted).astype(np.int64) << 32
            bounds = np.searchsorted(pairs, np.column_stack([lowest, lowest + 0xFFFFFFFF]))
            found += [pairs[start:end] & 0xFFFFFFFF for start, end in bounds.tolist() if start < end]
        return np.concatenate(found)


def keys(texts: Iterable[str]) -> Keys:
    return np.fromiter(map(hash, texts), np.int64).astype(np.int32)


def message_keys(pool: str, rows: Iterable[tuple[str | None, str | None, str]]) -> Keys:
    """Each row has a message's platform id, the id that it replies to, and the start of its text."""
    parts = ((own and f"{pool} {own}", reply and f"{pool} {reply}", *_named(text)) for own, reply, text in rows)
    return keys(part or "" for row in parts for part in row).reshape(-1, 5)


def root_keys(sessions: Iterable[tuple[str, str]]) -> Keys:
    """Each pair is a session's pool and id. A thread's id ends in that of its first message."""
    return keys("" if session == pool else f"{pool} {session.rpartition(':')[2]}" for pool, session in sessions)


def among(held: Keys, wanted: Keys) -> NDArray[np.bool_]:
    """Tells which of `held` are wanted. A table of the low bits rules out most in one pass."""
    table, wanted = np.zeros(1 << 16, bool), np.sort(wanted[wanted != 0])
    table[wanted & 0xFFFF] = True
    likely = np.flatnonzero(found := table.take(held & 0xFFFF))
    found[likely] = wanted.take(wanted.searchsorted(held[likely]), mode="clip") == held[likely]
    return found


def speaker_keys(speakers: Iterable[str]) -> Keys:
    return keys(name for speaker in speakers for name in _names(speaker)).reshape(-1, 3)


def _named(text: str) -> tuple[str, str, str]:
    """Returns the names that a text may address, surest first: a mention, or the first two words and the last."""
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
