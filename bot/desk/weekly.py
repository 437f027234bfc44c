"""Posts each week's report in the staff channel, on the Monday after it."""

from collections import defaultdict
from dataclasses import replace
from datetime import time

from bot.core import Core
from bot.domain.audience import Filter
from bot.domain.commands import Post
from bot.domain.errors import PlatformError
from bot.domain.outbox import Outgoing, Owed
from bot.domain.places import Place
from bot.domain.transcript import day
from bot.memory.api import Reader
from bot.report.chat import chart
from bot.report.report import channel_reader, make_report
from bot.report.text import as_markdown
from bot.settings.schedules import Schedule

WEEKLY = "report"
POLL_SECONDS = 60
_DUE, _WEEK_BEGINS = Schedule(time(9), weekday=0), Schedule(time(0), weekday=0)
_CHARACTERS = 1800  # A post is one message.


async def owe_due(core: Core) -> None:
    """Only the last week is ever owed. It goes by its date, so that a new time zone does not repeat it."""
    now, by_zone = core.clock(), defaultdict(list)
    for server, stored in (await core.store.settings.of_servers_with("staff-channel", "timezone")).items():
        by_zone[core.config.rules.policy(Place(server), stored).timezone].append(server)
    for zone, servers in by_zone.items():
        monday = day(_DUE.last(now, zone), zone)
        for server in await core.store.outbox.without(servers, WEEKLY, monday):
            await core.store.outbox.add(server, WEEKLY, monday, now)
            core.posts_due.set()


async def build(core: Core, owed: Owed) -> Outgoing | None:
    policy = await core.policy_at(server := Place(owed.server))
    zone, target = policy.timezone, policy.staff_place(owed.server)
    due = _DUE.last(core.clock(), zone)
    if not (target and core.config.allows(target)) or day(due, zone) != owed.subject:
        return None
    if await core.store.ledger.has_entry(owed.server, "set staff-channel", since=due):
        return None
    end, reader = _WEEK_BEGINS.last(due, zone), await _reader(core, target, zone)
    account = core.account(server, await core.store.settings.at(server))
    report = await make_report(core, reader, Filter(since=_WEEK_BEGINS.last(end - 1, zone), until=end), "", account)
    if not report.figures.questions:
        return None
    files = await chart(core, report)
    if not {*reader.reach.pools} <= {*(await _reader(core, target, zone)).reach.pools}:
        raise PlatformError("permissions changed while the report was made")
    return target, Post(as_markdown(report, _CHARACTERS), files=files)


async def _reader(core: Core, target: Place, timezone: str) -> Reader:
    """Raises rather than leave out all other channels, so that the post is tried again."""
    state = await core.store.turns.session_state(target)
    if target.session not in (reader := await channel_reader(core, state)).reach.names:
        raise PlatformError("the staff channel's readers are not known")
    return replace(reader, timezone=timezone)
