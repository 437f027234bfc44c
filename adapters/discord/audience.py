"""Works out who can read a guild's channels, from their present roles and overwrites."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from operator import attrgetter

import discord

from adapters.discord.places import channel_of, server_id
from bot.domain.audience import EVERYONE, OPEN, Audience, may_feed
from bot.domain.places import Place

VIEW = discord.Permissions.view_channel.flag
_HISTORY = discord.Permissions.read_message_history.flag
_CONNECT = discord.Permissions.connect.flag
_OVERWRITE = attrgetter("id", "type", "allow", "deny")


def audiences(guild: discord.Guild, target: Place, sessions: Collection[str]) -> dict[str, Audience]:
    """Seeing a channel is enough to read an answer there, but reading a source takes its history too.

    One audience cannot express two permissions, so a source whose history some reader of `target` lacks is sealed.
    """
    here = guild.get_channel(channel_of(target.channel))
    if here is None or (me := guild.me) is None:
        return {}
    holders = PermissionHolders(guild)
    readers = holders.of(here, VIEW)

    def audience(channel: discord.abc.GuildChannel, is_voice: bool) -> Audience | None:
        viewers = holders.of(channel, VIEW)
        if channel is not here and not may_feed(viewers, readers):
            return None
        if not channel.permissions_for(me).view_channel:  # Then the bot gets no deletions from it.
            return None
        readable = (channel is here and not target.private) or all(
            may_feed(holders.of(channel, permission), readers)
            for permission in ([_HISTORY, _CONNECT] if is_voice else [_HISTORY])
        )
        return replace(viewers, sealed=not readable)

    found = {}
    alike: dict[object, Audience | None] = {}  # Most channels have the overwrites of their category, or none.
    for session, channel in _channels(guild, {target.channel, *sessions}):
        is_voice = isinstance(channel, discord.channel.VocalGuildChannel)
        key = (channel is here, is_voice, *map(_OVERWRITE, channel._overwrites))
        if key not in alike:
            alike[key] = audience(channel, is_voice)
        if known := alike[key]:
            found[session] = replace(known, sealed=known.sealed or getattr(channel, "nsfw", False), name=channel.name)
    return found


def hides_past(guild: discord.Guild, place: Place) -> bool:
    """Says whether somebody may see the channel and lack Read Message History. An unknown channel counts as one."""
    channel = guild.get_channel(channel_of(place.channel))
    if channel is None or guild.me is None:
        return True
    holders = PermissionHolders(guild)
    return not may_feed(holders.of(channel, _HISTORY), holders.of(channel, VIEW))


def _channels(guild: discord.Guild, sessions: set[str]) -> Iterator[tuple[str, discord.abc.GuildChannel]]:
    own = server_id(guild.id)
    for session in sessions:
        server, _, number = session.rpartition(":")
        if server == own and number.isdecimal() and (channel := guild.get_channel(int(number))):
            yield session, channel


class PermissionHolders:
    """Tells who has a permission in a channel. It leaves out the bot, and the owner and admins, who read everything."""

    def __init__(self, guild: discord.Guild) -> None:
        self._guild = guild
        self._roles = {
            role.id: role.permissions.value
            for role in guild.roles
            if not role.permissions.administrator and not (role.tags and role.tags.bot_id == guild.me.id)
        }
        self._granting = cache(self._roles_granting)

    def _roles_granting(self, permission: int) -> frozenset[str]:
        if self._roles[self._guild.id] & permission:
            return OPEN.roles
        return frozenset(str(role) for role, granted in self._roles.items() if granted & permission)

    def of(self, channel: discord.abc.GuildChannel, permission: int) -> Audience:
        guild = self._guild
        if guild.id not in self._roles:  # Everybody is an administrator.
            return OPEN
        roles = self._granting(permission)
        by_role: dict[str, bool] = {}
        by_member: dict[str, bool] = {}
        for overwrite in channel._overwrites:  # The public `overwrites` builds dozens of objects for each one.
            if not (overwrite.allow | overwrite.deny) & permission:
                continue
            allowed = bool(overwrite.allow & permission)
            if overwrite.is_member():
                if overwrite.id not in (guild.owner_id, guild.me.id):
                    by_member[str(overwrite.id)] = allowed
            elif overwrite.id == guild.id:
                roles = frozenset({EVERYONE} if allowed else ())
            elif overwrite.id in self._roles:
                by_role[str(overwrite.id)] = allowed
        denied_roles = frozenset(role for role, allowed in by_role.items() if not allowed)
        return Audience(
            roles=roles - denied_roles,
            denied_roles=denied_roles,
            allowed_roles=frozenset(by_role.keys() - denied_roles),
            denied_members=frozenset(member for member, allowed in by_member.items() if not allowed),
            members={member: frozenset() for member, allowed in by_member.items() if allowed},
        )
