"""Puts a report together from the log, for the channels that one reader reaches."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from itertools import islice
from statistics import median

from bot.core import Core
from bot.domain.audience import Filter
from bot.domain.errors import InputError
from bot.domain.notices import unmarked
from bot.domain.places import Place
from bot.domain.records import FAILED_TRY, Spending
from bot.domain.report import Cost, Figures, RatedDown, Report
from bot.domain.text.strings import counted
from bot.domain.transcript import day
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.monitoring.spending import Account
from bot.report.bars import bars, counts
from bot.report.questions import Question, find_questions
from bot.report.quotes import quotes
from bot.report.topics import find_topics
from bot.settings.prices import Prices
from storage.tables.feedback import Feedback

_WAITING, _RATED_DOWN = 50, 20
_LARGE_SECONDS = 62 * 86_400
_LATE_START = 0.1  # History that misses only this share of a period counts as whole, since no channel is always busy.


async def channel_reader(core: Core, state: SessionState, member: str = "") -> Reader:
    """Reaches the channels that the member can read, or else those that all who read this place can."""
    policy = replace(core.policy(state.place, state.settings), reach="server")
    reader = await open_reader(core, state, policy, member, named=True, private=bool(member))
    if reader.reach.only_author or reader.reach.only_session:
        raise InputError("I cannot tell from here which channels may be shown, so ask in another channel")
    return over(reader, [state.place.channel, *(pool for pool in reader.reach.pools if pool != state.place.pool)])


def over(reader: Reader, channels: Sequence[str]) -> Reader:
    """A DM is no part of its server's report."""
    pools = (one for one in dict.fromkeys(channels) if not Place(one).is_dm or Place(one).is_own_server)
    return replace(reader, reach=replace(reader.reach, pools=tuple(pools), only_session=""))


async def make_report(core: Core, reader: Reader, only: Filter, caller: str, account: Account | None) -> Report:
    """`account` pays for naming the topics. Without one, no model is called."""
    reach, store, zone = reader.reach, core.store, reader.timezone
    spans = await store.feedback.spans(reach.pools)
    end = min(only.until, core.clock())
    oldest = min((first for first, _ in spans.values()), default=end)
    start = only.since or min(oldest, end - 1)  # A period that is open at its start begins with the history.
    earlier = start - (end - start)
    reached = start - (1 - _LATE_START) * (end - start)
    since = earlier if oldest <= reached else start
    async with core.heavy.reading(reach.server, caller, large=end - max(since, oldest) > _LARGE_SECONDS):
        found = await find_questions(store, core.heavy, reach, since, end)
        split, before = bisect_left(found, start, key=lambda one: one.time), None
        questions, feedback = found[split:], await store.feedback.during(reach, start, end)
        if since < start:
            before = await asyncio.to_thread(_figures, found[:split], await store.feedback.during(reach, since, start))
        figures = await asyncio.to_thread(_figures, questions, feedback)
        report = Report(start, end, zone, figures, before, *await asyncio.to_thread(bars, questions, start, end, zone))
        late = [pool for pool in {one.place.pool for one in questions} if spans.get(pool, (end,))[0] > reached]
        notes = (*await _coverage(core, reader), *_history(report, spans, len(late)))
        # The texts are read last, so that what was erased meanwhile is not shown.
        topics = await find_topics(core, reader, {one.id: not one.answered_by for one in questions}, account)
    days = day(start, zone), day(end - 0.001, zone)
    spent = [row for row in await store.ledger.spending(reach.server, days[0]) if row.day <= days[1]]
    failed = await store.ledger.failed_replies(reach.server, *days)
    waiting = [*islice((one.id for one in reversed(questions) if not one.answered_by), _WAITING)]
    worst = [number for number, _ in Counter(feedback.down).most_common(_RATED_DOWN)]
    corrected = await store.reactions.edit_times(worst)  # Only a correction edits a reply.
    quoted = await reader.messages([*waiting, *worst])
    shown = await quotes(core, reader, [one._replace(text=unmarked(one.text)) for one in quoted])
    return replace(
        report,
        waiting=tuple(shown[one] for one in waiting if one in shown),
        rated_down=tuple(
            RatedDown(shown[n], feedback.down[n], feedback.up.get(n, 0), n in corrected) for n in worst if n in shown
        ),
        topics=topics,
        cost=_cost(spent, core.config.prices),
        lost=_cost([row for row in spent if row.purpose == FAILED_TRY], core.config.prices),
        failed_replies=failed,
        notes=notes,
    )


def _figures(questions: Sequence[Question], feedback: Feedback) -> Figures:
    def seconds(by: str) -> float | None:
        waits = [max(one.answered_at - one.time, 0) for one in questions if one.answered_by == by and one.answered_at]
        return round(median(waits), 1) if waits else None

    ratings = sum(feedback.up.values()), sum(feedback.down.values())
    people, bot, nobody = astuple(counts(questions))
    return Figures(
        people, bot, nobody, seconds("person"), seconds("bot"), feedback.solved, *ratings, feedback.hand_offs
    )


def _cost(rows: Sequence[Spending], prices: Prices) -> Cost:
    costs = [prices.cost_of(row) for row in rows]
    tokens = sum(row.prompt_tokens + row.completion_tokens for row in rows)
    return Cost(sum(row.calls for row in rows), tokens, None if None in costs else sum(cost or 0.0 for cost in costs))


async def _coverage(core: Core, reader: Reader) -> list[str]:
    pools, chosen = reader.reach.pools, await core.store.settings.values(reader.reach.server, "listen")
    notes = [f"This covers {counted(len(pools), 'channel')}. Cost and failures are the whole server's, by whole days."]

    def listen(channel: str) -> str:
        stored = tuple(("listen", chosen[scope]) for scope in ("", channel) if scope in chosen)
        return core.config.rules.policy(Place(channel), stored).listen

    if not reader.place.kind.local and (deaf := sum(listen(pool) == "addressed" for pool in pools)):
        where = "there" if deaf == len(pools) else f"in {deaf:,} of them"
        notes.append(
            f'With "listen addressed", only what is said to the bot is stored {where}, so most questions are missing '
            "unless they were learned or imported."
        )
    return notes


def _history(report: Report, spans: Mapping[str, tuple[float, float]], late: int) -> list[str]:
    if not spans:
        return ["No messages are stored there yet."]
    oldest, newest = min(span[0] for span in spans.values()), max(span[1] for span in spans.values())
    first, last = day(oldest, report.timezone), day(newest, report.timezone)
    if newest < report.start or oldest >= report.end:
        return [f"No stored message is of this period. History runs from {first} to {last}."]
    if not report.before:
        return [f"History begins on {first}, so there is no whole period before to compare with."]
    if late:
        return [f"In {counted(late, 'channel')}, history does not reach through the period before."]
    return []
