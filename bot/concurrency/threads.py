"""Keeps slow work, such as on a long text, off the event loop and SQLite's one writer, where all would wait for it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

from bot.domain.messages import Count

T = TypeVar("T")
P = ParamSpec("P")
LONG = 10_000  # A text of fewer characters takes a few milliseconds at worst.


async def off_loop(characters: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls the function, on a thread if its input of `characters` characters is long."""
    return function(*args, **kwargs) if characters < LONG else await asyncio.to_thread(function, *args, **kwargs)


async def precounted(count: Count, text: str) -> Count:
    """Counts a long `text` ahead, and returns a `count` that reuses that. It may be a token off at each end."""
    if len(text) < LONG:
        return count
    tokens = await asyncio.to_thread(count, text)

    def quick(whole: str) -> int:
        before, found, after = whole.partition(text)
        return count(before) + tokens + count(after) if found else count(whole)

    return quick


def in_daemon_thread(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Runs work that must not hold up the exit, such as a download. `asyncio.to_thread` would wait for it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    future = asyncio.wrap_future(outcome)
    future.add_done_callback(lambda done: done.cancelled() or done.exception())  # Nobody may be waiting any more.
    threading.Thread(target=run, daemon=True).start()
    return future
