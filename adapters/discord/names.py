"""Names the ids in a text. Anybody can type any channel's id, so a name shows only to those who can see it."""

from collections.abc import Callable, Mapping
from functools import cache

import discord

from adapters.discord.audience import VIEW, PermissionHolders
from adapters.discord.markup import Names
from adapters.discord.places import HIDDEN_NAME, channel_or_parent
from bot.domain.audience import OPEN, may_feed

CanSee = Callable[[discord.abc.GuildChannel], bool]


def names_in(guild: discord.Guild | None, users: Mapping[int, str], here: int, can_see: CanSee) -> Names:
    def role_name(role_id: int) -> str | None:
        role = guild.get_role(role_id) if guild else None
        return role.name if role else None

    def channel_name(channel_id: int) -> str | None:
        if not (guild and (channel := guild.get_channel_or_thread(channel_id))):
            return None
        if isinstance(channel, discord.Thread) and channel.is_private():
            return "private-thread"  # Discord shows its name only to its members.
        parent = channel_or_parent(guild, channel_id)
        shown = channel_id == here or (parent and can_see(parent))
        return channel.name if shown and channel.name != HIDDEN_NAME else "private-channel"

    return Names(users.get, role_name, cache(channel_name))


def all_can_see(here: int, channel: discord.abc.GuildChannel) -> bool:
    """Says whether everybody who reads the channel or thread `here` can see `channel`."""
    guild = channel.guild
    if guild.me is None:
        return False
    place, holders = channel_or_parent(guild, here), PermissionHolders(guild)
    # A thread that is not cached might be anywhere, so then the whole server must see the channel.
    readers = holders.of(place, VIEW) if place else OPEN
    return place is channel or may_feed(holders.of(channel, VIEW), readers)


def member_can_see(user: discord.User | discord.Member, channel: discord.abc.GuildChannel) -> bool:
    return isinstance(user, discord.Member) and channel.permissions_for(user).view_channel
