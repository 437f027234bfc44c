"""Works out what was missed while the bot was not connected."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import replace

from bot.core import Core
from bot.domain import limits
from bot.domain.backfills import Backfill
from bot.domain.places import Place
from bot.domain.ports import PastReader

MARK_SECONDS = 60
_LONGEST_WAIT, _POLL = 4, 0.1  # seconds
_MARKS_BEHIND = 2  # a dead connection passes for a live one until its pings go unanswered


class Gaps:
    """Keeps the time until which each server was heard, so that the next connection knows where its gap begins."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._servers: dict[str, set[str]] = defaultdict(set)  # by platform
        self._connected_at: dict[str, deque[float]] = defaultdict(deque)
        self._waited: dict[str, set[str]] = {}  # by server with a gap: the sessions whose turns have waited for it
        self._beginning = asyncio.Lock()

    async def connected(self, platform: str, servers: Collection[str]) -> None:
        if isinstance(self._core.platforms[platform].reader, PastReader):
            async with self._beginning:
                await self._begin(platform, servers)

    async def _begin(self, platform: str, servers: Collection[str]) -> None:
        core = self._core
        active = await core.store.sessions.active_since(platform, core.clock() - limits.ACTIVE_DAYS * 86_400)
        dms = {
            place.server for place in active if place.is_own_server and core.platforms[platform].serves(place.server)
        }
        begun = await core.store.backfills.begin_gaps(sorted({*servers, *dms}), core.clock())
        self._waited |= {server: set() for server in begun}
        self._servers[platform] = {*servers, *dms}
        core.work_due.set()

    async def wait_for(self, place: Place) -> bool:
        """Holds a session's first turn briefly, so that what was missed there comes before it. Whether it did."""
        async with self._beginning:
            waited = self._waited.get(place.server)
        if waited is None or place.session in waited:
            return False
        waited.add(place.session)
        for _ in range(int(_LONGEST_WAIT / _POLL)):
            if not await self._core.store.backfills.hurry_gap(place):
                break
            await asyncio.sleep(_POLL)
        if not await self._core.store.backfills.has_gap(place.server):
            self._waited.pop(place.server, None)
        return True

    async def joined(self, server: str) -> None:
        """What was said before the bot was let in is no gap."""
        await self._core.store.servers.mark_heard([server], self._core.clock())
        self._servers[Place(server).platform].add(server)

    async def mark(self) -> None:
        for name, platform in self._core.platforms.items():
            times = self._connected_at[name]
            times.append(self._core.clock())
            if not platform.connected:
                times.clear()
            elif len(times) > _MARKS_BEHIND:
                await self._core.store.servers.mark_heard(sorted(self._servers[name]), times.popleft())


async def places_of_gap(core: Core, reader: PastReader, gap: Backfill) -> list[Backfill]:
    """Every channel that the bot is in, and those DMs and threads of late that reading a channel would not find."""
    long_ago = gap.started - limits.ACTIVE_DAYS * 86_400
    active = await core.store.sessions.active_in(gap.server, long_ago)
    channels = [] if Place(gap.server).is_dm else await reader.channels(gap.server)
    closed = {channel.place for channel in channels if channel.problem or channel.must_join}
    closed |= set(map(Place, await core.store.absences.of_server(gap.server)))  # what it missed there is no gap
    newest = dict.fromkeys((channel.place for channel in channels), 0.0)
    for place, time in active.items():
        home = Place(place.channel)
        newest[home] = max(newest.get(home, 0), time)
        if place.parent and not reader.names_thread(place, gap.since):
            newest[place] = time
    threaded, found = {place.parent for place in active}, []
    for place, time in newest.items():
        if closed.isdisjoint([Place(place.channel), Place(place.pool)]):
            everything = core.policy(place, await core.store.policies.settings(place)).listen == "all"
            since = gap.since if everything else max(gap.since, long_ago)
            archived = everything or place.session in threaded
            found.append(replace(gap.of(place, time), since=since, everything=everything, archived=archived))
    return found
