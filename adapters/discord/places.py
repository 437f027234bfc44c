"""Converts between Discord's channels and the core's places."""

import discord

from adapters.discord.api import Api
from bot.domain.places import Place

_CACHED_PLACES = 10_000


def server_id(guild_id: int | str) -> str:
    return f"discord:{guild_id}"


def session_id(guild_id: int | str | None, channel_id: int | str) -> str:
    return f"discord:{guild_id or 'dm'}:{channel_id}"


def guild_of(session: str) -> int | None:
    """Takes a server's id too."""
    guild = session.split(":")[1]
    return None if guild == "dm" else int(guild)


def channel_of(session: str) -> int:
    return int(session.split(":")[2])


def place_of(channel: discord.abc.GuildChannel | discord.abc.PrivateChannel | discord.Thread) -> Place:
    if isinstance(channel, discord.Thread):
        parent = session_id(channel.guild.id, channel.parent_id)
        return Place(session_id(channel.guild.id, channel.id), parent, channel.is_private())
    return Place(session_id(channel.guild.id if isinstance(channel, discord.abc.GuildChannel) else None, channel.id))


def messageable(client: discord.Client, session: str) -> discord.PartialMessageable:
    return client.get_partial_messageable(channel_of(session), guild_id=guild_of(session))


def channel_or_parent(guild: discord.Guild | None, channel_id: int) -> discord.abc.GuildChannel | None:
    channel = guild.get_channel_or_thread(channel_id) if guild else None
    return channel.parent if isinstance(channel, discord.Thread) else channel


def own_permissions(api: Api, place: Place) -> discord.Permissions | None:
    """What the bot may do in a guild's channel, or in the channel of a thread. None if that is not known."""
    guild = api.live_guild(guild_of(place.session))
    channel = channel_or_parent(guild, channel_of(place.channel))
    return channel.permissions_for(guild.me) if guild and guild.me and channel else None


class Places:
    """Events name only a channel's id, and discord.py forgets a thread once it is archived."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._fetched: dict[int, Place] = {}  # a thread never changes its parent or its privacy

    def known(self, guild_id: int | None, channel_id: int) -> Place | None:
        if guild_id is None:
            return Place(session_id(None, channel_id))
        guild = self._api.guild(guild_id)
        channel = guild.get_channel_or_thread(channel_id) if guild else None
        return place_of(channel) if channel else self._fetched.get(channel_id)

    async def find(self, guild_id: int | None, channel_id: int) -> Place:
        return self.known(guild_id, channel_id) or await self.fetch(channel_id)

    async def fetch(self, channel_id: int) -> Place:
        async with self._api.calling() as client:
            place = self._fetched[channel_id] = place_of(await client.fetch_channel(channel_id))
        if len(self._fetched) > _CACHED_PLACES:
            del self._fetched[next(iter(self._fetched))]
        return place
