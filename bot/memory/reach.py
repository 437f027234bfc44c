"""Decides where recall may look, from the platform's permissions at this moment."""

import asyncio
import logging
from collections.abc import Mapping

from bot.domain.audience import Reach, may_feed
from bot.domain.errors import PlatformError
from bot.domain.places import Place
from bot.domain.ports import HistoryRules, Platform
from storage.store import Store

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 5
Platforms = Mapping[str, Platform]


async def find_reach(store: Store, platforms: Platforms, place: Place, setting: str, asker: str = "") -> Reach:
    """`asker` counts only where the place's past is hidden from some who can see it."""
    own = tuple(dict.fromkeys([place.pool, place.channel]))
    only_author = asker if hides_past(platforms, place) else ""
    if setting == "session":
        return Reach(place.server, (place.pool,), place.session, only_author)
    others = await _other_channels(store, platforms, place) if setting == "server" and not only_author else ()
    return Reach(place.server, own + others, only_author=only_author)


def hides_past(platforms: Platforms, place: Place) -> bool:
    platform = platforms.get(place.platform)
    return platform is not None and isinstance(platform.reader, HistoryRules) and platform.reader.hides_past(place)


async def _other_channels(store: Store, platforms: Platforms, place: Place) -> tuple[str, ...]:
    channels = await store.sessions.channels(place.server)
    others = [channel for channel in channels if channel != place.channel and not Place(channel).is_dm]
    if place.kind.local:  # whoever can run `chat` can open any session
        return tuple(others)
    if not others or not (platform := platforms.get(place.platform)):
        return ()
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            audiences = await platform.reader.audiences(place, others)
    except (PlatformError, TimeoutError) as error:
        log.warning("Recall keeps to %s, as permissions could not be read: %s", place.channel, error or "timed out")
        return ()
    return tuple(channel for channel in others if may_feed(audiences.get(channel), audiences.get(place.channel)))


def within(reach: Reach, place: Place) -> bool:
    return place.pool in reach.pools and reach.only_session in ("", place.session)
