"""Limits the work that reads or erases many messages, for each member, each server and the process."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

from bot.concurrency.fairness import FairGate
from bot.concurrency.locks import KeyedLock
from bot.concurrency.once import Once
from bot.domain import limits


class HeavyWork:
    def __init__(self) -> None:
        self._callers, self._expiries = KeyedLock(), KeyedLock()
        # Large readings have places of their own, so that an ordinary one never waits minutes for them.
        self._ordinary = FairGate(limits.CATCH_UPS, limits.CATCH_UPS_A_SERVER)
        self._large = FairGate(limits.LARGE_CATCH_UPS, 1)
        self._steps = FairGate(2, 1)  # This leaves one of SQLite's three readers for replies.
        self._shared: dict[str, Once] = {}
        self._sharing: Counter[str] = Counter()
        self.expiring: set[str] = set()  # A retention is being applied on these servers.

    @asynccontextmanager
    async def reading(self, server: str, caller: str, *, large: bool) -> AsyncIterator[None]:
        """Hold it for all of a catch-up or a digest. Each caller has one at a time."""
        async with self._callers.hold(f"{server} {caller}"), (self._large if large else self._ordinary).enter(server):
            yield

    @asynccontextmanager
    async def expiry(self, server: str) -> AsyncIterator[None]:
        """Hold it while applying a server's retention."""
        async with self._expiries.hold(server):
            self.expiring.add(server)
            try:
                yield
            finally:
                self.expiring.remove(server)

    def step(self, server: str) -> AbstractAsyncContextManager[None]:
        """Hold it for one page of work in the database, and never while waiting for a model or a platform."""
        return self._steps.enter(server)

    @contextmanager
    def sharing(self, key: str) -> Iterator[Once]:
        """All who hold the same key share their results, which are dropped when the last of them leaves."""
        self._sharing[key] += 1
        try:
            yield self._shared.setdefault(key, Once())
        finally:
            self._sharing[key] -= 1
            if not self._sharing[key]:
                del self._sharing[key], self._shared[key]
