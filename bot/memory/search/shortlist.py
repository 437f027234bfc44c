"""Picks the candidates from a long history: the messages around the best keyword, meaning, date and author matches."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import ASKS, BY_BOT, SIZE_SHIFT
from bot.memory.search import link_keys
from bot.memory.search.channel_index import ChannelIndex, Flags, Offsets, ascending
from bot.memory.search.columns import AUTHOR, SESSION, TRAITS
from bot.memory.search.link_keys import OWN, REPLY
from bot.memory.search.links import ANSWER_SECONDS, PARENT
from bot.memory.search.query import Query
from bot.memory.search.scope import Scope, Term
from bot.memory.search.vectors import Floats, Scores

Scored = tuple[Offsets, NDArray[np.float64]]
_NOTHING: Scored = (np.zeros(0, np.intp), np.zeros(0))
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float)
_WIDE, _NARROW = np.arange(-12, 13), np.arange(-2, 3)
# Each kind of match has four numbers: its share of the rows, how many of its best bring wide surroundings, the share of
# the rows up to which they bring narrow ones, and how many bring their answers.
_KEYWORD, _KEYWORD_ALONE, _MEANING = (0.06, 15, 0.033, 40), (0.07, 25, 0.07, 50), (0.04, 8, 0.017, 20)
_TIME, _PERIOD, _AUTHOR = (0.01, 0, 0.005, 15), (0.1, 25, 0.1, 50), (0.017, 25, 0.017, 50)
_APART = 1 << 32  # The offsets of several scopes are set this far apart, so that one array holds them.
_REPEATS = 5  # This many of the latest repeats of the question count like any other match.
_REPLY_STEPS = 3
_COMPARED_EXACTLY = 4000
_BY_NAMED = 1000  # So many of a named member's newest messages are weighed like those that hold a keyword.
_FILTERED = 50_000  # At most so many messages that meet a filter are looked at.
_BEFORE, _AFTER = 40, 150  # Names are sought this many messages before and after a seed.
_EACH = 12  # A seed is a good match. It brings at most this many messages of one kind.


def likely_offsets(
    scopes: Sequence[Scope], query: Query, terms: Sequence[Term], meaning: Floats | None, rows: int
) -> list[Offsets]:
    """Returns ascending offsets for each scope, about a third of `rows` in all."""
    by_keyword = [_by_keyword(scope, query, terms) for scope in scopes]
    by_time = [_by_time(scope, query, terms, each) for scope, each in zip(scopes, by_keyword, strict=True)]
    kinds = [
        (by_keyword, _KEYWORD_ALONE if meaning is None else _KEYWORD),
        ([_by_meaning(scope, meaning, rows // 16) for scope in scopes], _MEANING),
        (by_time, _TIME),
        ([_by_date_and_author(scope, query, terms, rows) for scope in scopes], _PERIOD if query.periods else _AUTHOR),
    ]
    chosen, followed = [_NOTHING[0]], [_NOTHING[0]]
    for scored, (share, wide, narrow, answered) in kinds:
        if len(scores := np.concatenate([each for _, each in scored])):
            places = np.concatenate([each + number * _APART for number, (each, _) in enumerate(scored)])
            best = places.take(best_first(scores, most=int(share * rows)))
            chosen += [best, (best[:wide, None] + _WIDE).ravel(), (best[: int(narrow * rows), None] + _NARROW).ravel()]
            followed.append(best[:answered])
    found = []
    for number, scope in enumerate(scopes):
        near, seeds = (ascending(parts) - number * _APART for parts in (chosen, followed))
        seeds = seeds[(seeds >= 0) & (seeds < _APART)]
        if len(seeds) and not scope.index.is_knowledge:
            near = ascending([near, by_name(scope.index, seeds), by_link(scope.index, seeds)])
        found.append(near[scope.allows(near)])
    return found


def best_first(scores: Scores, wanted: Flags | None = None, most: int = sys.maxsize) -> NDArray[np.intp]:
    rows = (np.arange(len(scores)) if wanted is None else wanted.nonzero()[0])[::-1]  # Among equals, the later leads.
    lowered = -scores.take(rows)
    if len(rows) > most:
        kept = lowered <= np.partition(lowered, most)[most]
        rows, lowered = rows[kept], lowered[kept]
    return rows.take(lowered.argsort(kind="stable")[:most])


def _by_keyword(scope: Scope, query: Query, terms: Sequence[Term]) -> Scored:
    index, found = scope.index, scope.marks > 0
    if names := [member for term in terms if term.is_name for member in term.members]:
        found[_newest_by(scope, index.authors.among(names), _BY_NAMED)] = True  # They may answer in other words.
    offsets = found.nonzero()[0]
    offsets, marks = offsets[wanted := scope.wants(offsets)], scope.marks
    if not len(offsets):
        return _NOTHING
    if not wanted.all():
        marks = np.zeros_like(marks)
        marks[offsets] = scope.marks[offsets]
    own, details = marks[offsets], scope.index.details_at(offsets)
    near = np.bitwise_or.reduce(marks.take(offsets + np.arange(-2, 3)[:, None], mode="clip"))
    sizes, rarities = details[:, TRAITS] >> SIZE_SHIFT, {scope.bits[term.text]: term.rarity for term in terms}
    scores = _summed(own, rarities) / (0.85 + 0.015 * sizes) + _summed(near, rarities)
    named = (term.rarity * index.authors.among(term.members) for term in terms if term.members)
    scores += sum(named, 2.0 * scope.myself).take(details[:, AUTHOR])
    if query.periods:
        scores += 8 * in_periods(scope.index.times_at(offsets), query)
    if scope.index.is_knowledge:  # There, the same question is the best match of all.
        return offsets, scores
    repeats = (details[:, TRAITS] & ASKS > 0) & (sizes <= np.bitwise_count(own) + 1)
    repeats[np.flatnonzero(repeats)[-_REPEATS:]] = False
    return offsets, scores * np.where(repeats | (details[:, TRAITS] & BY_BOT > 0), 0.4, 1)


def _by_time(scope: Scope, query: Query, terms: Sequence[Term], by_keyword: Scored) -> Scored:
    """Finds the newest of the fair matches, or the oldest, and that end of the channel which the question names."""
    (offsets, scores), named = by_keyword, Counter[str]()
    offsets, oldest = offsets[scores >= scores.max(initial=0) / 2], query.order == "oldest"
    for term in terms if query.order else ():
        named.update(dict.fromkeys(term.pools, round(10 * term.rarity)))
    ends = np.array([at for pool, _ in named.most_common(2) for at in _end(scope, pool, oldest)], np.intp)
    times = scope.index.times_at(offsets) * (-1 if oldest else 1)
    return np.append(offsets, ends), np.append(times, np.full(len(ends), np.inf))


def _end(scope: Scope, pool: str, oldest: bool) -> Offsets:
    """Finds what a channel's newest conversations began with, or its oldest. A forum has nothing but threads."""
    index, span = scope.index, scope.index.span(pool)
    threads = index.starts[:-1][index.among_pools([pool])[index.homes] & (np.diff(index.starts) > 0)]
    found = np.union1d(threads, np.array(span[:_EACH] if oldest else span[-_EACH:], np.intp))
    found = found[scope.wants(found)]
    return found[np.argsort(index.times_at(found) * (1 if oldest else -1))[:_EACH]]


