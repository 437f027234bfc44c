"""Measures a period without reading its texts, and cuts it into pages."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.messages import Message
from bot.memory.api import Reader
from bot.memory.catch_up.points import NUMBER_TOKENS, PointTaker, by_app
from storage.tables.history import Size

T = TypeVar("T")
_PAGE = 20_000  # So many tokens make four chunks.
_SHORT_MESSAGE = 20  # A shorter message counts as this many tokens, so that a page holds at most 1,000.


@dataclass(slots=True)
class Page:
    """A page is a stretch of one pool. It goes by time, so it also finds a message that was edited since."""

    since: float
    until: float
    messages: int
    tokens: int
    app_tokens: int  # So many of the tokens are in apps' posts.


@dataclass(frozen=True, slots=True)
class Plan:
    pages: Mapping[str, Sequence[Page]]  # Each pool's pages come newest first.
    only: Filter  # The pages cover this part of the period.
    messages: int
    tokens: int
    new_tokens: int  # These are the tokens of the messages that have no stored points.
    limit: str  # It tells members why older messages are left out, and is empty if none is.
    talk_since: float  # People's messages before this time are left out. It is 0 if none is.
    apps_since: float  # Apps' posts before this time are left out. It is 0 if none is, and infinite if all are.

    @property
    def is_large(self) -> bool:
        return self.messages > limits.LARGE_CATCH_UP_MESSAGES or self.tokens > limits.LARGE_CATCH_UP_TOKENS


async def make_plan(
    reader: Reader, only: Filter, taker: PointTaker, affordable: float = math.inf, unstored: Sequence[Message] = ()
) -> Plan:
    """Plans people's newest messages and then apps', as far as the limits go and new points are `affordable`."""
    async with taker.step():
        sizes = await reader.store.history.sizes(reader.reach, only, limits.CATCH_UP_MESSAGES + 1)
        sizes += [Size(reader.place.pool, one.position, one.tokens, False, by_app(one)) for one in unstored]
        return await off_loop(4 * len(sizes), _plan, sizes, only, taker.most, affordable)


def _plan(sizes: list[Size], only: Filter, most: int, affordable: float) -> Plan:
    by_pool, limit = defaultdict[str, list[Size]](list), ""
    sizes.sort(key=lambda one: (one.by_app, -one.position))
    messages = tokens = new = 0
    for one in sizes:
        size = min(one.tokens, limits.CATCH_UP_MESSAGE_TOKENS)
        if messages == limits.CATCH_UP_MESSAGES or tokens + size > most:
            limit = "I read at once"
        elif not one.has_points and new + size > affordable:
            limit = "today's budget lets me read"
        if limit:
            break
        messages, tokens, new = messages + 1, tokens + size, new + (0 if one.has_points else size)
        by_pool[one.pool].append(one)
    pages = {pool: _pages(sorted(of, key=lambda one: -one.position), only.until) for pool, of in by_pool.items()}
    taken, rest = sizes[:messages], sizes[messages:]
    since = min((one.position for one in taken), default=only.until)
    talk_since = since if rest and not rest[0].by_app else 0
    apps_since = min((one.position for one in taken if one.by_app), default=math.inf)
    if not (any(one.by_app and one.position >= talk_since for one in rest) or len(sizes) > limits.CATCH_UP_MESSAGES):
        apps_since = 0
    return Plan(pages, Filter(since=since, until=only.until), messages, tokens, new, limit, talk_since, apps_since)


def _pages(newest_first: Sequence[Size], until: float) -> list[Page]:
    def weight(one: Size) -> int:
        return max(min(one.tokens, limits.CATCH_UP_MESSAGE_TOKENS) + NUMBER_TOKENS, _SHORT_MESSAGE)

    pages = []
    for run in cut(newest_first, weight, _PAGE * 19 // 20):
        apps = sum(one.tokens for one in run if one.by_app)
        pages.append(Page(run[-1].position, until, len(run), sum(one.tokens for one in run), apps))
        until = run[-1].position
    return pages


def cut(items: Sequence[T], size: Callable[[T], int], most: int) -> list[list[T]]:
    """Cuts items into runs of about equal size. None is above `most`, unless one item alone is."""
    left = sum(map(size, items))
    chunks: list[list[T]] = []
    filled = target = 0.0
    for item in items:
        if not chunks or filled >= target or filled + size(item) > most:
            chunks.append([])
            filled, target = 0, left / max(math.ceil(left / (0.95 * most)), 1)
        chunks[-1].append(item)
        filled += size(item)
        left -= size(item)
    return chunks
