"""Makes the requests for a channel's history, and explains why Discord refuses them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import discord

from adapters.discord.api import UNKNOWN_CHANNEL, Api, RefusedError
from adapters.discord.places import HIDDEN_NAME, channel_of, channel_or_parent, guild_of, messageable
from bot.domain.errors import CannotReadError, NoAccessError
from bot.domain.places import Place

PAGE = 100  # Discord gives no more messages or threads at a time.
_VIEW = "View Channel"


async def page(
    api: Api, session: str, before: int | None, wanted: Callable[[int, Any], bool]
) -> tuple[list[int], list[discord.Message]]:
    """Returns all the ids on one page and the messages that are `wanted` by their id and data, both newest first."""
    async with api.calling() as client:
        channel = messageable(client, session)
        found = {int(data["id"]): data for data in await client.http.logs_from(channel.id, PAGE, before=before)}
    chosen = (data for number, data in found.items() if wanted(number, data))
    return list(found), [discord.Message(state=channel._state, channel=channel, data=data) for data in chosen]


async def opening(client: discord.Client, session: str, thread_id: int, first: int = 0) -> list[discord.Message]:
    """Fetches the message that has a thread's id, or the `first` few messages of a thread that has no such message."""
    channel = messageable(client, session)
    if first:
        return [message async for message in channel.history(limit=first, after=discord.Object(thread_id - 1))]
    with suppress(discord.NotFound):
        return [await channel.fetch_message(thread_id)]
    return []


@contextmanager
def unless_deleted(place: Place) -> Iterator[None]:
    """Ends the block quietly if the place has been deleted, and turns any other refusal into a CannotReadError."""
    try:
        yield
    except RefusedError as refusal:
        if refusal.code == UNKNOWN_CHANNEL:
            return
        if place.private:
            raise NoAccessError("the bot is not in this private thread; mention it there to add it") from None
        raise CannotReadError(f"{refusal}; check the bot's permissions in the channel") from None


def readable_channel(api: Api, place: Place) -> discord.abc.GuildChannel | None:
    """Returns the channel that a place is in, or None for a DM or an unknown one. Raises if the bot cannot read it.

    Without the permission Discord lists no messages, which must not be mistaken for their deletion.
    """
    guild_id = guild_of(place.session)
    channel = channel_or_parent(api.require_guild(guild_id), channel_of(place.channel)) if guild_id else None
    if channel and (problem := read_problem(channel)):
        raise problem
    return channel


def read_problem(channel: discord.abc.GuildChannel) -> CannotReadError | None:
    missing = _VIEW if channel.name == HIDDEN_NAME else missing_permission(channel, channel.guild.me)
    if not missing:
        return None
    error = NoAccessError if missing == _VIEW else CannotReadError
    return error(f"the bot lacks the {missing} permission; grant it under Edit Channel > Permissions")


def missing_permission(channel: discord.abc.GuildChannel, member: discord.Member) -> str:
    permissions = channel.permissions_for(member)
    if not permissions.view_channel:
        return _VIEW
    if not permissions.read_message_history:
        return "Read Message History"
    return "Connect" if isinstance(channel, discord.channel.VocalGuildChannel) and not permissions.connect else ""
