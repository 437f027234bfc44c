"""Works out what was missed while the bot was not connected."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import replace

from bot.concurrency.locks import KeyedLock
from bot.core import Core
from bot.domain import limits
from bot.domain.backfills import Backfill
from bot.domain.places import Place
from bot.domain.ports import PastReader, Workspace

MARK_SECONDS = 60
HOLD_SECONDS = 5  # For so long after connecting, new events wait for the commands that were missed.
_LONGEST_WAIT, _POLL = 4, 0.05  # seconds
_MARKS_BEHIND = 2  # A dead connection passes for a live one until its pings go unanswered.


class Gaps:
    """Keeps the time until which each server was heard, so that the next connection knows where its gap begins."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._servers: dict[str, set[str]] = defaultdict(set)  # by platform
        self._connected_at: dict[str, deque[float]] = defaultdict(deque)
        self._waited: dict[str, set[str]] = {}  # For each server with a gap, these sessions have waited for it.
        self._held_until: dict[str, float] = {}  # by server
        self._beginning, self._holding = asyncio.Lock(), KeyedLock()

    async def connected(self, platform: str, servers: Collection[str]) -> None:
        if isinstance(self._core.platforms[platform].reader, PastReader):
            async with self._beginning:
                await self._begin(platform, servers)

    async def _begin(self, platform: str, servers: Collection[str]) -> None:
        core, now = self._core, self._core.clock()
        known = await core.store.sessions.active_since(platform, 0)
        active = await core.store.sessions.active_since(platform, now - limits.ACTIVE_DAYS * 86_400)
        dms = {place.server for place in known if place.is_own_server and core.platforms[platform].serves(place.server)}
        quiet = dms - {place.server for place in active}
        begun = await core.store.backfills.begin_gaps(sorted({*servers, *dms}), now, quiet)
        self._waited |= {server: set() for server in begun}
        self._held_until |= dict.fromkeys(begun, time.monotonic() + HOLD_SECONDS)
        self._servers[platform] = {*servers, *dms}
        core.work_due.set()

    async def hold(self, place: Place) -> None:
        """Waits briefly for the commands that were missed anywhere in the server, such as an opt-out."""
        core, server = self._core, place.server
        async with self._beginning:
            if server not in self._held_until:
                return
        if time.monotonic() < self._held_until.get(server, 0):
            await core.store.backfills.hurry_gap(place, core.clock())
        async with self._holding.hold(server):  # Those that wait go on in the order in which they came.
            while time.monotonic() < self._held_until.get(server, 0):
                if not await core.store.backfills.has_unread_commands(server, core.clock()):
                    break
                await asyncio.sleep(_POLL)
            self._held_until.pop(server, None)

    async def wait_for(self, place: Place) -> bool:
        """Holds a session's first turn briefly, so that what was missed comes first. Returns whether it did."""
        await self.hold(place)
        async with self._beginning:
            waited = self._waited.get(place.server)
        if waited is None or place.session in waited:
            return False
        waited.add(place.session)
        for _ in range(int(_LONGEST_WAIT / _POLL)):
            if not await self._core.store.backfills.hurry_gap(place, self._core.clock()):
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
    """Lists every channel and DM that the bot is in, and those recent threads that only a search would find."""
    active = await core.store.sessions.active_in(gap.server, gap.started - limits.ACTIVE_DAYS * 86_400)
    own = Place(gap.server)
    channels = [] if own.is_own_server else await reader.channels(gap.server)
    closed = {channel.place for channel in channels if channel.problem or channel.must_join}
    closed |= set(map(Place, await core.store.lost_access.of_server(gap.server)))  # The bot had no access there.
    newest = dict.fromkeys([own] if own.is_own_server else [channel.place for channel in channels], 0.0)
    dms = await reader.dms(gap.server) if isinstance(reader, Workspace) else {}
    newest |= {dm: opened for dm, opened in dms.items() if opened >= gap.since}
    for place, last in active.items():
        home = Place(place.channel)
        newest[home] = max(newest.get(home, 0), last)
        if place.parent and not reader.names_thread(place, gap.since):
            newest[place] = last
    passes = [gap.of(place, last) for place, last in newest.items()]
    passes += [replace(gap.of(dm, gap.started), purpose="search") for dm in dms if dm not in newest]
    found, chosen = [], await core.store.settings.values(gap.server, "listen")
    for one in passes:
        if closed.isdisjoint([Place(one.place.channel), Place(one.place.pool)]):
            stored = tuple(("listen", chosen[scope]) for scope in ("", one.place.channel) if scope in chosen)
            policy = core.config.rules.policy(one.place, stored)
            found.append(replace(one, everything=policy.listen == "all"))
    return found
