"""Works out who can read Slack's channels. Nothing is cached, since a channel or a member can change at any time."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from adapters.slack.api import Api, Identity, Json
from adapters.slack.membership import BOTH, MAX_WAIT, having_members, members_of, or_none
from bot.domain.audience import Audience, may_feed
from bot.domain.errors import PlatformError
from bot.domain.places import Place

# The core's EVERYONE will not do for public channels: guests and outsiders cannot read them.
MEMBER, ORGANISATION, OUTSIDER = "full member", "member of the organisation", "outsider"
SHARED = Audience(roles=frozenset({OUTSIDER}), sealed=True)
_SEALED, _PRIVATE = Audience(sealed=True), Audience()
_PUBLIC, _ORGANISATION_WIDE = Audience(frozenset({MEMBER})), Audience(frozenset({MEMBER, ORGANISATION}))
_MAX_CHANNEL_LOOKUPS, _MAX_USER_LOOKUPS = 5, 10  # Beyond these, one listing is cheaper than a call for each.


async def audiences(
    api: Api, me: Identity, target: Place, here: Json, channels: Collection[str]
) -> dict[str, Audience]:
    """`here` is Slack's record of the target's channel."""
    if is_shared(here):
        return {target.channel: SHARED}
    own = f"{target.server}:"
    wanted = {session.removeprefix(own) for session in channels if session.startswith(own)} - {here["id"]}
    by_role = _audience(here)
    sources = {
        channel["id"]: (kind, _name(channel))
        for channel in await _channels(api, {key for key in wanted if not key.startswith("D")})
        if channel.get("is_member")  # Otherwise the bot gets no deletions from it.
        and may_feed(kind := _audience(channel), by_role)
    }
    public = {key for key, (kind, _) in sources.items() if kind.roles}
    readers = await members_of(api, me, here)
    # If the lookup fails, everybody counts as a guest, which can only narrow recall.
    full = (await or_none(full_members(api, me, readers)) if public else None) or set()
    guests = readers - full
    feeding = await having_members(api, me, here, {key: guests if key in public else readers for key in sources}, full)
    # Each source that is left admits all these readers, and who else is in it makes no difference.
    named = {reader: frozenset[str]() for reader in (guests if by_role.roles else readers)}
    found = {here["id"]: (by_role, _name(here))} | {key: sources[key] for key in feeding}
    return {
        own + key: Audience(kind.roles, members=named, sealed=kind.sealed, name=name)
        for key, (kind, name) in found.items()
    }


def _audience(channel: Json) -> Audience:
    """Tells who can read a channel without being a member of it."""
    if channel.get("is_im") or channel.get("is_mpim") or is_shared(channel):
        return _SEALED
    if channel.get("is_private") is not False:
        return _PRIVATE
    # A channel that spans an organisation's workspaces is open to people whom this one's channels are not.
    return _ORGANISATION_WIDE if channel.get("is_org_shared") else _PUBLIC


def _name(channel: Json) -> str:
    return "" if channel.get("is_mpim") else channel.get("name") or ""


def is_shared(channel: Json) -> bool:
    outside = channel.get("is_ext_shared") or channel.get("is_pending_ext_shared") or channel.get("pending_shared")
    return bool(outside or (channel.get("is_shared") and not channel.get("is_org_shared")))


async def channel_info(api: Api, key: str) -> Json:
    channel: Json = (await api.read("conversations.info", channel=key, max_wait=MAX_WAIT))["channel"]
    return {**channel, "id": key}


async def _channels(api: Api, wanted: set[str]) -> list[Json]:
    if len(wanted) <= _MAX_CHANNEL_LOOKUPS:
        return list(filter(None, await asyncio.gather(*(or_none(channel_info(api, key)) for key in wanted))))
    found: list[Json] = []
    with suppress(PlatformError):
        async for channel in api.pages("conversations.list", "channels", limit=999, types=BOTH, max_wait=MAX_WAIT):
            if channel["id"] in wanted:
                found.append(channel)
                if len(found) == len(wanted):
                    break
    return found


async def full_members(api: Api, me: Identity, people: set[str]) -> set[str]:
    """Returns those of `people` who can open any public channel."""
    if len(people) <= _MAX_USER_LOOKUPS:
        lookups = (or_none(api.read("users.info", user=user_id, max_wait=MAX_WAIT)) for user_id in people)
        users = [answer["user"] for answer in await asyncio.gather(*lookups) if answer]
    else:
        users = [user async for user in api.pages("users.list", "members", max_wait=MAX_WAIT) if user["id"] in people]
    return {user["id"] for user in users if not restricts(me, user)}


def restricts(me: Identity, user: Json) -> bool:
    """Says whether somebody is a guest or an outsider. A deactivated account reads nothing, so it does not count."""
    is_guest = user.get("is_restricted") or user.get("is_ultra_restricted")
    return not user.get("deleted") and bool(is_guest or not me.includes(user))
