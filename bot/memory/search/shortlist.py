"""Picks the candidates from a long history: the messages around the best keyword, meaning, date and author matches."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import ASKS, BY_BOT, SIZE_SHIFT
from bot.memory.search import linked_places
from bot.memory.search.channel_index import Places
from bot.memory.search.columns import AUTHOR, TRAITS
from bot.memory.search.query import Query
from bot.memory.search.scope import Scope, Term
from bot.memory.search.vectors import Floats

Scored = tuple[Places, NDArray[np.float64]]
_NOTHING: Scored = (np.zeros(0, np.intp), np.zeros(0))
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_BEST, _WIDE, _NARROW = 25, 12, 2  # the best seeds bring 12 neighbours on each side, the others 2
_FOLLOWED = 50  # the seeds of each kind that bring their answers
_REPEATS = 5  # the latest askings of the same question, which are seeds like any other
_REPLY_STEPS = 3
_COMPARED_EXACTLY = 4000
_FILTERED = 50_000  # messages at most, of those that meet a filter


def likely_places(
    scopes: Sequence[Scope], query: Query, terms: Sequence[Term], meaning: Floats | None, rows: int
) -> list[Places]:
    """For each scope, ascending. About `rows` in all."""
    lists = [
        ([_by_keyword(scope, query, terms) for scope in scopes], rows // 14),
        ([_by_meaning(scope, meaning, rows // 16) for scope in scopes], rows // 25),
        ([_by_date_and_author(scope, query, terms, rows) for scope in scopes], rows // (10 if query.periods else 60)),
    ]
    chosen = [[_NOTHING[0]] for _ in scopes]
    followed: dict[int, list[Places]] = {}
    for scored, count in lists:
        scores = np.concatenate([each for _, each in scored])
        owners = np.repeat(np.arange(len(scopes)), [len(each) for _, each in scored])
        places = np.concatenate([each for each, _ in scored])
        edge = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
        best = best_first(scores, scores >= edge)[:count]
        for seeds, width in ((best[:_BEST], _WIDE), (best[_BEST:], _NARROW)):
            for owner in np.unique(owners[seeds]):
                around = places[seeds[owners[seeds] == owner], None] + np.arange(-width, width + 1)
                chosen[owner].append(around.ravel())
        for owner in np.unique(owners[seeds := best[:_FOLLOWED]]):
            followed.setdefault(owner, []).append(places[seeds[owners[seeds] == owner]])
    for owner, parts in followed.items():
        index, seeds = scopes[owner].index, _ascending(parts)
        chosen[owner].append(linked_places.by_name(index, seeds))
        for _ in range(_REPLY_STEPS):  # a question, "which version?", that version, and then the answer
            if len(seeds):
                chosen[owner].append(found := linked_places.by_link(index, seeds))
                seeds = np.setdiff1d(found, seeds)[: len(seeds) * _REPLY_STEPS]
    merged = [_ascending(parts) for parts in chosen]
    return [places[scope.allows(places)] for scope, places in zip(scopes, merged, strict=True)]


def _ascending(parts: Sequence[Places]) -> Places:
    """Each once. `np.unique` takes several times as long."""
    places = np.sort(np.concatenate(parts))
    return places[np.diff(places, append=places[-1:] + 1) > 0]


def best_first(scores: NDArray[np.floating], wanted: NDArray[np.bool_]) -> NDArray[np.intp]:
    rows = np.flatnonzero(wanted)[::-1]  # among equals, the later first
    return rows[np.argsort(-scores[rows], kind="stable")]


def _by_keyword(scope: Scope, query: Query, terms: Sequence[Term]) -> Scored:
    places = np.flatnonzero(scope.marks > 0)
    places, marks = places[wanted := scope.wants(places)], scope.marks
    if not len(places):
        return _NOTHING
    if not wanted.all():
        marks = np.zeros_like(marks)
        marks[places] = scope.marks[places]
    own, details = marks[places], scope.index.details_at(places)
    near = np.bitwise_or.reduce(marks.take(places + np.arange(-2, 3)[:, None], mode="clip"))
    sizes, rarities = details[:, TRAITS] >> SIZE_SHIFT, {scope.bits[term.text]: term.rarity for term in terms}
    scores = _summed(own, rarities) / (0.85 + 0.015 * sizes) + _summed(near, rarities)
    by_author = 2.0 * scope.myself
    for term in terms:
        if term.members:
            by_author += term.rarity * scope.index.authors.among(term.members)
    scores += by_author.take(details[:, AUTHOR])
    if query.periods:
        scores += 8 * in_periods(scope.index.times_at(places), query)
    repeats = (details[:, TRAITS] & ASKS > 0) & (sizes <= np.bitwise_count(own) + 1)
    repeats[np.flatnonzero(repeats)[-_REPEATS:]] = False
    return places, scores * np.where(repeats | (details[:, TRAITS] & BY_BOT > 0), 0.4, 1)


def _summed(marks: NDArray[np.uint32], values: Mapping[int, float]) -> NDArray[np.float64]:
    """The values of each one's bits, looked up for eight bits at once."""
    total = np.zeros(len(marks))
    for low in range(0, max(values) + 1, 8):
        total += (_BITS * [values.get(low + bit, 0) for bit in range(8)]).sum(axis=1).take(marks >> low & 255)
    return total


def _by_meaning(scope: Scope, meaning: Floats | None, count: int) -> Scored:
    if meaning is None or not scope.compares_with(meaning):
        return _NOTHING
    index = scope.index
    size = scope.size if scope.passing is None else int(np.count_nonzero(scope.passing))
    if size <= _COMPARED_EXACTLY and size < len(index.ids) / 2:
        places = scope.everything() if scope.passing is None else np.flatnonzero(scope.passing)
        table = np.zeros((len(places), len(meaning)), np.float32)
        cosines = np.vecdot(index.vectors_at(places, table), meaning)
    else:
        ids, cosines = index.vectors.nearest(meaning, count * min(index.count // size, 8))
        places = index.find(ids)
    allowed = scope.wants(places)
    asks = index.details_at(places[allowed])[:, TRAITS] & ASKS > 0
    return places[allowed], cosines[allowed] * np.where(asks, 0.9, 1)


def _by_date_and_author(scope: Scope, query: Query, terms: Sequence[Term], count: int) -> Scored:
    """For "what happened yesterday?" and "what did Mina say?", which have no topic: the wordiest messages."""
    index = scope.index
    named = scope.myself | index.authors.among(member for term in terms for member in term.members)
    if query.periods:
        places = np.sort(index.places[in_periods(index.columns.times, query)]).astype(np.intp)
    elif scope.passing is not None and all(term.is_name for term in terms):
        places = np.flatnonzero(scope.passing)[-_FILTERED:]
    elif named.any() and all(term.is_name for term in terms):
        places = index.places[named.take(index.columns.details[:, AUTHOR])].astype(np.intp)
        places = places[scope.reached[places]][-count:]
    else:
        return _NOTHING
    places = places[scope.wants(places)]
    details = index.details_at(places)
    fullness = np.minimum(details[:, TRAITS] >> SIZE_SHIFT, 20) * (details[:, TRAITS] & (ASKS | BY_BOT) == 0)
    return places, fullness + 20.0 * named[details[:, AUTHOR]]


def in_periods(times: NDArray[np.float64], query: Query) -> NDArray[np.bool_]:
    return np.asarray(np.any([(times >= start) & (times < end) for start, end in query.periods], axis=0))
