"""Who can read Slack's channels. Nothing is cached: a channel can turn private, or a member a guest, at any time."""

import asyncio
import logging
from collections.abc import Awaitable, Collection
from contextlib import suppress
from typing import TypeVar

from adapters.slack.api import Api, Identity, Json
from adapters.slack.places import channel_id, place_at
from bot.domain.audience import Audience
from bot.domain.errors import PlatformError
from bot.domain.places import Place

log = logging.getLogger(__name__)
T = TypeVar("T")

# The core's EVERYONE will not do for public channels: guests and outsiders cannot read them.
MEMBER, ORGANISATION, OUTSIDER = "full member", "member of the organisation", "outsider"
SHARED = Audience(roles=frozenset({OUTSIDER}), sealed=True)
_MAX_CHANNEL_LOOKUPS, _MAX_USER_LOOKUPS = 5, 10  # beyond these, one listing is cheaper than a call for each
_MAX_WAIT = 1.0  # seconds for a rate limit to pass; short, since a reply waits for these calls


async def audiences(api: Api, target: Place, channels: Collection[str]) -> dict[str, Audience]:
    try:
        return await _audiences(api, await api.identify(), target, channels)
    except PlatformError as error:
        log.warning("Recall in %s stays within its channel: %s", target.channel, error)
        return {}


async def _audiences(api: Api, me: Identity, target: Place, channels: Collection[str]) -> dict[str, Audience]:
    here = await _channel(api, channel_id(target.channel))
    if is_shared(here):
        return {target.channel: SHARED}
    wanted = {channel_id(session) for session in channels if Place(session).server == target.server} - {here["id"]}
    sources = [
        channel
        for channel in await _channels(api, {key for key in wanted if not key.startswith("D")})
        if channel.get("is_member")  # otherwise the bot gets no deletions from it
        and not _is_sealed(channel)
        and (_is_public(channel) or not _is_public(here))
    ]
    readers = await members_of(api, me, here)
    # If the lookup fails, everybody counts as a guest, which can only narrow recall.
    full = await _or_none(full_members(api, me, readers)) if any(map(_is_public, sources)) else None
    full = full or set()
    found = {here["id"]: _audience(here, readers, full)}

    async def add(source: Json) -> None:
        if _is_public(source) and readers <= full:  # who else is in it makes no difference
            found[source["id"]] = _audience(source, set(), full)
        elif (members := await _or_none(members_of(api, me, source))) is not None:
            found[source["id"]] = _audience(source, members, full)

    await asyncio.gather(*map(add, sources))
    return {place_at(me.team, key).session: audience for key, audience in found.items()}


def _audience(channel: Json, members: set[str], full: set[str]) -> Audience:
    roles = {member: frozenset({MEMBER} if member in full else ()) for member in members}
    name = "" if channel.get("is_mpim") else channel.get("name") or ""
    if not _is_public(channel):
        return Audience(members=roles, sealed=_is_sealed(channel), name=name)
    # A channel that spans an organisation's workspaces is open to people whom this one's channels are not.
    return Audience(
        frozenset({MEMBER, ORGANISATION} if channel.get("is_org_shared") else {MEMBER}), members=roles, name=name
    )


def is_shared(channel: Json) -> bool:
    outside = any(channel.get(key) for key in ("is_ext_shared", "is_pending_ext_shared", "pending_shared"))
    return outside or bool(channel.get("is_shared") and not channel.get("is_org_shared"))


def _is_sealed(channel: Json) -> bool:
    return bool(channel.get("is_im") or channel.get("is_mpim")) or is_shared(channel)


def _is_public(channel: Json) -> bool:
    return channel.get("is_private") is False and not _is_sealed(channel)


async def _channel(api: Api, key: str) -> Json:
    channel: Json = (await api.read("conversations.info", channel=key, max_wait=_MAX_WAIT))["channel"]
    return {**channel, "id": key}


async def _channels(api: Api, wanted: set[str]) -> list[Json]:
    if len(wanted) <= _MAX_CHANNEL_LOOKUPS:
        return list(filter(None, await asyncio.gather(*(_or_none(_channel(api, key)) for key in wanted))))
    found: list[Json] = []
    types = "public_channel,private_channel"
    with suppress(PlatformError):
        async for channel in api.pages("conversations.list", "channels", limit=999, types=types, max_wait=_MAX_WAIT):
            if channel["id"] in wanted:
                found.append(channel)
                if len(found) == len(wanted):
                    break
    return found


async def members_of(api: Api, me: Identity, channel: Json) -> set[str]:
    if channel.get("is_im"):
        return {channel["user"]}
    listing = api.pages("conversations.members", "members", channel=channel["id"], max_wait=_MAX_WAIT)
    return {member async for member in listing} - {me.user}


async def full_members(api: Api, me: Identity, people: set[str]) -> set[str]:
    """Those of `people` who can open any public channel."""
    if len(people) <= _MAX_USER_LOOKUPS:
        lookups = (_or_none(api.read("users.info", user=user_id, max_wait=_MAX_WAIT)) for user_id in people)
        users = [answer["user"] for answer in await asyncio.gather(*lookups) if answer]
    else:
        users = [user async for user in api.pages("users.list", "members", max_wait=_MAX_WAIT) if user["id"] in people]
    return {user["id"] for user in users if not restricts(me, user)}


def restricts(me: Identity, user: Json) -> bool:
    """Whether somebody is a guest or an outsider. A deactivated account reads nothing, so it restricts nothing."""
    is_guest = user.get("is_restricted") or user.get("is_ultra_restricted")
    return not user.get("deleted") and bool(is_guest or not me.includes(user))


async def _or_none(lookup: Awaitable[T]) -> T | None:
    try:
        return await lookup
    except PlatformError as error:
        log.debug("An audience is unknown: %s", error)
        return None
