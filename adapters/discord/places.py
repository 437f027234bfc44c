"""Converts between Discord's channels and the core's places."""

import time
from datetime import timedelta
from typing import Any, NamedTuple

import discord
from cachetools import FIFOCache

from adapters.discord.api import Api
from bot.domain.errors import PlatformError
from bot.domain.messages import Naming
from bot.domain.places import Place

HIDDEN_NAME = "___hidden___"  # Discord gives this name to a channel that the bot cannot view.
_CACHED_PLACES = 20_000
_SAME_MOMENT = timedelta(seconds=1)


def server_id(guild_id: int | str) -> str:
    return f"discord:{guild_id}"


def session_id(guild_id: int | str | None, channel_id: int | str) -> str:
    return f"discord:{guild_id or 'dm'}:{channel_id}"


def guild_of(session: str) -> int | None:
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


class ChannelInfo(NamedTuple):
    place: Place
    title: str = ""  # Only a thread has one.
    opener_id: int | None = None  # This is set only for a thread that is no forum post and has no root.
    naming: Naming | None = None  # A thread's owner named it when they made it.


def info_of(channel: discord.abc.GuildChannel | discord.abc.PrivateChannel | discord.Thread) -> ChannelInfo:
    if not isinstance(channel, discord.Thread):
        return ChannelInfo(place_of(channel))
    made, dated = channel.created_at, discord.utils.snowflake_time(channel.id)
    naming = Naming(str(channel.owner_id), (made or dated).timestamp())
    if isinstance(channel.parent, discord.ForumChannel):
        return ChannelInfo(place_of(channel), channel.name, None, naming)
    # A thread with a root has the root's id, which is older than the thread. Threads before 2022 have no date.
    rootless = channel.is_private() or (made and made - dated < _SAME_MOMENT)
    return ChannelInfo(place_of(channel), channel.name, channel.owner_id if rootless else None, naming)


def thread_from(guild: discord.Guild, data: Any) -> discord.Thread:
    return discord.Thread(guild=guild, state=guild._state, data=data)


class Places:
    """Events name only a channel's id, and discord.py forgets a thread once it is archived."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._fetched = FIFOCache[int, ChannelInfo](_CACHED_PLACES)  # Only a title in it can go stale.
        self._renamed = FIFOCache[int, tuple[str, Naming]](_CACHED_PLACES)

    def record_rename(self, thread_id: int, name: str, author_id: str) -> None:
        self._renamed[thread_id] = name, Naming(author_id, time.time())

    def rename_to(self, thread_id: int, name: str) -> Naming | None:
        """Returns who gave a thread this name, if this process heard of that."""
        newest, naming = self._renamed.get(thread_id, ("", None))
        return naming if newest == name else None

    def known(self, guild_id: int | None, channel_id: int) -> Place | None:
        if guild_id is None:
            return Place(session_id(None, channel_id))
        info = self.info(guild_id, channel_id)
        return info.place if info else None

    def info(self, guild_id: int | None, channel_id: int) -> ChannelInfo | None:
        guild = self._api.guild(guild_id)
        channel = guild.get_channel_or_thread(channel_id) if guild else None
        return info_of(channel) if channel else self._fetched.get(channel_id)

    async def find(self, guild_id: int | None, channel_id: int) -> Place:
        return self.known(guild_id, channel_id) or await self.fetch(channel_id)

    async def find_or_bare(self, guild_id: int | None, channel_id: int) -> Place:
        """If Discord cannot be asked, a thread's place lacks its parent. The event must be reported all the same."""
        try:
            return await self.find(guild_id, channel_id)
        except PlatformError:
            return Place(session_id(guild_id, channel_id))

    async def fetch(self, channel_id: int) -> Place:
        async with self._api.calling() as client:
            self.remember(channel := await client.fetch_channel(channel_id))
        return place_of(channel)

    def remember(self, channel: discord.abc.GuildChannel | discord.abc.PrivateChannel | discord.Thread) -> None:
        self._fetched[channel.id] = info_of(channel)

    def forget(self, channel_id: int) -> None:
        self._fetched.pop(channel_id, None)
