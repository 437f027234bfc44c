"""Limits the work that reads or erases many messages, for each member, each server and the process."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any, TypeVar, cast

from bot.concurrency.fairness import FairGate
from bot.concurrency.locks import KeyedLock
from bot.domain import limits

T = TypeVar("T")


class Once:
    """Does a piece of work once for all who need its result."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._results: dict[Hashable, tuple[float, Any]] = {}

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]], since: float = -math.inf) -> T:
        """A result from before `since`, by `time.monotonic`, is made again. A failure is not shared."""
        async with self._locks[key]:
            if key not in self._results or self._results[key][0] < since:
                result = await work()
                self._results[key] = time.monotonic(), result
            return cast(T, self._results[key][1])


class HeavyWork:
    def __init__(self) -> None:
        self._callers = KeyedLock()
        self.expiries = KeyedLock()  # Hold a server's lock while applying its retention.
        # Large readings have places of their own, so that an ordinary one never waits minutes for them.
        self._ordinary = FairGate(limits.CATCH_UPS, limits.CATCH_UPS_A_SERVER)
        self._large = FairGate(limits.LARGE_CATCH_UPS, 1)
        self._steps = FairGate(2, 1)  # This leaves one of SQLite's three readers for replies.
        self._shared: dict[str, Once] = {}
        self._sharing: Counter[str] = Counter()

    @asynccontextmanager
    async def reading(self, server: str, caller: str, *, large: bool) -> AsyncIterator[None]:
        """Hold it for all of a catch-up or a digest. Each caller has one at a time."""
        async with self._callers.hold(f"{server} {caller}"), (self._large if large else self._ordinary).enter(server):
            yield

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
