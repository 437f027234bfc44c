"""Picks the candidates from a long history: the messages around the best keyword, meaning, date and author matches."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import ASKS, BY_BOT, SIZE_SHIFT
from bot.memory.search import link_keys
from bot.memory.search.channel_index import ChannelIndex, Offsets, ascending
from bot.memory.search.columns import AUTHOR, SESSION, TRAITS
from bot.memory.search.link_keys import OWN, REPLY
from bot.memory.search.links import ANSWER_SECONDS, PARENT
from bot.memory.search.query import Query
from bot.memory.search.scope import Scope, Term
from bot.memory.search.vectors import Floats

Scored = tuple[Offsets, NDArray[np.float64]]
_NOTHING: Scored = (np.zeros(0, np.intp), np.zeros(0))
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_BEST, _WIDE, _NARROW = 25, 12, 2  # The best matches bring 12 neighbours on each side, and the others 2.
_FOLLOWED = 50  # This many matches of each kind bring their answers.
_REPEATS = 5  # This many of the latest repeats of the question count like any other match.
_REPLY_STEPS = 3
_COMPARED_EXACTLY = 4000
_FILTERED = 50_000  # At most so many messages that meet a filter are looked at.
_BEFORE, _AFTER = 40, 150  # Names are sought this many messages before and after a seed.
_EACH = 12  # A seed is a good match. It brings at most this many messages of one kind.


def likely_offsets(
    scopes: Sequence[Scope], query: Query, terms: Sequence[Term], meaning: Floats | None, rows: int
) -> list[Offsets]:
    """Returns ascending offsets for each scope, about `rows` in all."""
    lists = [
        (by_keyword := [_by_keyword(scope, query, terms) for scope in scopes], rows // 14),
        ([_by_time(scope, query, terms, each) for scope, each in zip(scopes, by_keyword, strict=True)], rows // 100),
        ([_by_meaning(scope, meaning, rows // 16) for scope in scopes], rows // 25),
        ([_by_date_and_author(scope, query, terms, rows) for scope in scopes], rows // (10 if query.periods else 60)),
    ]
    chosen = [[_NOTHING[0]] for _ in scopes]
    followed: dict[int, list[Offsets]] = {}
    for scored, count in lists:
        scores = np.concatenate([each for _, each in scored])
        owners = np.repeat(np.arange(len(scopes)), [len(each) for _, each in scored])
        offsets = np.concatenate([each for each, _ in scored])
        edge = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
        best = best_first(scores, scores >= edge)[:count]
        for seeds, width in ((best[:_BEST], _WIDE), (best[_BEST:], _NARROW)):
            for owner in np.unique(owners[seeds]):
                around = offsets[seeds[owners[seeds] == owner], None] + np.arange(-width, width + 1)
                chosen[owner].append(around.ravel())
        for owner in np.unique(owners[seeds := best[:_FOLLOWED]]):
            followed.setdefault(owner, []).append(offsets[seeds[owners[seeds] == owner]])
    for owner, parts in followed.items():
        index, seeds = scopes[owner].index, ascending(parts)
        chosen[owner].append(by_name(index, seeds))
        for _ in range(_REPLY_STEPS):  # An answer may follow a question, "which version?" and that version.
            if len(seeds):
                chosen[owner].append(found := by_link(index, seeds))
                seeds = np.setdiff1d(found, seeds)[: len(seeds) * _REPLY_STEPS]
    merged = [ascending(parts) for parts in chosen]
    return [offsets[scope.allows(offsets)] for scope, offsets in zip(scopes, merged, strict=True)]


def best_first(scores: NDArray[np.floating], wanted: NDArray[np.bool_]) -> NDArray[np.intp]:
    rows = np.flatnonzero(wanted)[::-1]  # Among equals, the later comes first.
    return rows[np.argsort(-scores[rows], kind="stable")]


def _by_keyword(scope: Scope, query: Query, terms: Sequence[Term]) -> Scored:
    offsets = np.flatnonzero(scope.marks > 0)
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
    by_author = 2.0 * scope.myself
    for term in terms:
        if term.members:
            by_author += term.rarity * scope.index.authors.among(term.members)
    scores += by_author.take(details[:, AUTHOR])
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
        total += (_BITS * [values.get(low + bit, 0) for bit in range(8)]).sum(axis=1).take(marks >> low & 255)
    return total


def _by_meaning(scope: Scope, meaning: Floats | None, count: int) -> Scored:
    if meaning is None or not scope.compares_with(meaning):
        return _NOTHING
    index = scope.index
    size = scope.size if scope.passing is None else int(np.count_nonzero(scope.passing))
    if size <= _COMPARED_EXACTLY and size < len(index.ids) / 2:
        offsets = scope.everything() if scope.passing is None else np.flatnonzero(scope.passing)
        table = np.zeros((len(offsets), len(meaning)), np.float32)
        cosines = np.vecdot(index.vectors_at(offsets, table), meaning)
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
        offsets = index.offsets[named.take(index.columns.details[:, AUTHOR])].astype(np.intp)
        offsets = offsets[scope.reached[offsets]][-count:]
    else:
        return _NOTHING
    offsets = offsets[scope.wants(offsets)]
    details = index.details_at(offsets)
    fullness = np.minimum(details[:, TRAITS] >> SIZE_SHIFT, 20) * (details[:, TRAITS] & (ASKS | BY_BOT) == 0)
    return offsets, fullness + 20.0 * named[details[:, AUTHOR]]


def in_periods(times: NDArray[np.float64], query: Query) -> NDArray[np.bool_]:
    return np.asarray(np.any([(times >= start) & (times < end) for start, end in query.periods], axis=0))


def by_name(index: ChannelIndex, seeds: Offsets) -> Offsets:
    """Finds what a seed's author said and was told next, and what the member whom it addresses had said."""
    details, before, after = index.details_at(seeds)[:, None], np.s_[:, _BEFORE - 1 :: -1], np.s_[:, _BEFORE + 1 :]
    around = (seeds[:, None] + np.arange(-_BEFORE, _AFTER + 1)).clip(0, len(index.ids) - 1)
    others, author = index.details_at(around), details[..., AUTHOR]
    near = np.abs(index.times_at(around) - index.times_at(seeds)[:, None]) <= ANSWER_SECONDS
    near &= others[..., SESSION] == details[..., SESSION]
    parents = index.columns.pointers[index.slots.take(around[:, _BEFORE:]), PARENT]
    authors, addressed = others[..., AUTHOR], np.where(parents >= 0, index.columns.details[parents, AUTHOR], -1)
    told, asked = addressed[:, 1:] == author, (authors[before] == addressed[:, :1]) | (authors[before] == author)
    kinds = (after, told, _EACH + 4), (after, authors[after] == author, 6), (before, asked, 6)
    close = ((side, found & near[side], most) for side, found, most in kinds)
    return np.concatenate([around[side][one & (one.cumsum(1, np.uint8) <= most)] for side, one, most in close])


def by_link(index: ChannelIndex, seeds: Offsets) -> Offsets:
    """Finds the first replies to each seed, the start and end of its thread, and what it replies to."""
    links = index.links_at(seeds)
    replied = index.links_at(replies := index.holding(REPLY, links[:, OWN]))[:, REPLY]
    order = np.argsort(replied, kind="stable")
    number = np.arange(len(order)) - np.searchsorted(replied[order], replied[order])
    found = [replies[order[number < _EACH]]]
    for thread in np.flatnonzero(link_keys.among(index.roots, links[:, OWN])):
        start, end = index.starts[thread : thread + 2]
        found += [np.arange(start, min(start + _EACH, end)), np.arange(max(end - _EACH // 2, start), end)]
    roots = index.roots[index.details_at(seeds)[:, SESSION]]
    return np.concatenate([*found, index.holding(OWN, np.concatenate([links[:, REPLY], roots]))])
