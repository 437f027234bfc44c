"""The messages around each candidate."""

import numpy as np
from numpy.typing import NDArray

from bot.domain.text.message_traits import ASKS, HAS_QUESTION
from bot.memory.search.candidates import Candidates
from bot.memory.search.vectors import Floats, Rows, Scores

_JUST_BEFORE = 8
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
        self.firsts = np.flatnonzero(candidates.apart)
        self.number = np.cumsum(candidates.apart) - 1
        self.at = np.arange(len(candidates.ids))
        self.start = self.firsts[self.number]
        self.end = np.append(self.firsts[1:], len(candidates.ids))[self.number]
        self._offsets = np.array([-1, 1, 2])[:, None] + self.at
        self._inside = (self._offsets >= self.start) & (self._offsets < self.end)
        before = self.at - np.arange(1, _JUST_BEFORE + 1)[:, None]
        by_others = candidates.authors.take(before, mode="clip") != candidates.authors
        self.others_before: Rows = np.where((before >= self.start) & by_others, before, -1)
        self.parents = candidates.links.parents()
        self._parent_or_self = np.where(self.parents[0] >= 0, self.parents[0], self.at)
        self.has_question = np.asarray(candidates.traits & (ASKS | HAS_QUESTION) > 0, np.float32)

    def neighbours(self, values: Floats) -> Floats:
        """Returns three rows: the values one before, one after and two after each message."""
        return np.asarray(values.take(self._offsets, mode="clip") * self._inside, np.float32)

    def window(self, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return np.maximum(self.at - width, self.start), np.minimum(self.at + width + 1, self.end)

    def or_parents(self, values: Floats) -> Floats:
        """An answer shares the surroundings of its question, however much later it comes."""
        return np.maximum(values, values.take(self._parent_or_self))

    def best(self, values: Floats) -> Floats:
        return np.asarray(np.maximum.reduceat(values, self.firsts).take(self.number))
