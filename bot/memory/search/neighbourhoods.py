"""The messages around each candidate."""

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import ASKS, HAS_QUESTION
from bot.memory.search.candidates import Candidates
from bot.memory.search.vectors import Floats, Rows, Scores

_JUST_BEFORE = np.arange(1, 9)[:, None]
_ZERO = np.zeros(1, np.float32)


def picked(values: NDArray[np.floating], rows: Rows) -> Floats:
    """Returns the values at these rows, with 0 for a row of -1."""
    return np.concatenate([values, _ZERO], dtype=np.float32).take(rows, mode="wrap")


def highest_for(rows: Rows, values: Scores, length: int) -> Scores:
    """Gives each of `length` rows the highest value of those that point to it. The last takes those of row -1."""
    best = np.zeros(length, values.dtype)
    np.maximum.at(best, rows, values)
    return best


def relative(values: NDArray[np.floating]) -> Floats:
    return np.asarray(values / max(float(values.max()), 1e-6), np.float32)


class Neighbourhoods:
    """Looks at neighbours, but never across a gap, or the end of a session or a conversation."""

    def __init__(self, candidates: Candidates) -> None:
        self.firsts, self.at = candidates.apart.nonzero()[0], np.arange(len(candidates.ids))
        self.number = candidates.apart.cumsum() - 1
        self.start = self.firsts.take(self.number)
        self.end = np.append(self.firsts[1:], len(self.at)).take(self.number)
        self._apart, self._before = candidates.apart, self.at - _JUST_BEFORE
        differs = candidates.authors.take(self._before, mode="clip") != candidates.authors
        self._by_others = differs & (self._before >= self.start)
        self.parents = candidates.links.parents()
        self._parent_or_self = np.where(self.parents[0] >= 0, self.parents[0], self.at)
        self.has_question = np.asarray(candidates.traits & (ASKS | HAS_QUESTION) > 0, np.float32)

    def neighbours(self, values: Floats) -> Floats:
        """Returns two rows: the values one before and one after each message."""
        found, follows = np.zeros((2, len(values)), np.float32), ~self._apart[1:]
        found[0, 1:], found[1, :-1] = values[:-1] * follows, values[1:] * follows
        return found

    def others_before(self, rows: Rows) -> Rows:
        """Returns what others said just before these messages, nearest first, in a column for each."""
        return np.where(self._by_others.take(rows, axis=1), self._before.take(rows, axis=1), -1)

    def best_of_others(self, values: Floats) -> Floats:
        """Gives each message the highest value of what others said just before it."""
        return np.asarray((values.take(self._before, mode="clip") * self._by_others).max(axis=0))

    def sums(self, values: NDArray[np.generic], width: int | Rows) -> Floats:
        """Sums the values within `width` messages of each. A column of widths gives a table for each."""
        totals = np.zeros((len(values) + 1, *values.shape[1:]), np.float32)
        np.cumsum(values.astype(np.float32, copy=False), axis=0, out=totals[1:])
        start, end = np.maximum(self.at - width, self.start), np.minimum(self.at + (width + 1), self.end)
        return np.asarray(totals.take(end, axis=0) - totals.take(start, axis=0))

    def or_parents(self, values: Floats) -> Floats:
        """An answer shares the surroundings of its question, however much later it comes."""
        return np.maximum(values, values.take(self._parent_or_self))

    def best(self, values: Floats) -> Floats:
        return np.asarray(np.maximum.reduceat(values, self.firsts).take(self.number))
