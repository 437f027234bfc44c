"""Keeps all growing replies together within a platform's edit limit."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from bot.domain.ports import Sender

_BURST = 5


class Pacer:
    def __init__(self) -> None:
        self._growing: Counter[Sender] = Counter()
        self._free_at: dict[Sender, float] = {}

    @contextmanager
    def growing(self, sender: Sender) -> Iterator[None]:
        self._growing[sender] += 1
        try:
            yield
        finally:
            self._growing[sender] -= 1

    def interval(self, sender: Sender) -> float:
        """The more replies grow at once, the less often each does."""
        return max(sender.edit_interval, self._growing[sender] / sender.edits_per_second)

    def allows(self, sender: Sender, edits: int) -> bool:
        """A draft that is refused is skipped, never queued, so that finished replies do not wait behind drafts."""
        now, gap = time.monotonic(), 1 / sender.edits_per_second
        free_at = max(self._free_at.get(sender, now), now)
        if free_at - now > _BURST * gap:
            return False
        self._free_at[sender] = free_at + edits * gap
        return True
