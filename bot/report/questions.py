"""Finds a period's questions in the log, and who answered each first."""

import math
from operator import attrgetter

from bot.concurrency.heavy import HeavyWork
from bot.concurrency.threads import off_loop
from bot.domain.audience import Reach
from bot.report.questions_in_channel import REPEAT_SECONDS, Channel, Question
from storage.store import Store

__all__ = ["Question", "find_questions"]
_PAGE = 1000
_ROW_CHARACTERS = 200  # A message costs about as much as so many characters do, however short it is.


async def find_questions(store: Store, heavy: HeavyWork, reach: Reach, since: float, until: float) -> list[Question]:
    """Returns them oldest first. An answer counts even if it came after `until`."""
    found: list[Question] = []
    for pool in reach.pools:
        # What was said just before the period tells whether its first messages are new questions.
        channel, after = Channel(pool, until), (since - REPEAT_SECONDS, 0)
        while after[0] < math.inf:
            async with heavy.step(reach.server):
                page = await store.report_messages.page(reach, pool, after, _PAGE)
            await off_loop(sum(len(one.text) + _ROW_CHARACTERS for one in page), channel.read, page)
            after = (page[-1].position, page[-1].id) if len(page) == _PAGE else (math.inf, 0)
        found += [one for one in channel.questions if since <= one.time < until]
    return sorted(found, key=attrgetter("time"))
