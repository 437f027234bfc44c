"""Reads every message of a period, within the limits on heavy work."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from bot.concurrency.tasks import all_of
from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.conversations import Labels
from bot.domain.errors import ModelError
from bot.domain.messages import Message
from bot.domain.transcript import line
from bot.memory.api import Reader
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.plan import cut, make_plan
from bot.memory.catch_up.points import Point, PointTaker
from bot.memory.catch_up.reading import Notice, Reading
from bot.memory.catch_up.trust import corrected, vouched
from bot.memory.catch_up.withdrawn import without_withdrawn
from storage.store import Store

_LAST_STEP = 4_000  # So many tokens of a budget are kept for the answer.
_SHARE_READ = 2 / 3  # Only this share of the rest goes on messages, as instructions and points cost too.
_FOLDED_AT_ONCE = 12_000  # tokens
_TOKENS_A_WORD = 3  # This includes a point's number and its share of the headings.
_SHARE_OF_FEEDS = 10  # Where talk alone would fill the prompt, feeds are folded into a tenth of it.
_UNCONFIRMED = "I am still checking what was deleted while I was offline"


async def affordable(taker: PointTaker) -> float:
    """Returns how many tokens of new messages the caller's budget can pay for. One message always fits."""
    left = await taker.left()
    return math.inf if left is None else max((left - _LAST_STEP) * _SHARE_READ, limits.CATCH_UP_MESSAGE_TOKENS)


async def read_period(
    reader: Reader, only: Filter, taker: PointTaker, tokens: int, unstored: Sequence[Message] | None = None,
    notice: Notice | None = None,
) -> Period:  # fmt: skip
    """Returns points that fit `tokens`. New ones are stored, unless the session's `unstored` messages are given."""
    if unstored is not None:
        unstored = [one for one in unstored if only.since <= one.time < only.until and reader.reach.pools]
        unstored = [one for one in unstored if one.author_id not in reader.reach.ignored]
    plan = await make_plan(reader, only, taker, await affordable(taker), unstored or ())
    reading = Reading(reader, taker, plan, unstored, notice)
    async with AsyncExitStack() as place:
        with suppress(TimeoutError):
            async with asyncio.timeout(taker.seconds or limits.CATCH_UP_SECONDS):
                await place.enter_async_context(taker.enter(plan.is_large))
                await reading.run()
        period = await _period_of(reading)
        if period.unread > period.read:
            return period
        period = await vouched(await corrected(period, reader, taker), reader)
        fitted = await _fitted(period, reader.store, taker, tokens)
        return fitted if fitted is period else await vouched(fitted, reader)  # Folded points have no marks yet.


async def _period_of(reading: Reading) -> Period:
    plan, progress, cited = reading.plan, reading.taker.progress, [point.cited[0] for point in reading.points]
    labels, starts = await reading.reader.labels(cited), dict[str, float]()
    for message in sorted(cited, key=lambda message: message.position):
        opening = labels[message.session].opening
        first = opening if opening and opening.position >= plan.only.since else message
        starts.setdefault(message.session, first.position)

    def order(point: Point) -> tuple[str, float, str, float, int]:
        """A thread's replies come straight after its root."""
        place = reading.places[(first := point.cited[0]).session]
        start = starts[first.session] if place.parent else first.position
        return place.channel, start, first.session if place.parent else "", first.position, first.id

    labels = await _shown_labels(reading, labels)
    titles = {one.opening.id: line(one.opening.speaker, one.opening.text) for one in labels.values() if one.opening}
    return Period(
        sorted(reading.points, key=order),
        progress.read,
        reading.sources,
        labels,
        reading.reader.timezone,
        lines=reading.lines | titles,
        limit=plan.limit,
        since=plan.talk_since,
        apps_since=plan.apps_since,
        shortened=reading.shortened,
        unread=max(progress.total - progress.read, 0),
        failure=next(iter(reading.failures), ModelError(_UNCONFIRMED) if reading.unconfirmed else None),
        withdrawn=reading.withdrawn,
    )


async def _shown_labels(reading: Reading, labels: Labels) -> Labels:
    """A thread's title is shown only if its first message was not read."""
    reader = reading.reader
    unread = [one.opening for one in labels.values() if one.opening and one.opening.position < reading.plan.only.since]
    titles, here = set(await reader.confirmed(unread)), reader.reach.names.get(reader.place.channel, "")
    return {
        session: replace(
            label, channel=label.channel or here, opening=label.opening if label.opening in titles else None
        )
        for session, label in labels.items()
    }


async def _fitted(period: Period, store: Store, taker: PointTaker, tokens: int) -> Period:
    """Folds the points into fewer until they fit, and drops what still does not. Feeds give way first."""
    if await _size(period, period.points, taker) <= tokens:
        return period
    talk, least = await _size(period, _part(period, feeds=False), taker), tokens // _SHARE_OF_FEEDS
    period = await _folded(period, store, taker, max(tokens - talk, least), feeds=True)
    feeds = await _size(period, _part(period, feeds=True), taker)
    period = await _folded(period, store, taker, tokens - min(feeds, least), feeds=False)
    while (now := await _size(period, period.points, taker)) > tokens:
        wanted = sorted(period.points, key=lambda point: (point.is_feed, -point.cited[0].position))
        sums = list(accumulate(point.tokens for point in wanted))
        kept = {point for point, total in zip(wanted, sums, strict=True) if total < sums[-1] * tokens / now}
        kept.update(_part(period, feeds=False) if wanted[-1].is_feed else ())  # Feeds' headings may free enough.
        points = [point for point in period.points if point in kept]
        period = replace(period, points=points, dropped=period.dropped + len(period.points) - len(points))
    return period


async def _folded(period: Period, store: Store, taker: PointTaker, tokens: int, *, feeds: bool) -> Period:
    """Folds the points on feeds, or the others. A fold mixes channels, so none is kept for the next caller."""
    before = math.inf
    while tokens < (now := await _size(period, _part(period, feeds=feeds), taker)) < 0.9 * before:
        await taker.check()
        period, _ = await without_withdrawn(period, store, taker)
        if not (part := _part(period, feeds=feeds)):
            break
        text_share, before = sum(point.tokens for point in part) / now, now  # The rest is headings.
        groups = cut(part, attrgetter("tokens"), int(min(_FOLDED_AT_ONCE, taker.room) * text_share))
        words = min(max(tokens // _TOKENS_A_WORD // len(groups), 30), taker.room // 16, 800)
        folded = await all_of([taker.condense(group, period.heading, words) for group in groups])
        points = [*_part(period, feeds=not feeds), *(point for points in folded for point in points)]
        period = replace(period, points=sorted(points, key=attrgetter("is_feed")))
    return period


def _part(period: Period, *, feeds: bool) -> list[Point]:
    return [point for point in period.points if point.is_feed == feeds]


async def _size(period: Period, points: Sequence[Point], taker: PointTaker) -> int:
    shown = replace(period, points=points)
    return await off_loop(4 * sum(point.tokens for point in points), lambda: taker.count(shown.text()))
