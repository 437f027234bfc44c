"""Runs background tasks and repeating loops."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from bot.concurrency.retry import pauses
from bot.domain.errors import BackscrollError

log = logging.getLogger(__name__)
T = TypeVar("T")


def report(what: str, error: BaseException, level: int = logging.WARNING) -> None:
    if isinstance(error, BackscrollError):
        log.log(level, "%s failed: %s", what, error)
    else:
        log.error("%s failed", what, exc_info=error)


async def all_of(work: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs the coroutines together. The first failure cancels the rest, and is raised by itself."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(one) for one in work]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


class Tasks:
    """Holds tasks until they end, and logs their failures: expected ones at `level`, and bugs as errors."""

    def __init__(self, level: int = logging.WARNING) -> None:
        self._level = level
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def spawn(self, what: str, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._running.add(task := asyncio.create_task(work, name=what))
        task.add_done_callback(self._ended)
        return task

    def repeat(
        self, what: str, step: Callable[[], Awaitable[object]], seconds: float, signal: "Signal | None" = None
    ) -> None:
        self.spawn(what, (signal or Signal()).repeat(what, step, seconds))

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            report(task.get_name(), error, self._level)

    async def wait(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def wait_for_current(self, seconds: float) -> None:
        """Unlike `wait`, it does not wait for tasks that start meanwhile."""
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)

    async def stop(self, grace: float = 0) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                await self.wait()
        for task in self._running:
            task.cancel()
        await self.wait()


class Signal:
    """Wakes repeating loops before their next run is due."""

    def __init__(self) -> None:
        self._listeners: list[asyncio.Event] = []

    def set(self) -> None:
        for listener in self._listeners:
            listener.set()

    async def repeat(self, what: str, step: Callable[[], Awaitable[object]], seconds: float) -> None:
        """Runs a step now, at each signal, and every so often. No failure ends the loop."""
        self._listeners.append(signalled := asyncio.Event())
        waits = pauses(min(seconds, 1), 60)
        try:
            while True:
                signalled.clear()
                try:
                    await step()
                except Exception as error:
                    report(what, error)
                    await asyncio.sleep(next(waits))
                    continue
                waits = pauses(min(seconds, 1), 60)
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await signalled.wait()
        finally:
            self._listeners.remove(signalled)


class Foreground:
    """Gives a question the process to itself while its prompt is built. Waiting for a model then takes no CPU."""

    def __init__(self, seconds: float = 0.15) -> None:
        self._seconds, self._until = seconds, 0.0

    def begin(self) -> None:
        self._until = time.monotonic() + self._seconds

    async def give_way(self) -> None:
        """Lets bulk work wait, but only once, so that steady questions slow it and never stop it."""
        await asyncio.sleep(max(self._until - time.monotonic(), 0))
