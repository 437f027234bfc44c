"""The messages that one question is scored against: all in reach, or on a long history the likely parts of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import BY_BOT
from bot.memory.search.channel_index import Flags, Offsets
from bot.memory.search.columns import AUTHOR, SESSION, TOKENS, TRAITS
from bot.memory.search.link_keys import REPLY
from bot.memory.search.links import Links, among_candidates
from bot.memory.search.query import SITTING_GAP, Query
from bot.memory.search.scope import Scope, Term
from bot.memory.search.shortlist import likely_offsets
from bot.memory.search.vectors import Floats, Ids, unit

_INDEX_SHIFT = 32  # The bits of a session's number above these tell its index.
ROWS = 3000  # Up to so many messages are all scored. Of more, about a third as many are picked, which takes as long.


@dataclass(frozen=True, slots=True)
class Meaning:
    question: Floats
    cosines: Floats
    embedded: Flags
    similarity: Floats  # It is 0 for a usual cosine with the question and 1 for the same meaning, whatever the model.
    # These are measured in standard deviations above the usual, so that any model's cosines serve.
    closeness: Floats
    topical: Floats  # It leaves out what all messages share, such as the speakers' names.

    @classmethod
    def of(cls, question: Floats, sample: Floats, products: Callable[[Floats], Floats]) -> Self:
        """`sample` stands for all vectors in reach. `products` multiplies the candidates' vectors by each column."""
        centre = np.einsum("nd->d", sample) / len(sample)
        topic = question - centre * (question @ centre / max(centre @ centre, 1e-9))
        directions = unit(np.array([question, topic]))
        found, usual = products(directions.T.copy()), np.vecdot(sample, directions[:, None])
        embedded, mean = np.asarray(found.any(axis=0)), usual.mean(axis=1, keepdims=True)
        closeness, topical = (found - mean) / (3 * usual.std(axis=1, keepdims=True).clip(0.02)) * embedded
        # The lower quartile is taken, so that a pool which is mostly about the topic still has matches.
        low = max(float(np.sort(usual[0])[len(sample) // 4]), 0) * len(sample) / (len(sample) + 20)
        return cls(question, found[0], embedded, (found[0] - low) / (1 - low), closeness, topical)

    def only(self, kept: Flags) -> "Meaning":
        """Treats the other messages as if they had no vector."""
        names = "cosines", "embedded", "similarity", "closeness", "topical"
        return replace(self, **{name: getattr(self, name) * kept for name in names})


@dataclass(frozen=True, slots=True)
class Candidates:
    """Each array has one entry a message, in the order of the log."""

    terms: Sequence[Term]
    links: Links
    sessions: Ids
    ids: Ids
    times: NDArray[np.float64]
    authors: NDArray[np.intp]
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

    @property
    def similarity(self) -> Floats:
        return self.meaning.similarity if self.meaning else np.zeros(len(self.ids), np.float32)


def lay_out(
    scopes: Sequence[Scope], query: Query, terms: Sequence[Term], meaning: Floats | None, rows: int
) -> Candidates | None:
    is_short = sum(scope.size for scope in scopes) <= rows
    chosen = [one.everything() for one in scopes] if is_short else likely_offsets(scopes, query, terms, meaning, rows)
    parts = [(scope, offsets) for scope, offsets in zip(scopes, chosen, strict=True) if len(offsets)]
    if not parts:
        return None
    firsts = [0, *accumulate(len(offsets) for _, offsets in parts)]
    each = [_columns(first, *part, terms, query) for first, part in zip(firsts, parts, strict=False)]
    columns = [np.concatenate(column, axis=-1) for column in zip(*each, strict=True)] if each[1:] else each[0]
    pointers, own, roots, homes, sessions, ids, times, *rest = columns
    links = among_candidates(pointers, times, own, roots)
    candidates = Candidates(terms, links, sessions, ids, times, *rest)  # type: ignore[arg-type]
    embedded = sorted((scope for scope in scopes if scope.compares_with(meaning)), key=lambda scope: -scope.size)
    if meaning is None or not embedded:
        return candidates

    def products(directions: Floats) -> Floats:
        held = zip(parts, map(slice, firsts, firsts[1:]), strict=True)
        return np.hstack([scope.index.vectors.products(ids[at], homes[at], directions) for (scope, _), at in held])

    sample = np.concatenate([scope.index.vectors.sample() for scope in embedded[:4]])
    return replace(candidates, meaning=Meaning.of(meaning, sample, products))


def _columns(first: int, scope: Scope, offsets: Offsets, terms: Sequence[Term], query: Query) -> Sequence[NDArray[Any]]:
    """These messages become the candidates from row `first` on."""
    index, columns = scope.index, scope.index.columns
    slots = index.slots.take(offsets).astype(np.intp)
    rows = np.full(len(index.ids) + 1, -1, np.int32)  # The last entry stands for no message.
    rows[slots] = np.arange(first, first + len(slots))
    details, times = np.ascontiguousarray(columns.details.take(slots, axis=0).T), columns.times.take(slots)
    authors, sessions = details[AUTHOR].astype(np.intp), details[SESSION].astype(np.intp)
    roots, homes, by_member = index.roots.take(sessions), index.homes.take(sessions), details[TRAITS] & BY_BOT == 0
    opens = (offsets == index.starts.take(sessions)) | (times - index.times_at(offsets - 1) > SITTING_GAP)
    wrote, titled = np.zeros((2, len(terms), len(offsets)), bool)
    for row, term in enumerate(terms):
        if term.members:
            wrote[row] = index.authors.among(term.members).take(authors) & by_member
        if term.pools:
            titled[row] = index.among_pools(term.pools).take(homes)
    return (
        rows.take(columns.pointers.take(slots, axis=0).T).astype(np.intp),
        columns.links.take(slots, axis=0).T[: REPLY + 1],
        roots,
        homes,
        sessions + (first << _INDEX_SHIFT),
        columns.ids.take(slots),
        times,
        authors,
        details[TOKENS],
        details[TRAITS],
        index.authors.apps.take(authors) & (roots == 0),
        roots != 0,
        opens,
        opens | np.append(True, offsets[1:] - offsets[:-1] != 1),
        scope.myself.take(authors) & by_member,
        np.ones(len(offsets), bool) if scope.passing is None else scope.passing.take(offsets),
        scope.marks.take(offsets) & np.array([1 << scope.bits[term.text] for term in terms], np.uint32)[:, None] > 0,
        wrote,
        titled,
        index.authors.among(query.staff).take(authors) & by_member,
        np.zeros(len(offsets), bool),
    )
