"""Decides where recall may look, from the platform's permissions at this moment."""

import asyncio
import logging
from collections.abc import Mapping, Sequence

from bot.domain.audience import Reach, may_feed
from bot.domain.errors import PlatformError
from bot.domain.places import Place
from bot.domain.ports import HistoryRules, PastReader, Platform
from storage.store import Store

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 5
Platforms = Mapping[str, Platform]


async def find_reach(
    store: Store, platforms: Platforms, place: Place, setting: str, asker: str = "", *, named: bool = False
) -> Reach:
    """`asker` counts only where the past is hidden from some members. Set `named` to fetch this channel's name too."""
    only_author = asker if hides_past(platforms, place) else ""
    channels = await store.sessions.channels(place.server) if setting == "server" and not only_author else []
    others = [channel for channel in channels if channel != place.channel and not Place(channel).is_dm]
    names = await _feeding(platforms, place, others) if others or named else {}
    if setting == "session":
        return Reach(place.server, (place.pool,), place.session, only_author, names)
    return Reach(place.server, tuple(dict.fromkeys([place.pool, place.channel, *names])), "", only_author, names)


async def find_member_reach(store: Store, platforms: Platforms, place: Place, setting: str, member: str) -> Reach:
    """Finds the reach of an answer that only this member sees."""
    reader = platform.reader if (platform := platforms.get(place.platform)) else None
    if setting == "server" and isinstance(reader, PastReader) and not place.is_own_server:
        try:
            async with asyncio.timeout(2 * _TIMEOUT_SECONDS):
                channels, readable = await reader.channels(place.server), await reader.readable_by(place.server, member)
        except (PlatformError, TimeoutError) as error:
            log.warning("A member's channels in %s could not be read: %s", place.server, str(error) or "timed out")
        else:
            # The bot hears of no deletes in a channel that it cannot read.
            feeding = {one.place.session for one in channels if not (one.sealed or one.problem or one.must_join)}
            wanted = (feeding & readable) | {place.channel}
            names = {one.place.session: one.name for one in channels if one.place.session in wanted}
            if place.channel in readable or not hides_past(platforms, place):
                return Reach(place.server, tuple(dict.fromkeys([place.pool, place.channel, *names])), names=names)
    return await find_reach(store, platforms, place, setting, member, named=True)


def hides_past(platforms: Platforms, place: Place) -> bool:
    platform = platforms.get(place.platform)
    return platform is not None and isinstance(platform.reader, HistoryRules) and platform.reader.hides_past(place)


async def _feeding(platforms: Platforms, place: Place, others: Sequence[str]) -> dict[str, str]:
    """Returns the names of this channel, and of those `others` that may feed it."""
    if place.kind.local:  # Whoever can run `chat` can open any session.
        return {channel: channel.rpartition(":")[2] for channel in (place.channel, *others)}
    if not (platform := platforms.get(place.platform)):
        return {}
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            audiences = await platform.reader.audiences(place, others)
    except (PlatformError, TimeoutError) as error:
        log.warning("Recall keeps to %s, as permissions could not be read: %s", place.channel, error or "timed out")
        return {}
    here = audiences.get(place.channel)
    feeding = [channel for channel in others if may_feed(audiences.get(channel), here)]
    return {channel: audiences[channel].name for channel in (place.channel, *feeding) if here}


def within(reach: Reach, place: Place) -> bool:
    return place.pool in reach.pools and reach.only_session in ("", place.session)
