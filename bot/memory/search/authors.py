"""Who wrote an index's messages. A member has a number for each name that they have gone by."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from bot.domain.messages import APP_MARK
from bot.domain.text.terms import terms
from bot.memory.search import link_keys
from bot.memory.search.link_keys import Keys


@dataclass(frozen=True, slots=True)
class Authors:
    numbers: dict[tuple[str, str], int] = field(default_factory=dict)  # The key is an id and a name.
    ids: tuple[str, ...] = ()
    by_id: dict[str, tuple[int, ...]] = field(default_factory=dict)
    by_term: dict[str, tuple[int, ...]] = field(default_factory=dict)  # The keys are the terms of names.
    called: Keys = field(default_factory=lambda: np.zeros((0, 3), np.int32))  # Each is addressed by these names.
    written: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # Each wrote so many messages.
    apps: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))

    def including(self, authors: Iterable[tuple[str, str]]) -> "Authors":
        if not (new := [author for author in dict.fromkeys(authors) if author not in self.numbers]):
            return self
        numbers, by_id, by_term = dict(self.numbers), dict(self.by_id), dict(self.by_term)
        for author_id, speaker in new:
            numbers[author_id, speaker] = number = len(numbers)
            by_id[author_id] = (*by_id.get(author_id, ()), number)
            for term in terms(speaker.removeprefix(APP_MARK).partition("#")[0], syllables=False):
                by_term[term] = (*by_term.get(term, ()), number)
        called = np.concatenate([self.called, link_keys.speaker_keys(speaker for _, speaker in new)])
        ids = (*self.ids, *(author_id for author_id, _ in new))
        apps = np.append(self.apps, [speaker.startswith(APP_MARK) for _, speaker in new])
        return Authors(numbers, ids, by_id, by_term, called, np.append(self.written, [0] * len(new)), apps)

    def counting(self, writers: NDArray[np.int32], sign: int) -> "Authors":
        return replace(self, written=self.written + sign * np.bincount(writers, minlength=len(self.written)))

    def among(self, author_ids: Iterable[str]) -> NDArray[np.bool_]:
        return self._flags(self.by_id.get(author_id, ()) for author_id in author_ids)

    def named(self, term: str, *, shortened: bool = False) -> NDArray[np.bool_]:
        """Marks the authors whose name has this term, or if `shortened`, a term that begins with it."""
        if shortened:
            return self._flags(numbers for name, numbers in self.by_term.items() if name.startswith(term))
        return self._flags([self.by_term.get(term, ())])

    def _flags(self, groups: Iterable[tuple[int, ...]]) -> NDArray[np.bool_]:
        found = np.zeros(len(self.numbers), bool)
        for number in chain.from_iterable(groups):
            found[number] = True
        return found
