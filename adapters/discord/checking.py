"""Tells whether stored messages still stand, from one page of a channel's history."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import discord

from adapters.discord.api import UNKNOWN_CHANNEL, Api, RefusedError
from adapters.discord.channel_list import read_problem
from adapters.discord.messages import MessageParser
from adapters.discord.places import Places, channel_of, channel_or_parent, guild_of, messageable
from adapters.discord.titles import opened_thread, unknown_thread
from bot.domain.errors import CannotReadError, NoAccessError, PlatformError, RateLimitError
from bot.domain.links import SNOWFLAKE
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Checked

PAGE = 100  # Discord gives no more messages at a time.
_URGENT_FORWARDS = 10  # While a reply waits, no more forwards of a page are looked up.


async def check(api: Api, places: Places, place: Place, ids: Sequence[str], *, urgent: bool) -> Checked | None:
    parent = None
    if guild_id := guild_of(place.session):
        parent = channel_or_parent(api.require_guild(guild_id), channel_of(place.channel))
        # Without the permission Discord lists no messages, which must not be mistaken for their deletion.
        if parent and (problem := read_problem(parent)):
            raise problem
    asked = {int(one) for one in ids if SNOWFLAKE.fullmatch(one)}
    # A thread has the id of its root, which is in the parent channel unless that is a forum.
    outside = {channel_of(place.session)} if place.parent and not isinstance(parent, discord.ForumChannel) else set()
    session, asked = (place.channel, asked) if asked and asked <= outside else (place.session, asked - outside)
    try:
        found = await _page(api, session, max(asked) + 1 if asked else None, urgent)
    except RefusedError as refusal:
        if refusal.code == UNKNOWN_CHANNEL:
            return None
        raise (NoAccessError if place.private else CannotReadError)(str(refusal)) from None
    if guild_id and not (found or parent):
        raise PlatformError("the bot's permissions in the channel are not known")
    oldest = int(found[-1]["id"]) if found else 0  # Only an empty page proves that nothing is older.
    present = [data for data in found if int(data["id"]) in asked]
    gone = {number for number in asked if number >= oldest} - {int(data["id"]) for data in present}
    unknown = [one for one in ids if not SNOWFLAKE.fullmatch(one)]
    changed, blank = await _changed(api, places, session, present, urgent)
    return Checked([*unknown, *(data["id"] for data in present)], list(map(str, gone)), changed, blank)


async def _page(api: Api, session: str, before: int | None, urgent: bool) -> list[Any]:
    if not urgent:
        await api.pace.wait(channel_of(session))
    elif not api.pace.take(channel_of(session)):
        raise RateLimitError("Discord allows no more reads of this channel at the moment")
    async with api.calling() as client:
        return await client.http.logs_from(channel_of(session), PAGE, before=before)


async def _changed(
    api: Api, places: Places, session: str, present: list[Any], urgent: bool
) -> tuple[list[Said], list[str]]:
    """Also returns the blank ones. Forwards are read for their authors, at a request each."""
    async with api.calling() as client:
        parser, channel = MessageParser(api, client, places, paced=not urgent), messageable(client, session)
        messages = [discord.Message(state=channel._state, channel=channel, data=data) for data in present]
    others = [message for message in messages if not parser.is_own(message)]
    for thread_id in filter(None, {unknown_thread(message, places) for message in others}):
        with suppress(RefusedError):  # Any other failure must not pass for the lack of a title.
            await places.fetch(thread_id)
    forwards = [message for message in others if message.message_snapshots][: _URGENT_FORWARDS if urgent else None]
    changed = [one for one in others if one.edited_at or opened_thread(one, places) or one in forwards]
    read = await asyncio.gather(*map(parser.read, changed))
    return list(map(parser.marked, read, changed)), [str(one.id) for one in others if parser.is_withheld(one)]
