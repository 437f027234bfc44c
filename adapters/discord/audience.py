"""Works out who can read a guild's channels, from their present roles and overwrites."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from operator import attrgetter, itemgetter

import discord
from cachetools import LRUCache

from adapters.discord.places import channel_of, session_id
from bot.domain.audience import EVERYONE, OPEN, Audience, may_feed
from bot.domain.places import Place

VIEW = discord.Permissions.view_channel.flag
_HISTORY = discord.Permissions.read_message_history.flag
_CONNECT = discord.Permissions.connect.flag
_ADMINISTRATOR = discord.Permissions.administrator.flag
_OVERWRITE = attrgetter("id", "type", "allow", "deny")
# discord.py makes new overwrites and tags at each update of a channel or a role, so comparing the objects is enough.
_CHANNEL, _ROLE = attrgetter("id", "name", "nsfw", "_overwrites"), attrgetter("id", "_permissions", "tags")
_KEPT_CHANNELS = 30_000


class Audiences:
    """Keeps what it has worked out, and uses it for as long as all that it followed from is found to be the same."""

    def __init__(self) -> None:
        self._kept = LRUCache[object, tuple[object, int, dict[str, Audience]]](_KEPT_CHANNELS, itemgetter(1))

    def of(self, guild: discord.Guild, target: Place, sessions: Collection[str]) -> dict[str, Audience]:
        here = guild.get_channel(channel_of(target.channel))
        if here is None or (me := guild.me) is None:
            return {}
        channels, roles = list(map(_CHANNEL, guild._channels.values())), list(map(_ROLE, guild._roles.values()))
        state, key = (guild.owner_id, me.id, list(me._roles), roles, channels), (guild.id, *_overwrites(here))
        if not (kept := self._kept.get(key)) or kept[0] != state:
            kept = self._kept[key] = state, len(channels) + len(roles), _sources(guild, here)
        sources = kept[2]
        found = {session: sources[session] for session in (target.channel, *sessions) if session in sources}
        if target.channel in found and not target.private:  # `hides_past` decides on a channel's own past.
            found[target.channel] = replace(found[target.channel], sealed=getattr(here, "nsfw", False))
        return found


def _sources(guild: discord.Guild, here: discord.abc.GuildChannel) -> dict[str, Audience]:
    """Seeing a channel is enough to read an answer there, but reading a source takes its history too.

    One audience cannot express two permissions, so a source whose history some reader of `here` lacks is sealed.
    """
    holders = PermissionHolders(guild)
    readers = holders.of(here, VIEW)

    def audience(channel: discord.abc.GuildChannel, is_voice: bool) -> Audience | None:
        viewers = holders.of(channel, VIEW)
        # The bot gets no deletions from a channel that it cannot see.
        if not (may_feed(viewers, readers) and channel.permissions_for(guild.me).view_channel):
            return None
        needed = [_HISTORY, _CONNECT] if is_voice else [_HISTORY]
        return replace(viewers, sealed=not all(may_feed(holders.of(channel, one), readers) for one in needed))

    found = {}
    alike: dict[object, Audience | None] = {}  # Most channels have the overwrites of their category, or none.
    for channel in guild.channels:
        is_voice = isinstance(channel, discord.channel.VocalGuildChannel)
        if (key := (is_voice, *_overwrites(channel))) not in alike:
            alike[key] = audience(channel, is_voice)
        if known := alike[key]:
            sealed = known.sealed or channel.nsfw
            found[session_id(guild.id, channel.id)] = replace(known, sealed=sealed, name=channel.name)
    return found


def _overwrites(channel: discord.abc.GuildChannel) -> Iterator[object]:
    return map(_OVERWRITE, channel._overwrites)


def hides_past(guild: discord.Guild, place: Place) -> bool:
    """Says whether somebody may see the channel and lack Read Message History. An unknown channel counts as one."""
    channel = guild.get_channel(channel_of(place.channel))
    if channel is None or guild.me is None:
        return True
    holders = PermissionHolders(guild)
    return not may_feed(holders.of(channel, _HISTORY), holders.of(channel, VIEW))


class PermissionHolders:
    """Tells who has a permission in a channel. It leaves out the bot, and the owner and admins, who read everything."""

    def __init__(self, guild: discord.Guild) -> None:
        self._guild = guild
        self._roles = {
            role.id: role._permissions
            for role in guild._roles.values()  # The public `roles` sorts them, and `permissions` builds an object.
            if not role._permissions & _ADMINISTRATOR and not (role.tags and role.tags.bot_id == guild.me.id)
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
