"""Decides where recall may look, from the platform's permissions at this moment."""

import asyncio
import logging

from bot.audience import may_feed
from bot.core import Core
from bot.errors import PlatformError
from bot.places import Place
from bot.policy import Policy
from bot.types import Reach

log = logging.getLogger(__name__)
_PATIENCE = 5  # seconds


async def find_reach(core: Core, place: Place, policy: Policy) -> Reach:
    if policy.reach == "session":
        return Reach(place.server, (place.pool,), place.session)
    own = tuple(dict.fromkeys([place.pool, place.channel]))
    return Reach(place.server, own + await _other_channels(core, place) if policy.reach == "server" else own)


async def _other_channels(core: Core, place: Place) -> tuple[str, ...]:
    channels = await core.store.sessions.channels(place.server)
    others = [channel for channel in channels if channel != place.channel and not Place(channel).is_dm]
    if place.platform == "terminal":  # whoever can run `chat` can open any session
        return tuple(others)
    if not others or not (platform := core.platforms.get(place.platform)):
        return ()
    try:
        async with asyncio.timeout(_PATIENCE):
            audiences = await platform.reader.audiences(place, others)
    except (PlatformError, TimeoutError) as error:
        log.warning("Recall keeps to %s, as permissions could not be read: %s", place.channel, error or "timed out")
        return ()
    return tuple(channel for channel in others if may_feed(audiences.get(channel), audiences.get(place.channel)))


def within(reach: Reach, place: Place) -> bool:
    return place.pool in reach.pools and reach.only_session in ("", place.session)
