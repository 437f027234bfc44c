"""Runs the work that envelopes bring, each channel's in the order of arrival, and says when to acknowledge."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from bot import limits
from bot.errors import BackscrollError, StorageError
from bot.locks import KeyedLock

log = logging.getLogger(__name__)

ACK_SECONDS = 1.8  # Slack allows 3, and a mention may first have waited for its twin
_CLOSING_SECONDS = 2
STORAGE_PAUSES = (1, 2, 4, 8, 15, 30, 60, 60, 60, 60)  # together, about as long as Slack itself would retry


class Inbox:
    def __init__(self, can_store: Callable[[], bool]) -> None:
        self._can_store = can_store
        self._order = KeyedLock()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def accept(self, channel: str, work: Callable[[], Awaitable[None]]) -> bool:
        """Waits until the work is done or the acknowledgement is due. False: let Slack send the event again."""
        if len(self._tasks) >= limits.TOTAL_QUEUE:
            log.warning("Too many Slack events are waiting; Slack will send this one again")
            return False
        acknowledge: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.spawn(self._run(channel, work, acknowledge))
        await asyncio.wait([acknowledge], timeout=ACK_SECONDS)
        # Work that waits for the database goes on, but Slack keeps the event too: this process may die first.
        return _settle(acknowledge, bool(self._can_store()))

    async def insist(self, channel: str, work: Callable[[], Awaitable[None]]) -> None:
        """For work that Slack will never send again."""
        acknowledged: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        acknowledged.set_result(True)
        await self._run(channel, work, acknowledged)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def close(self) -> None:
        """Gives what is acknowledged a moment to be stored or answered."""
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=_CLOSING_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _run(self, channel: str, work: Callable[[], Awaitable[None]], acknowledge: asyncio.Future[bool]) -> None:
        try:
            async with self._order.hold(channel):
                for pause in STORAGE_PAUSES:
                    try:
                        await work()
                        break
                    except StorageError as error:
                        log.warning("A Slack event in %s is not stored yet: %s", channel, error)
                        if not _settle(acknowledge, False):
                            break
                        await asyncio.sleep(pause)  # Slack has its acknowledgement, and will not try again
                else:
                    await work()
        except asyncio.CancelledError:
            _settle(acknowledge, False)
            raise
        finally:
            _settle(acknowledge, True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, BackscrollError):
            log.error("A Slack event was not handled: %s", error)
        elif error:
            log.error("A Slack event was not handled", exc_info=error)


def _settle(decision: asyncio.Future[bool], value: bool) -> bool:
    """The first decision stands."""
    if not decision.done():
        decision.set_result(value)
    return decision.result()
