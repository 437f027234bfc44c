"""Handles each channel's events in order of arrival, and decides when to acknowledge them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from functools import partial
from typing import Any, TypeVar

from cachetools import FIFOCache

from bot.concurrency.locks import KeyedLock
from bot.concurrency.retry import retry
from bot.concurrency.tasks import Tasks
from bot.domain import limits
from bot.domain.errors import BackscrollError, StorageError

log = logging.getLogger(__name__)
T = TypeVar("T")
Work = Callable[[], Awaitable[Awaitable[None] | None]]  # The work may return a command that is still running.

ACK_SECONDS = 3.0  # After this, Slack sends an event again: at once, and after one and five minutes.
_STORING_SECONDS, _CLOSING_SECONDS = 5, 2
_MAX_DONE = 20_000  # So many events are remembered, to acknowledge a repeat without queueing it.
STORAGE_PAUSES = (1, 2, 4, 8, 15, 30, 60, 60, 60, 60)  # These add up to about as long as Slack itself would retry.


class Inbox:
    def __init__(self, can_store: Callable[[], bool]) -> None:
        self._can_store = can_store
        self._channel_locks = KeyedLock()
        self._tasks = Tasks(logging.ERROR)
        self._running: dict[Hashable, asyncio.Task[bool]] = {}
        self._done = FIFOCache[Hashable, None](_MAX_DONE)

    async def accept(self, channel: str, work: Work, key: Hashable = None) -> bool:
        """Returns True once the work is durable and may be acknowledged. Events with one `key` share the work."""
        key = key or object()
        if key in self._done:
            return True
        if key not in self._running:
            if len(self._tasks) >= limits.TOTAL_QUEUE:
                log.warning("Too many Slack events are waiting; Slack will send this one again")
                return False
            self._running[key] = self.spawn(self._run_once(channel, work, key))
        await asyncio.wait([task := self._running[key]])
        if task.cancelled():
            return False
        if error := task.exception():  # A payload that cannot be read would be no better the next time.
            return not isinstance(error, BackscrollError)
        return task.result()

    async def run_in_order(self, channel: str, work: Callable[[], Awaitable[T]]) -> T:
        """Keeps trying while the database fails: Slack's own retries run out, and some work has none."""
        async with self._channel_locks.hold(channel):
            failed = partial(log.warning, "A Slack event in %s is not stored yet: %s", channel)
            return await retry(work, iter(STORAGE_PAUSES), StorageError, failed)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self._tasks.spawn("A Slack event", work)

    async def close(self) -> None:
        """First stores what has arrived: Slack sends it again, but only if the next start is within five minutes."""
        try:
            if self._running:
                await asyncio.wait(self._running.values(), timeout=_STORING_SECONDS)
            await self._tasks.wait_for_current(_CLOSING_SECONDS)
        finally:
            await self._tasks.stop()

    async def _run_once(self, channel: str, work: Work, key: Hashable) -> bool:
        try:
            if command := await self.run_in_order(channel, work):
                await command
        finally:
            del self._running[key]
        if not (command or self._can_store()):  # A command tells its caller of a failure, and never runs twice.
            return False
        self._done[key] = None
        return True
