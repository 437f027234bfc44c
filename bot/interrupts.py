"""Stops a turn as soon as something in its prompt is erased. Other processes find out when they store the reply."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager


class StaleError(Exception):
    """The prompt holds something that has been erased or edited."""


class Watch:
    def __init__(self, deadline: asyncio.Timeout) -> None:
        self._deadline = deadline
        self._ids: set[int] = set()
        self._erased: list[Collection[int]] = []  # while the prompt was being built

    def depend_on(self, ids: Collection[int]) -> None:
        self._ids.update(ids)
        if any(not self._ids.isdisjoint(erased) for erased in self._erased):
            raise StaleError

    def notice(self, erased: Collection[int]) -> None:
        self._erased.append(erased)
        if any(number in erased for number in self._ids) and not self._deadline.expired():
            self._deadline.reschedule(0)


class Interrupts:
    def __init__(self) -> None:
        self._watches: dict[str, set[Watch]] = defaultdict(set)

    @asynccontextmanager
    async def watching(self, server: str) -> AsyncIterator[Watch]:
        try:
            async with asyncio.timeout(None) as deadline:
                self._watches[server].add(watch := Watch(deadline))
                try:
                    yield watch
                finally:
                    self._watches[server].remove(watch)
                    if not self._watches[server]:
                        del self._watches[server]
        except TimeoutError:
            if deadline.expired():
                raise StaleError from None
            raise

    def announce(self, server: str, erased: Collection[int]) -> None:
        for watch in self._watches.get(server, ()):
            watch.notice(erased)
