"""Stops a turn as soon as something in its prompt is erased. Other processes find out when they store the reply."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from bot.domain.errors import StaleError
from bot.domain.records import Erased

_MOMENT = 0.05  # So many seconds pass anyway between a check and the call that it guards.


class Watch:
    def __init__(self, deadline: asyncio.Timeout) -> None:
        self._deadline = deadline
        self._ids: set[int] = set()
        self._summarised = ""
        self._erased: list[Erased] = []  # These came while the prompt was being built.

    def depend_on(self, ids: Collection[int], summarised: str) -> None:
        """`summarised` is the session whose summary the prompt holds."""
        self._ids.update(ids)
        self._summarised = summarised
        if any(map(self._is_hit, self._erased)):
            raise StaleError

    def notice(self, erased: Erased) -> None:
        self._erased.append(erased)
        if self._is_hit(erased) and not self._deadline.expired():
            self._deadline.reschedule(0)

    def _is_hit(self, erased: Erased) -> bool:
        return self._summarised in erased.sessions or not self._ids.isdisjoint(erased.ids)


class InFlight:
    def __init__(self) -> None:
        self._watches: dict[Watch, str] = {}  # The values are servers.
        self._last_erasure = float("-inf")

    def may_have_missed(self, read_at: float) -> bool:
        """Whether what was read then could be erased by now, without a watch that begins later hearing of it."""
        return self._last_erasure > read_at - 1 or time.monotonic() - read_at > _MOMENT

    @asynccontextmanager
    async def watching(self, server: str) -> AsyncIterator[Watch]:
        try:
            async with asyncio.timeout(None) as deadline:
                self._watches[watch := Watch(deadline)] = server
                try:
                    yield watch
                finally:
                    del self._watches[watch]
        except TimeoutError:
            if deadline.expired():
                raise StaleError from None
            raise

    def announce(self, server: str, erased: Erased) -> None:
        self._last_erasure = time.monotonic()
        for watch, watched in self._watches.items():
            if watched == server:
                watch.notice(erased)