def _summed(marks: NDArray[np.uint32], values: Mapping[int, float]) -> NDArray[np.float64]:
    """Sums the values of each mark's bits, looking up eight bits at once."""
    total = np.zeros(len(marks))
    for low in range(0, max(values) + 1, 8):
        total += (_BITS @ [values.get(low + bit, 0.0) for bit in range(8)]).take(marks >> low & 255)
    return total


def _by_meaning(scope: Scope, meaning: Floats | None, count: int) -> Scored:
    if meaning is None or not scope.compares_with(meaning):
        return _NOTHING
    index = scope.index
    size = scope.size if scope.passing is None else int(np.count_nonzero(scope.passing))
    if size <= _COMPARED_EXACTLY and size < len(index.ids) / 2:
        offsets = scope.everything() if scope.passing is None else np.flatnonzero(scope.passing)
        homes = index.homes.take(index.details_at(offsets)[:, SESSION])
        [cosines] = index.vectors.products(index.ids_at(offsets), homes, meaning[:, None])
    else:
        ids, cosines = index.vectors.nearest(meaning, count * min(index.count // size, 8))
        offsets = index.find(ids)
    allowed = scope.wants(offsets)
    asks = index.details_at(offsets[allowed])[:, TRAITS] & ASKS > 0
    return offsets[allowed], cosines[allowed] * np.where(asks & (not index.is_knowledge), 0.9, 1)


def _by_date_and_author(scope: Scope, query: Query, terms: Sequence[Term], count: int) -> Scored:
    """Questions with no topic, such as "what happened yesterday?", get the wordiest messages."""
    index = scope.index
    named = scope.myself | index.authors.among(member for term in terms for member in term.members)
    if query.periods:
        offsets = np.sort(index.offsets[in_periods(index.columns.times, query)]).astype(np.intp)
    elif scope.passing is not None and all(term.is_name for term in terms):
        offsets = np.flatnonzero(scope.passing)[-_FILTERED:]
    elif named.any() and all(term.is_name for term in terms):
        offsets = _newest_by(scope, named, count)
    else:
        return _NOTHING
    offsets = offsets[scope.wants(offsets)]
    details = index.details_at(offsets)
    fullness = np.minimum(details[:, TRAITS] >> SIZE_SHIFT, 20) * (details[:, TRAITS] & (ASKS | BY_BOT) == 0)
    return offsets, fullness + 20.0 * named[details[:, AUTHOR]]


def _newest_by(scope: Scope, authors: Flags, count: int) -> Offsets:
    offsets = scope.index.offsets[authors.take(scope.index.columns.details[:, AUTHOR])].astype(np.intp)
    return offsets[scope.reached.take(offsets)][-count:]


def in_periods(times: NDArray[np.float64], query: Query) -> NDArray[np.bool_]:
    inside = np.zeros(len(times), bool)
    for start, end in query.periods:
        inside |= (times >= start) & (times < end)
    return inside


def by_name(index: ChannelIndex, seeds: Offsets) -> Offsets:
    """Finds what a seed's author said and was told next, and what the member whom it addresses had said."""
    around = (seeds[:, None] + np.arange(-_BEFORE, _AFTER + 1)).clip(0, len(index.ids) - 1)
    authors, rows = index.columns.details[:, AUTHOR], index.slots.take(around).astype(np.intp)
    wrote, parents = authors[rows], index.columns.pointers[:, PARENT][rows[:, _BEFORE:]]
    author, addressed = wrote[:, _BEFORE, None], np.where(parents >= 0, authors[parents], -1)
    earlier, later = wrote[:, _BEFORE - 1 :: -1], wrote[:, _BEFORE + 1 :]
    asked = (earlier == addressed[:, :1]) | (earlier == author)
    pairs = []
    for found, step, most in (addressed[:, 1:] == author, 1, _EACH + 4), (later == author, 1, 6), (asked, -1, 6):
        seed, distance = np.divmod(np.flatnonzero(found), found.shape[1])
        first = np.arange(len(seed)) - seed.searchsorted(seed) < most
        pairs.append(np.array([seeds[seed], around[seed, _BEFORE + step * (distance + 1)]])[:, first])
    both = np.concatenate(pairs, axis=1)
    times, sessions = index.times_at(both), index.details_at(both)[..., SESSION]
    return np.extract((np.abs(times[0] - times[1]) <= ANSWER_SECONDS) & (sessions[0] == sessions[1]), both[1])


def by_link(index: ChannelIndex, seeds: Offsets) -> Offsets:
    """Finds the start and end of each seed's thread, the first replies to it, and what it replies to."""
    found, links = [seeds], index.links_at(seeds)
    if index.roots.any():
        sessions = index.details_at(seeds)[:, SESSION]
        threads = link_keys.among(index.roots, np.append(links[:, OWN], index.roots[sessions])).nonzero()[0]
        starts, ends = index.starts[threads, None], index.starts[threads + 1, None]
        inside = np.hstack([starts + np.arange(_EACH), ends + np.arange(-_EACH // 2, 0)])
        found += [inside[(inside >= starts) & (inside < ends)], index.holding(OWN, index.roots[sessions])]
    for _ in range(_REPLY_STEPS):  # An answer may follow a question, "which version?" and that version.
        replied = index.links_at(replies := index.holding(REPLY, links[:, OWN]))[:, REPLY]
        order = replied.argsort(kind="stable")
        number = np.arange(len(order)) - replied[order].searchsorted(replied[order])
        linked = np.append(replies[order[number < _EACH]], index.holding(OWN, links[:, REPLY]))
        if not len(linked) or not len(seeds := np.setdiff1d(linked, seeds)[: len(seeds) * _REPLY_STEPS]):
            break
        found.append(linked)
        links = index.links_at(seeds)
    return np.concatenate(found)
