"""The messages that one question is scored against: all in reach, or on a long history the likely parts of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import BY_BOT
from bot.memory.search.channel_index import Flags, Offsets
from bot.memory.search.columns import AUTHOR, SESSION, TOKENS, TRAITS
from bot.memory.search.links import Links, among_candidates
from bot.memory.search.query import SITTING_GAP, Query
from bot.memory.search.scope import Scope, Term
from bot.memory.search.shortlist import likely_offsets
from bot.memory.search.vectors import Floats, Ids

_INDEX_SHIFT = 32  # The bits of an offset or a session's number above these tell its index.
ROWS = 3000  # About so many messages are scored for one question, unless the token limit needs more.


@dataclass(frozen=True, slots=True)
class Meaning:
    question: Floats
    usual: Floats  # This is a sample of all vectors in reach, and `centre` is its mean.
    centre: Floats
    # The products with the question and with the centre are worked out once, as each pass is slow.
    cosines: Floats
    centrality: Floats
    embedded: Flags

    @classmethod
    def of(cls, question: Floats, messages: Floats, usual: Floats) -> Self:
        centre = usual.mean(axis=0)
        cosines, centrality = np.ascontiguousarray(np.vecdot(messages[:, None], np.array([question, centre])).T)
        return cls(question, usual, centre, cosines, centrality, (cosines != 0) | (centrality != 0))

    def only(self, kept: Flags) -> "Meaning":
        """Treats the other messages as if they had no vector."""
        return replace(self, **{name: getattr(self, name) * kept for name in ("cosines", "centrality", "embedded")})


@dataclass(frozen=True, slots=True)
class Candidates:
    """Each array has one entry a message, in the order of the log."""

    terms: Sequence[Term]
    links: Links
    sessions: Ids
    ids: Ids
    times: NDArray[np.float64]
    authors: NDArray[np.int32]
    tokens: NDArray[np.int32]
    traits: NDArray[np.int32]
    by_app: Flags  # True for an app's notice. In a thread, an app mostly passes on what a person wrote.
    in_thread: Flags
    opens: Flags  # True if the message is the first of a conversation.
    apart: Flags  # True if it does not follow the entry before it within one conversation.
    own: Flags  # True if the asker wrote it, and speaks of themselves.
    wanted: Flags  # True if it meets the filter.
    holds: Flags  # Each term has a row that is True where the text holds it.
    wrote: Flags  # Each term has a row that is True where it names the author.
    titled: Flags  # Each term has a row that is True where the channel's name holds it.
    by_staff: Flags
    solves: Flags  # True if the message is marked as a solution.
    meaning: Meaning | None = None


def lay_out(
    scopes: Sequence[Scope], query: Query, terms: Sequence[Term], meaning: Floats | None, rows: int
) -> Candidates | None:
    is_short = sum(scope.size for scope in scopes) <= rows
    chosen = [one.everything() for one in scopes] if is_short else likely_offsets(scopes, query, terms, meaning, rows)
    parts = [(scope, offsets) for scope, offsets in zip(scopes, chosen, strict=True) if len(offsets)]
    if not parts:
        return None
    columns = zip(*(_columns(number, *part, terms, query) for number, part in enumerate(parts)), strict=True)
    places, pointers, own, roots, sessions, ids, times, *rest = (np.concatenate(each, axis=-1) for each in columns)
    at = np.searchsorted(places, pointers)
    links = among_candidates(np.where(places.take(at, mode="clip") == pointers, at, -1), times, own, roots)
    candidates = Candidates(terms, links, sessions, ids, times, *rest)  # type: ignore[arg-type]
    embedded = sorted((scope for scope in scopes if scope.compares_with(meaning)), key=lambda scope: -scope.size)
    if meaning is None or not embedded:
        return candidates
    vectors, row = np.zeros((len(candidates.ids), len(meaning)), np.float32), 0
    for scope, offsets in parts:
        rows_here = slice(row, row := row + len(offsets))
        if scope.compares_with(meaning):
            scope.index.vectors_at(offsets, vectors[rows_here])
    usual = np.concatenate([scope.index.vectors.sample() for scope in embedded[:4]])
    return replace(candidates, meaning=Meaning.of(meaning, vectors, usual))


def _columns(
    number: int, scope: Scope, offsets: Offsets, terms: Sequence[Term], query: Query
) -> tuple[NDArray[Any], ...]:
    index, base = scope.index, number << _INDEX_SHIFT
    details, times, before = index.details_at(offsets), index.times_at(offsets), index.times_at(offsets - 1)
    opens = (offsets == index.starts[details[:, SESSION]]) | (times - before > SITTING_GAP)
    authors, by_member = details[:, AUTHOR], details[:, TRAITS] & BY_BOT == 0
    wrote, titled = np.zeros((2, len(terms), len(offsets)), bool)
    for row, term in enumerate(terms):
        if term.members:
            wrote[row] = index.authors.among(term.members)[authors] & by_member
        if term.pools:
            titled[row] = index.among_pools(term.pools)[index.homes[details[:, SESSION]]]
    return (
        base + offsets,
        base + index.pointers_at(offsets).T,
        index.links_at(offsets).T,
        index.roots[details[:, SESSION]],
        base + details[:, SESSION].astype(np.int64),
        index.ids_at(offsets),
        times,
        authors,
        details[:, TOKENS],
        details[:, TRAITS],
        index.authors.apps[authors] & (index.roots[details[:, SESSION]] == 0),
        index.roots[details[:, SESSION]] != 0,
        opens,
        opens | (np.diff(offsets, prepend=-2) != 1),
        scope.myself[authors] & by_member,
        scope.wants(offsets),
        scope.marks[offsets] & np.array([1 << scope.bits[term.text] for term in terms], np.uint32)[:, None] > 0,
        wrote,
        titled,
        index.authors.among(query.staff)[authors] & by_member,
        np.zeros(len(offsets), bool),
    )
