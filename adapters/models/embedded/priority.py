"""Gives replies priority on a model that can run only one call at a time."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class RepliesFirst:
    """A reply interrupts background work, which starts again once no reply is waiting."""

    def __init__(self) -> None:
        self._replying, self._working = asyncio.Lock(), asyncio.Lock()
        self._replies = 0
        self._idle = asyncio.Event()
        self._work: asyncio.Task[Any] | None = None

    async def reply(self, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        self._replies += 1
        self._idle.clear()
        if self._work:
            self._work.cancel()
        try:
            async with self._replying:
                return await call()
        finally:
            self._replies -= 1
            if not self._replies:
                self._idle.set()

    async def background(self, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async with self._working:
            while True:
                while self._replies:
                    await self._idle.wait()
                self._work = work = asyncio.create_task(call())
                try:
                    await asyncio.wait([work])
                finally:
                    self._work = None
                    work.cancel()
                if not work.cancelled():
                    return work.result()
