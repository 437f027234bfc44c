"""Tells members' rights and roles without the privileged members intent.

A member's roles come with each of their messages, reactions and commands. Only those of others cost a request.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, partial

import discord
from cachetools import LRUCache, TTLCache

from adapters.discord.api import Api
from adapters.discord.connection import Json
from adapters.discord.places import guild_of
from bot.domain.audience import Membership
from bot.domain.errors import PlatformError
from bot.domain.links import SNOWFLAKE

FRESH_SECONDS = 240  # Discord reports no change of a member's roles, so they are then asked for again.
_CACHED_MEMBERS, _KNOWN_IN_GUILD = 50_000, 1000
_AT_ONCE = 6  # One caller's look-ups go in batches, so that a long list does not hold up the next caller's.
_MAX_PENDING = 60

Roles = frozenset[str] | None  # None stands for an app, a webhook, or somebody who has left.


class Members:
    """It keeps only the ids of roles, so that a change to what a role allows shows at once."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._fresh: TTLCache[tuple[int, str], Roles] = TTLCache(_CACHED_MEMBERS, FRESH_SECONDS)
        self._with_roles: dict[int, LRUCache[str, frozenset[str]]] = defaultdict(lambda: LRUCache(_KNOWN_IN_GUILD))
        self._pending: dict[tuple[int, str], asyncio.Task[None]] = {}

    def seen(self, guild_id: int | None, user: discord.User | discord.Member) -> Membership | None:
        """Takes the user that came with an event, and returns their membership if it shows that."""
        if not guild_id or not (user.bot or isinstance(user, discord.Member)):
            return None
        roles = frozenset(map(str, user._roles)) if isinstance(user, discord.Member) and not user.bot else None
        self._keep(guild_id, str(user.id), roles)
        guild = self._api.guild(guild_id)
        return _membership(guild, roles, is_owner=user.id == guild.owner_id) if guild else None

    def known(self, server: str) -> dict[str, Membership]:
        """These may be out of date, until the member is next seen or looked up."""
        if not (guild := self._api.guild(guild_of(server))):
            return {}
        rights = cache(partial(_membership, guild))
        known = {member: rights(roles) for member, roles in self._with_roles[guild.id].items()}
        owner = str(guild.owner_id)
        return known | {owner: _membership(guild, self._with_roles[guild.id].get(owner, frozenset()), is_owner=True)}

    async def look_up(self, server: str, ids: Collection[str]) -> dict[str, Membership]:
        if not (guild := self._api.live_guild(guild_of(server))):
            return {}
        wanted = [member for member in ids if SNOWFLAKE.fullmatch(member)]
        missing = [member for member in wanted if (guild.id, member) not in self._fresh]
        found = self._cached(guild, wanted)  # These could expire during the wait.
        for member in missing:  # If Discord does not answer, what was true long ago must not stand in.
            self._with_roles[guild.id].pop(member, None)
        for start in range(0, len(missing), _AT_ONCE):
            batch = missing[start : start + _AT_ONCE]
            if requests := list(filter(None, (self._request(guild.id, member) for member in batch))):
                await asyncio.wait(requests)  # If the caller gives up, these still fill the cache.
            found |= self._cached(guild, batch)
        return found

    def _cached(self, guild: discord.Guild, ids: Iterable[str]) -> dict[str, Membership]:
        with self._fresh.timer:  # This stops the cache's clock.
            return {
                member: _membership(guild, self._fresh[guild.id, member], is_owner=int(member) == guild.owner_id)
                for member in ids
                if (guild.id, member) in self._fresh
            }

    def _request(self, guild_id: int, member: str) -> asyncio.Task[None] | None:
        key, client = (guild_id, member), self._api.client
        if client and key not in self._fresh and key not in self._pending and len(self._pending) < _MAX_PENDING:
            task = self._pending[key] = client.tasks.spawn("Looking up a member", self._fetch(guild_id, member))
            task.add_done_callback(lambda _: self._pending.pop(key))
        return self._pending.get(key)

    async def _fetch(self, guild_id: int, member: str) -> None:
        await self._api.pace.wait(burst=_AT_ONCE)
        with suppress(PlatformError):
            async with self._api.calling() as client:
                try:
                    data: Json = dict(await client.http.get_member(guild_id, member))
                    self._keep(guild_id, member, None if data["user"].get("bot") else frozenset(data["roles"]))
                except discord.NotFound:
                    self._keep(guild_id, member, None)

    def _keep(self, guild_id: int, member: str, roles: Roles) -> None:
        self._fresh[guild_id, member] = roles
        if roles:
            self._with_roles[guild_id][member] = roles
        else:
            self._with_roles[guild_id].pop(member, None)


def is_admin(permissions: discord.Permissions) -> bool:
    return permissions.manage_guild or permissions.administrator


def _membership(guild: discord.Guild, roles: Roles, *, is_owner: bool = False) -> Membership:
    """Only roles count: a right that one channel grants makes nobody a moderator of the whole server."""
    if roles is None:
        return Membership()
    held = [role for role in map(guild.get_role, map(int, roles)) if role]
    granted = discord.Permissions.all() if is_owner else guild.default_role.permissions
    for role in held:
        granted |= role.permissions
    moderates = granted.manage_messages or granted.administrator
    return Membership(is_admin(granted), moderates, frozenset(str(role.id) for role in held))
