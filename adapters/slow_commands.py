"""What every platform does for a command that could take minutes: show its progress, and end it at a stop."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, Self

from bot.concurrency.tasks import Tasks
from bot.domain import notices
from bot.domain.commands import Answer


class SlowCommands:
    def __init__(self) -> None:
        self._running = Tasks(logging.ERROR)

    async def run(self, command: Coroutine[Any, Any, Answer | None]) -> Answer | None:
        task = self._running.spawn("A slow command", command)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        return Answer(notices.STOPPING) if task.cancelled() else task.result()

    async def stop(self) -> None:
        await self._running.stop()


class Progress:
    """Sends one line at a time, in a task of its own: a request that is cut off could still arrive after the answer."""

    def __init__(self, send: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        self._send, self._sending = send, Tasks(logging.DEBUG)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        await (self._sending.stop() if failure else self._sending.wait())

    async def show(self, line: str) -> None:
        if not self._sending:
            self._sending.spawn("Showing progress", self._send(line))
