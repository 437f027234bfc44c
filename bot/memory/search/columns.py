"""The numbers that an index keeps of each message, in the order of ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bot.memory.search import link_keys
from bot.memory.search.link_keys import Keys
from bot.memory.search.vectors import Ids

AUTHOR, TOKENS, TRAITS, SESSION = range(4)
_SPARE = 1024  # rows


@dataclass(slots=True)
class _Room:
    arrays: list[NDArray[Any]]
    filled: int = 0
    lock: Lock = field(default_factory=Lock)  # The thread of a turn that was cancelled may still be at work.

    def claim(self, start: int, end: int) -> bool:
        with self.lock:
            if free := self.filled == start and end <= len(self.arrays[0]):
                self.filled = end
            return free


@dataclass(frozen=True, slots=True)
class Columns:
    """Rows never change. New ones go into spare room behind them, so that a long history is not copied."""

    ids: Ids = field(default_factory=lambda: np.zeros(0, np.int64))
    times: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    details: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 4), np.int32))
    links: Keys = field(default_factory=lambda: np.zeros((0, 5), np.int32))
    pointers: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 3), np.int32))  # See `links.resolve`.
    room: _Room | None = None

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.ids, self.times, self.details, self.links, self.pointers))

    def taking(self, rows: NDArray[np.integer]) -> "Columns":
        ids, times, details, links, pointers = (column.take(rows, axis=0) for column in self)
        moved = np.full(len(self.ids) + 1, -1, np.int32)
        moved[rows] = np.arange(len(rows))
        return Columns(ids, times, details, links, moved[pointers])

    def followed_by(self, others: Sequence["Columns"]) -> "Columns":
        room, start = self.room, len(self.ids)
        total = start + sum(len(other.ids) for other in others)
        if not (room and room.claim(start, total)):
            length = total + min(total // 64, _SPARE)
            room = _Room([np.empty((length, *one.shape[1:]), one.dtype) for one in self], total)
            start, others = 0, [self, *others]
        for array, parts in zip(room.arrays, zip(*others, strict=True), strict=True):
            np.concatenate(parts, out=array[start:total])
        ids, times, details, links, pointers = (array[:total] for array in room.arrays)
        return Columns(ids, times, details, links, pointers, room)


class Batch(NamedTuple):
    """A batch holds messages of one pool. Its columns number their own sessions and authors."""

    pool: str
    columns: Columns
    sessions: list[str]
    authors: list[tuple[str, str]]  # Each is an id and a name.

    @classmethod
    def of(cls, pool: str, rows: Sequence[Sequence[Any]]) -> Self:
        """Takes rows in the form of `Changes.messages`."""
        ids, session_ids, positions, author_ids, speakers, tokens, traits, *linking = zip(*rows, strict=True)
        links = link_keys.message_keys(pool, zip(*linking, strict=True))
        sessions, authors = dict[str, int](), dict[tuple[str, str], int]()
        homes = [sessions.setdefault(name, len(sessions)) for name in session_ids]
        writers = [authors.setdefault(author, len(authors)) for author in zip(author_ids, speakers, strict=True)]
        details = np.array([writers, tokens, traits, homes], np.int32).T
        columns = Columns(np.array(ids), np.array(positions, float), details, links, np.full((len(ids), 3), -1, "i"))
        return cls(pool, columns, [*sessions], [*authors])
