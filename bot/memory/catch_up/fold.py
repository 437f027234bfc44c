"""Makes a period's points fit one prompt, by taking notes on them."""

from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from bot.concurrency.tasks import all_of
from bot.concurrency.threads import off_loop
from bot.memory.catch_up.chunks import cut
from bot.memory.catch_up.notes import NoteTaker
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.withdrawn import without_withdrawn
from storage.store import Store

_FOLDED_AT_ONCE = 12_000  # tokens of notes
_TOKENS_A_WORD = 3  # of a note, with its number and its share of the headings


async def fitted(period: Period, store: Store, taker: NoteTaker, tokens: int) -> Period:
    """Folds the points into fewer until they fit. A fold mixes channels, so none is kept for the next caller."""

    async def size() -> int:
        return await off_loop(4 * sum(point.tokens for point in period.points), lambda: taker.count(period.text()))

    before = float("inf")
    while tokens < (now := await size()) < 0.9 * before:
        await taker.check()
        period, _ = await without_withdrawn(period, store, taker)
        text_share, before = sum(point.tokens for point in period.points) / now, now  # the rest is headings
        groups = cut(period.points, attrgetter("tokens"), int(min(_FOLDED_AT_ONCE, taker.room) * text_share))
        words = min(max(tokens // _TOKENS_A_WORD // len(groups), 30), taker.room // 16, 800)
        folded = await all_of([taker.notes(group, period.heading, words) for group in groups])
        period = replace(period, points=[point for points in folded for point in points])
    while (now := await size()) > tokens:
        newest = sorted(period.points, key=lambda point: -point.cited[0].position)
        sums = list(accumulate(point.tokens for point in newest))
        kept = {point for point, total in zip(newest, sums, strict=True) if total < sums[-1] * tokens / now}
        points = [point for point in period.points if point in kept]
        period = replace(period, points=points, dropped=period.dropped + len(period.points) - len(points))
    return period
