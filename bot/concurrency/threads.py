"""Keeps work on a long text off the event loop and SQLite's one writer, where every member would wait for it."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from bot.domain.messages import Count

T = TypeVar("T")
P = ParamSpec("P")
LONG = 10_000  # characters; a shorter text takes a few milliseconds at worst


async def off_loop(characters: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls the function, on a thread if its input of `characters` characters is long."""
    return function(*args, **kwargs) if characters < LONG else await asyncio.to_thread(function, *args, **kwargs)


async def precounted(count: Count, text: str) -> Count:
    """Like `count`, but a long `text` is counted once, ahead. It may be off by a token at each end of `text`."""
    if len(text) < LONG:
        return count
    tokens = await asyncio.to_thread(count, text)

    def quick(whole: str) -> int:
        before, found, after = whole.partition(text)
        return count(before) + tokens + count(after) if found else count(whole)

    return quick
