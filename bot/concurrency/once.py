"""Does a piece of work once for all who need its result."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Once:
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
