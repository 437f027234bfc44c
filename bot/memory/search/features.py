"""The numbers that a message is scored by. None of them depends on particular words, names or ids."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bot.domain.text import message_traits
from bot.memory.search.candidates import Candidates, Meaning
from bot.memory.search.query import Query
from bot.memory.search.vectors import Floats, unit

Column = NDArray[np.generic] | np.generic | float
_DAY = 86_400


class Neighbourhoods:
    """Looks at neighbours, but never across a gap, or the end of a session or a conversation."""

    def __init__(self, candidates: Candidates) -> None:
        self.firsts = np.flatnonzero(candidates.apart)
        self.number = np.cumsum(candidates.apart) - 1
        self.at = np.arange(len(candidates.ids))
        self.start = self.firsts[self.number]
        self.end = np.append(self.firsts[1:], len(candidates.ids))[self.number]
        self._offsets = np.array([-2, -1, 1, 2])[:, None] + self.at
        self._inside = (self._offsets >= self.start) & (self._offsets < self.end)

    def neighbours(self, values: Floats) -> Floats:
        """Four rows: two before, one before, one after, two after."""
        return np.asarray(values.take(self._offsets, mode="clip") * self._inside, np.float32)

    def window(self, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return np.maximum(self.at - width, self.start), np.minimum(self.at + width + 1, self.end)

    def best(self, values: Floats) -> Floats:
        return np.asarray(np.maximum.reduceat(values, self.firsts)[self.number])


def features(candidates: Candidates, query: Query) -> Floats:
    """One row a feature and one column a message. Those of meaning come last, and only if there are vectors."""
    around = Neighbourhoods(candidates)
    keywords = list(_keywords(candidates, around))
    groups = [*keywords, *_people(candidates, around), *_dates(candidates, query), *_priors(candidates, query, around)]
    if candidates.meaning:
        groups += _meaning(candidates.meaning, around, np.asarray(keywords[0], np.float32))
    heights = [len(group) if np.ndim(group) == 2 else 1 for group in groups]  # type: ignore[arg-type]
    table, row = np.empty((sum(heights), len(candidates.ids)), np.float32), 0
    for group, height in zip(groups, heights, strict=True):
        table[row : (row := row + height)] = group
    return table


def _running(values: NDArray[np.generic]) -> Floats:
    totals = np.zeros((*values.shape[:-1], values.shape[-1] + 1), np.float32)
    np.cumsum(values, axis=-1, dtype=np.float32, out=totals[..., 1:])
    return totals


def _relative(values: NDArray[np.floating]) -> Floats:
    return np.asarray(values / max(float(values.max()), 1e-6), np.float32)


def _weighed(weights: Floats, rows: NDArray[np.generic]) -> Floats:
    return np.asarray(np.einsum("t,tn->n", weights, rows.astype(np.float32, copy=False)))


def _keywords(candidates: Candidates, around: Neighbourhoods) -> Iterator[Column]:
    rarity = np.array([term.rarity for term in candidates.terms], np.float32)
    topic = rarity * np.array([not term.is_name for term in candidates.terms], bool)
    whole = max(float(topic.sum()), 1e-6)
    held = _weighed(topic, candidates.holds)
    own = _relative(held / (0.7 + 0.3 * (candidates.traits >> message_traits.SIZE_SHIFT).astype(np.float32) / 12))
    yield own
    yield held / whole
    yield (candidates.holds * topic[:, None]).max(axis=0, initial=0) / 6
    yield (neighbours := around.neighbours(own))
    yield neighbours[1] * around.neighbours(np.asarray(candidates.traits >> 1 & 1, np.float32))[1]  # it answers a match
    yield around.best(own)
    counts = _running(candidates.holds | candidates.wrote)
    for width in (1, 2, 5, 12, 40):
        start, end = around.window(width)
        inside = counts.take(end, axis=1) - counts.take(start, axis=1)
        yield (window := _relative(_weighed(rarity, inside / (inside + 0.8))))
        yield _weighed(topic, inside > 0) / whole
        if width in (2, 12):
            yield around.best(window)
    yield _weighed(topic, candidates.holds / np.maximum(inside, 1)) / whole  # the only one around to hold a term
    yield held.max() / whole
    yield np.log1p(np.count_nonzero(topic)) / 2


def _people(candidates: Candidates, around: Neighbourhoods) -> Iterator[Column]:
    names = np.array([term.is_name for term in candidates.terms], bool)
    wrote = (candidates.wrote[names].any(axis=0) | candidates.own).astype(np.float32)
    mentioned = candidates.holds[names].any(axis=0).astype(np.float32)
    yield wrote
    yield (1 - wrote) * wrote.max()
    yield candidates.wrote[names][0] if names.any() else candidates.own  # the first name is mostly the subject
    yield mentioned
    yield around.neighbours(wrote)[1:3]
    yield around.neighbours(mentioned)[1:3]
    for involved in (candidates.wrote | candidates.holds, candidates.wrote):  # the share of the names that take part
        present = np.logical_or.reduceat(involved[names], around.firsts, axis=1)
        yield present.mean(axis=0)[around.number] if names.any() else 1.0
    yield float(names.sum() > 1)
    yield (goes_on := (candidates.authors == np.roll(candidates.authors, 1)) & ~candidates.apart)
    yield np.roll(goes_on, -1)


def _dates(candidates: Candidates, query: Query) -> Iterator[Column]:
    near = np.zeros((4, len(candidates.ids)), np.float32)
    for start, end in query.periods:
        inside = (candidates.times >= start) & (candidates.times < end)
        after, before = (candidates.times - end) / _DAY, (start - candidates.times) / _DAY
        # People tell of a thing some days after it, or announce it before.
        soon = [(gap >= 0) / (1 + np.abs(gap) / 5) for gap in (after, before)]
        np.maximum(near, [inside, inside * (end - start < 8 * _DAY), *soon], out=near)
    yield near


def _priors(candidates: Candidates, query: Query, around: Neighbourhoods) -> Iterator[Column]:
    length = np.log(candidates.tokens.clip(1, 150).astype(np.float32)) - 3
    yield length
    yield np.log1p(np.minimum(candidates.traits >> message_traits.SIZE_SHIFT, 50).astype(np.float32)) - 2
    yield around.neighbours(length)[1:3]
    bits = np.arange(len(message_traits.NAMES), dtype=np.int32)[:, None]
    yield (flags := (candidates.traits >> bits & 1).astype(np.float32))
    yield around.neighbours(flags[0])[1]
    yield candidates.opens[around.start] / (1 + (around.at - around.start) / 3)
    yield np.array(query.kinds, np.float32)[:, None]


def _meaning(known: Meaning, around: Neighbourhoods, keyword_match: Floats) -> Iterator[Column]:
    vectors, meaning, usual = known.messages, known.question, known.usual
    centre = usual.mean(axis=0)
    centrality = np.vecdot(vectors, centre)
    embedded = centrality != 0

    def closeness(direction: Floats) -> Floats:
        """In standard deviations above the usual, so that any model's cosines serve."""
        sample = np.vecdot(usual, direction)
        scores = (np.vecdot(vectors, direction) - sample.mean()) / max(float(sample.std()), 0.02)
        return np.asarray(scores * embedded / 3, np.float32)

    plain = closeness(meaning)
    # What all messages share, such as the speakers' names, says nothing of the topic.
    topical = closeness(unit(meaning - unit(centre) * np.vecdot(meaning, unit(centre))))
    yield plain
    yield topical
    yield (relative := _relative(topical))
    yield around.neighbours(relative)
    yield around.best(relative)
    totals = _running(topical)
    for width in (2, 6):
        start, end = around.window(width)
        yield (window := (totals[end] - totals[start]) / np.sqrt((end - start) * (2 * width + 1)))
        yield _relative(window)
    yield closeness(unit(centre))
    # An answer that is spread over several messages resembles its best part.
    best = np.argsort(-(relative + keyword_match / 2))[:5]
    yield _relative(closeness(unit(vectors[best].mean(axis=0) - centre)))
