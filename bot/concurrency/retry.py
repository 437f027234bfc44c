"""Retries failed work, with growing waits."""

import asyncio
import itertools
import random
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def backoff(failures: int, first: float, longest: float) -> float:
    """Returns the seconds to wait after a failure. They double with each of the `failures` before it."""
    return min(first * 2.0 ** min(failures, 64), longest)


def pauses(first: float, longest: float, jitter: float = 0) -> Iterator[float]:
    """Yields the waits of `backoff`, each shortened at random by up to the share `jitter`."""
    return (backoff(failures, first, longest) * random.uniform(1 - jitter, 1) for failures in itertools.count())


async def retry(
    work: Callable[[], Awaitable[T]],
    waits: Iterator[float],
    on: type[Exception] | tuple[type[Exception], ...] = Exception,
    failed: Callable[[Exception], object] = lambda error: None,
) -> T:
    """Calls `work` until it succeeds or `waits` runs out. `failed` hears of each error that leads to another try."""
    for wait in waits:
        try:
            return await work()
        except on as error:
            failed(error)
        await asyncio.sleep(wait)
    return await work()
