"""Decides where recall may look, from the platform's permissions at this moment."""

import asyncio
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bot.domain.audience import OPEN, Audience, Reach, may_feed
from bot.domain.errors import PlatformError
from bot.domain.places import Place, without_dms
from bot.domain.ports import PastReader, Platform, SharedChannels
from storage.store import Store

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 5
Platforms = Mapping[str, Platform]


async def find_reach(
    store: Store, platforms: Platforms, place: Place, setting: str, asker: str = "", *, named: bool = False,
    knowledge: Sequence[str] = (), among: Collection[str] | None = None,
) -> Reach:  # fmt: skip
    """`asker` counts only where the past is hidden from some members. Set `named` to fetch this channel's name too.

    `knowledge` is `SessionState.knowledge`, and the reach has those of its pools that may be read here.
    With `among`, no other channels than these and the owners of that knowledge are asked about.
    """
    only_author, here = asker if hides_past(platforms, place) else "", {place.pool, place.channel}
    wide, elsewhere = setting == "server", {Place(pool).owner for pool in knowledge} - here - {place.server}
    channels: Collection[str] = ()
    if (wide or elsewhere) and not only_author:
        channels = await store.sessions.channels(place.server) if among is None else {*among, *elsewhere}
    others = without_dms(place, [one for one in channels if one not in here and (wide or one in elsewhere)])
    audiences = await _audiences(platforms, place, others) if others or named else {}
    target = audiences.get(place.channel)
    feeding = [channel for channel in others if may_feed(audiences.get(channel), target)]
    names = {channel: audiences[channel].name for channel in (place.channel, *feeding) if target}
    readable = set() if only_author else {*here, *feeding}
    usable = await _usable(platforms, place, knowledge, readable)
    if setting == "session":
        return Reach(place.server, (place.pool,), place.session, only_author, names, knowledge=usable)
    pools = tuple(dict.fromkeys([place.pool, place.channel, *(feeding if wide else ())]))
    return Reach(place.server, pools, "", only_author, names, knowledge=usable)


async def find_member_reach(
    store: Store, platforms: Platforms, place: Place, setting: str, member: str, *, knowledge: Sequence[str] = ()
) -> Reach:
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
                pools = tuple(dict.fromkeys([place.pool, place.channel, *names]))
                usable = await _usable(platforms, place, knowledge, {*pools})
                return Reach(place.server, pools, names=names, knowledge=usable)
    return await find_reach(store, platforms, place, setting, member, named=True, knowledge=knowledge)


async def feeds(platforms: Platforms, channel: str, target: Place) -> bool | None:
    """Says whether all who read the target can read the channel. Returns None if its readers are not known."""
    audiences = await _audiences(platforms, target, [channel])
    return may_feed(audiences.get(channel), audiences[target.channel]) if target.channel in audiences else None


async def _usable(platforms: Platforms, place: Place, knowledge: Sequence[str], readable: set[str]) -> tuple[str, ...]:
    """Keeps the knowledge of the `readable` pools, and the server's if only its members read this place."""
    if any(Place(pool).owner == place.server for pool in knowledge) and await _only_members(platforms, place):
        readable = readable | {place.server}
    return tuple(pool for pool in knowledge if Place(pool).owner in readable)


async def _only_members(platforms: Platforms, place: Place) -> bool:
    """A program with no connection to the platform posts nothing there, so only the operator reads its answer."""
    if not (place.kind.shares_channels and (platform := platforms.get(place.platform))):
        return True
    return isinstance(platform.reader, SharedChannels) and await platform.reader.only_members(place)


def hides_past(platforms: Platforms, place: Place) -> bool:
    platform = platforms.get(place.platform)  # `isinstance(HistoryRules)` is slow on 3.11.
    return bool(platform and (ask := getattr(platform.reader, "hides_past", None)) and ask(place))


async def _audiences(platforms: Platforms, place: Place, others: Sequence[str]) -> Mapping[str, Audience]:
    """Leaves out the channels whose readers are not known."""
    if place.kind.local:  # Whoever can run `chat` can open any session.
        return {channel: replace(OPEN, name=channel.rpartition(":")[2]) for channel in (place.channel, *others)}
    if not (platform := platforms.get(place.platform)):
        return {}
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await platform.reader.audiences(place, others)
    except (PlatformError, TimeoutError) as error:
        log.warning("Recall keeps to %s, as permissions could not be read: %s", place.channel, error or "timed out")
        return {}


def within(reach: Reach, place: Place) -> bool:
    return place.pool in reach.knowledge or (place.pool in reach.pools and reach.only_session in ("", place.session))
