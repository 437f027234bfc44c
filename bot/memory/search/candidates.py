"""The messages that one question is scored against: all in reach, or on a long history the likely parts of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import BY_BOT
from bot.memory.search.channel_index import AUTHOR, TOKENS, TRAITS, Places
from bot.memory.search.links import POOL_SHIFT, Links, resolve
from bot.memory.search.query import SITTING_GAP, Query
from bot.memory.search.scope import Scope, Term
from bot.memory.search.shortlist import likely_places
from bot.memory.search.vectors import Floats, Ids

Flags = NDArray[np.bool_]
ROWS = 4000  # about the most that are scored for one question, unless the limit needs more


@dataclass(frozen=True, slots=True)
class Meaning:
    question: Floats
    messages: Floats  # zeros for one that has no vector
    usual: Floats  # a sample of all in reach


@dataclass(frozen=True, slots=True)
class Candidates:
    """One entry a message, in the order of the log."""

    terms: Sequence[Term]
    links: Links
    sessions: Ids  # a number for each
    ids: Ids
    times: NDArray[np.float64]
    authors: NDArray[np.int32]
    tokens: NDArray[np.int32]
    traits: NDArray[np.int32]
    opens: Flags  # it is the first of a conversation
    apart: Flags  # it does not follow the entry before it within one conversation
    own: Flags  # the asker wrote it, and speaks of themselves
    wanted: Flags  # it meets the filter
    holds: Flags  # for each term: it is in the text
    wrote: Flags  # for each term: it names the author
    meaning: Meaning | None = None


def lay_out(
    scopes: Sequence[Scope], query: Query, terms: Sequence[Term], meaning: Floats | None, rows: int = ROWS
) -> Candidates | None:
    """None if nothing is worth scoring."""
    if sum(scope.size for scope in scopes) <= rows:
        chosen = [scope.everything() for scope in scopes]
    else:
        chosen = likely_places(scopes, query, terms, meaning, rows)
    parts = [(scope, places) for scope, places in zip(scopes, chosen, strict=True) if len(places)]
    if not parts:
        return None
    columns = zip(*(_columns(scope, places, terms) for scope, places in parts), strict=True)
    ids, times, authors, *rest = (np.concatenate(column, axis=-1) for column in columns)
    linking = zip(*(_linking(number, scope, places) for number, (scope, places) in enumerate(parts)), strict=True)
    sessions, *keys = (np.concatenate(column, axis=-1) for column in linking)
    links = resolve(sessions, times, authors, *keys)
    candidates = Candidates(terms, links, sessions, ids, times, authors, *rest)  # type: ignore[arg-type]
    embedded = sorted((scope for scope in scopes if scope.compares_with(meaning)), key=lambda scope: -scope.size)
    if meaning is None or not embedded:
        return candidates
    vectors, row = np.zeros((len(candidates.ids), len(meaning)), np.float32), 0
    for scope, places in parts:
        rows_here = slice(row, row := row + len(places))
        if scope.compares_with(meaning):
            scope.index.vectors.fill(vectors[rows_here], candidates.ids[rows_here])
    usual = np.concatenate([scope.index.vectors.sample() for scope in embedded[:4]])
    return replace(candidates, meaning=Meaning(meaning, vectors, usual))


def _columns(scope: Scope, places: Places, terms: Sequence[Term]) -> tuple[NDArray[Any], ...]:
    index = scope.index
    slots, keys = index.slots[places], index.keys[places]
    details, before = index.details[slots], index.keys[places - 1]
    opens = (places == 0) | (keys.real != before.real) | (keys.imag - before.imag > SITTING_GAP)
    authors, by_member = details[:, AUTHOR], details[:, TRAITS] & BY_BOT == 0
    holds, wrote = np.zeros((2, len(terms), len(places)), bool)
    for row, term in enumerate(terms):
        holds[row] = scope.holds(term.text, places)
        if term.members:
            wrote[row] = index.written_by(term.members)[authors] & by_member
    return (
        index.ids[slots],
        keys.imag,
        authors,
        details[:, TOKENS],
        details[:, TRAITS],
        opens,
        opens | (np.diff(places, prepend=-2) != 1),
        scope.myself[authors] & by_member,
        scope.wants(places),
        holds,
        wrote,
    )


def _linking(number: int, scope: Scope, places: Places) -> tuple[NDArray[Any], ...]:
    index = scope.index
    slots, sessions = index.slots[places], index.keys[places].real.astype(np.int64)
    names = index.called[index.details[slots, AUTHOR]]
    return (number << POOL_SHIFT) + sessions, index.links[slots].T, names.T, index.roots[sessions]
