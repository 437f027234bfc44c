"""What ranking knows of a pool's messages: numbers and speakers' names, but no text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.domain.audience import Filter
from bot.domain.messages import APP_MARK
from bot.domain.text.terms import terms
from bot.memory.search import link_keys
from bot.memory.search.link_keys import Keys
from bot.memory.search.vectors import Ids, Vectors

Places = NDArray[np.intp]  # messages' row numbers in the order of the log
AUTHOR, TOKENS, TRAITS = range(3)


@dataclass(frozen=True, slots=True)
class ChannelIndex:
    """Never changed in place, so a ranking on another thread keeps what it began with."""

    # In the order of ids:
    ids: Ids = field(default_factory=lambda: np.zeros(0, np.int64))
    details: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 3), np.int32))
    places: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    # In the order of the log, session by session. numpy sorts complex numbers as pairs: here, session and position.
    keys: NDArray[np.complex128] = field(default_factory=lambda: np.zeros(0, np.complex128))
    slots: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))

    sessions: dict[str, int] = field(default_factory=dict)
    authors: dict[tuple[str, str], int] = field(default_factory=dict)  # by id and name
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by term, the ids of members with it in their name
    written: Ids = field(default_factory=lambda: np.zeros(0, np.int64))  # messages by each of `authors`
    vectors: Vectors = field(default_factory=Vectors)

    links: Keys = field(default_factory=lambda: np.zeros((0, 5), np.int32))  # in the order of ids
    called: Keys = field(default_factory=lambda: np.zeros((0, 3), np.int32))  # the names of each of `authors`
    roots: Keys = field(default_factory=lambda: np.zeros(0, np.int32))  # for each of `sessions` that is a thread
    pool: str = ""

    @property
    def size(self) -> int:
        return 64 * len(self.ids) + 150 * len(self.sessions) + 500 * len(self.authors) + self.vectors.size + 2000

    def adding(self, rows: Sequence[Sequence[Any]]) -> "ChannelIndex":
        """Rows as in `Changes`, with ids above all that it holds. Their last three columns may be left out."""
        ids, session_ids, positions, author_ids, speakers, tokens, traits, *linking = zip(*rows, strict=True)
        links = link_keys.message_keys(zip(*linking, strict=True)) if linking else np.zeros((len(ids), 5), np.int32)
        sessions, authors, names = dict(self.sessions), dict(self.authors), dict(self.names)
        keys = np.array([sessions.setdefault(name, len(sessions)) for name in session_ids]) + 1j * np.array(positions)
        writers = [authors.setdefault(author, len(authors)) for author in zip(author_ids, speakers, strict=True)]
        new_authors, new_sessions = list(authors)[len(self.authors) :], list(sessions)[len(self.sessions) :]
        roots = link_keys.keys("" if name == self.pool else name.rpartition(":")[2] for name in new_sessions)
        for author_id, speaker in new_authors:
            for term in terms(speaker.removeprefix(APP_MARK).partition("#")[0], syllables=False):
                names[term] = (*names.get(term, ()), author_id)
        written = np.bincount(writers, minlength=len(authors))
        written[: len(self.written)] += self.written
        order = np.argsort(keys, kind="stable")
        at = np.searchsorted(self.keys, keys[order], "right")
        slots = np.insert(self.slots, at, order + len(self.ids))
        return ChannelIndex(
            np.concatenate([self.ids, ids]),
            np.concatenate([self.details, np.array([writers, tokens, traits], np.int32).T]),
            _inverse(slots),
            np.insert(self.keys, at, keys[order]),
            slots,
            sessions,
            authors,
            names,
            written,
            self.vectors,
            np.concatenate([self.links, links]),
            np.concatenate([self.called, link_keys.speaker_keys(speaker for _, speaker in new_authors)]),
            np.concatenate([self.roots, roots]),
            self.pool,
        )

    def without(self, ids: Ids) -> "ChannelIndex":
        kept = ~np.isin(self.ids, ids)
        kept_places = kept[self.slots]
        slots = (np.cumsum(kept, dtype=np.int32) - 1)[self.slots[kept_places]]
        return replace(
            self,
            ids=self.ids[kept],
            details=self.details[kept],
            links=self.links[kept],
            places=_inverse(slots),
            keys=self.keys[kept_places],
            slots=slots,
            written=self.written - np.bincount(self.details[~kept, AUTHOR], minlength=len(self.written)),
            vectors=self.vectors.without(ids),
        )

    def find(self, ids: Ids) -> Places:
        """Where these messages are, with -1 for those that it does not hold."""
        if not len(self.ids):
            return np.full(len(ids), -1)
        at = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[at] == ids, self.places[at], -1).astype(np.intp)

    def span(self, session: str, until: float = np.inf) -> range:
        """The places of a session's messages, up to and with a position."""
        if (number := self.sessions.get(session)) is None:
            return range(0)
        return range(*np.searchsorted(self.keys, [complex(number, -np.inf), complex(number, until)], "right"))

    def written_by(self, author_ids: Collection[str]) -> NDArray[np.bool_]:
        """For each of `authors`, whether it is one of these members, under whatever name."""
        if not author_ids:
            return np.zeros(len(self.authors), bool)
        return np.array([author_id in author_ids for author_id, _ in self.authors], bool)

    def passing(self, only: Filter) -> NDArray[np.bool_]:
        """For each place, whether its message meets the filter."""
        passes = (self.keys.imag >= only.since) & (self.keys.imag < only.until)
        if only.author_ids is not None:
            passes &= self.written_by(only.author_ids)[self.details[self.slots, AUTHOR]]
        return passes


def _inverse(slots: NDArray[np.int32]) -> NDArray[np.int32]:
    places = np.empty_like(slots)
    places[slots] = np.arange(len(slots), dtype=np.int32)
    return places
