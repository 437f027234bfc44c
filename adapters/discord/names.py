"""Names for the ids in a text. Anybody can type any channel's id, so a name shows only to those who can see it."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import discord

from adapters.discord.audience import Holders
from adapters.discord.markup import Names
from bot.domain.audience import OPEN, may_feed

CanSee = Callable[[discord.abc.GuildChannel], bool]

_VIEW = discord.Permissions.view_channel.flag


def names_in(guild: discord.Guild | None, users: Mapping[int, str], here: int, can_see: CanSee) -> Names:
    def role(role_id: int) -> str | None:
        found = guild.get_role(role_id) if guild else None
        return found.name if found else None

    return Names(users.get, role, cache(partial(_channel_name, guild, here, can_see)))


def all_can_see(here: int, channel: discord.abc.GuildChannel) -> bool:
    """Whether everybody who reads the channel or thread `here` can see `channel`."""
    guild = channel.guild
    if guild.me is None:
        return False
    place, holders = channel_or_parent(guild, here), Holders(guild)
    # A thread that is not cached might be anywhere, so then the whole server must see the channel.
    readers = holders.of(place, _VIEW) if place else OPEN
    return place is channel or may_feed(holders.of(channel, _VIEW), readers)


def member_can_see(user: discord.User | discord.Member, channel: discord.abc.GuildChannel) -> bool:
    return isinstance(user, discord.Member) and channel.permissions_for(user).view_channel


def channel_or_parent(guild: discord.Guild, channel_id: int) -> discord.abc.GuildChannel | None:
    channel = guild.get_channel_or_thread(channel_id)
    return channel.parent if isinstance(channel, discord.Thread) else channel


def _channel_name(guild: discord.Guild | None, here: int, can_see: CanSee, channel_id: int) -> str | None:
    channel = guild.get_channel_or_thread(channel_id) if guild else None
    if guild is None or channel is None:
        return None
    if isinstance(channel, discord.Thread) and channel.is_private():
        return "private-thread"  # Discord tells its name to its members alone
    parent = channel_or_parent(guild, channel_id)
    shown = channel_id == here or (parent and can_see(parent))
    return channel.name if shown and channel.name != "___hidden___" else "private-channel"
