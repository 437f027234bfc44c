"""Decides where recall may look, from the platform's permissions at this moment."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from bot.core import Core
from bot.domain.audience import Reach, may_feed
from bot.domain.errors import PlatformError
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.ports import HistoryRules
from bot.settings.policy import Policy

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 5  # seconds


async def find_reach(core: Core, place: Place, policy: Policy, asker: str = "") -> Reach:
    """`asker` counts only where the place's past is hidden from some who can see it."""
    own = tuple(dict.fromkeys([place.pool, place.channel]))
    only_author = asker if hides_past(core, place) else ""
    if policy.reach == "session":
        return Reach(place.server, (place.pool,), place.session, only_author)
    others = await _other_channels(core, place) if policy.reach == "server" and not only_author else ()
    return Reach(place.server, own + others, only_author=only_author)


def hides_past(core: Core, place: Place) -> bool:
    platform = core.platforms.get(place.platform)
    return platform is not None and isinstance(platform.reader, HistoryRules) and platform.reader.hides_past(place)


async def _other_channels(core: Core, place: Place) -> tuple[str, ...]:
    channels = await core.store.sessions.channels(place.server)
    others = [channel for channel in channels if channel != place.channel and not Place(channel).is_dm]
    if place.platform == "terminal":  # whoever can run `chat` can open any session
        return tuple(others)
    if not others or not (platform := core.platforms.get(place.platform)):
        return ()
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            audiences = await platform.reader.audiences(place, others)
    except (PlatformError, TimeoutError) as error:
        log.warning("Recall keeps to %s, as permissions could not be read: %s", place.channel, error or "timed out")
        return ()
    return tuple(channel for channel in others if may_feed(audiences.get(channel), audiences.get(place.channel)))


def without(reach: Reach, pools: frozenset[str]) -> Reach:
    return replace(reach, pools=tuple(pool for pool in reach.pools if pool not in pools))


def within(reach: Reach, place: Place) -> bool:
    return place.pool in reach.pools and reach.only_session in ("", place.session)


async def own_exchanges(core: Core, reach: Reach, messages: Sequence[Message]) -> list[Message]:
    """All of them, unless the reach is one member's own."""
    if not (reach.only_author and messages):
        return list(messages)
    own = await core.store.history.own([message.id for message in messages], reach.only_author)
    return [message for message in messages if message.id in own]
