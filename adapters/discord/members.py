"""Tells members' rights and roles without the privileged members intent.

A member's roles come with each of their messages, reactions and commands. Only those of others cost a request.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import discord
from cachetools import TTLCache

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
_KEPT_MODERATORS = 50  # So many stay known, however many other members speak.
_ADMINISTRATOR = discord.Permissions(administrator=True).value
_ADMIN = discord.Permissions(administrator=True, manage_guild=True).value
_MODERATOR = discord.Permissions(administrator=True, manage_messages=True).value

Roles = frozenset[str] | None  # None stands for an app, a webhook, or somebody who has left.


class Members:
    """Rights are worked out from the ids of roles, so that a change to what a role allows shows at once."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._fresh: TTLCache[tuple[int, str], Roles] = TTLCache(_CACHED_MEMBERS, FRESH_SECONDS)
        self._with_roles: dict[int, dict[str, Membership]] = defaultdict(dict)  # The last seen comes last.
        self._grants: dict[int, list[tuple[int, int]]] = {}  # Those rights follow from these roles and permissions.
        self._pending: dict[tuple[int, str], asyncio.Task[None]] = {}

    def seen(self, guild_id: int | None, user: discord.User | discord.Member) -> Membership | None:
        """Takes the user that came with an event, and returns their membership if it shows that."""
        if guild_id and user.bot:
            self._keep(guild_id, str(user.id), None)
        if user.bot or not isinstance(user, discord.Member):
            return None
        guild, roles = user.guild, _role_set(tuple(user._roles))
        self._keep(guild.id, str(user.id), roles)
        return None if guild.unavailable else _membership(guild, roles, is_owner=user.id == guild.owner_id)

    def known(self, server: str) -> dict[str, Membership]:
        """These may be out of date, until the member is next seen or looked up."""
        if not (guild := self._api.guild(guild_of(server))):
            return {}
        known, owner = self._known(guild), str(guild.owner_id)
        return known | {owner: _membership(guild, known.get(owner, Membership()).roles, is_owner=True)}

    def _known(self, guild: discord.Guild) -> dict[str, Membership]:
        """Works everybody's rights out again only if a role has changed."""
        known, grants = self._with_roles[guild.id], [(role.id, role._permissions) for role in guild._roles.values()]
        if grants != self._grants.get(guild.id):
            self._grants[guild.id] = grants
            known.update({member: _membership(guild, one.roles) for member, one in known.items()})
        return known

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
                    self._keep(guild_id, member, None if data["user"].get("bot") else _role_set(tuple(data["roles"])))
                except discord.NotFound:
                    self._keep(guild_id, member, None)

    def _keep(self, guild_id: int, member: str, roles: Roles) -> None:
        self._fresh[guild_id, member] = roles
        known = self._with_roles[guild_id]
        known.pop(member, None)
        if roles and (guild := self._api.guild(guild_id)):
            self._known(guild)[member] = _membership(guild, roles)
        if len(known) > _KNOWN_IN_GUILD:
            oldest = list(islice(known, _KEPT_MODERATORS + 1))
            plain = (one for one in oldest if not (known[one].is_admin or known[one].moderates))
            del known[next(plain, oldest[0])]


def is_admin(permissions: discord.Permissions) -> bool:
    return bool(permissions.value & _ADMIN)


@lru_cache(4096)
def _role_set(ids: tuple[int | str, ...]) -> frozenset[str]:
    """Members with the same roles share one set."""
    return frozenset(map(str, ids))


def _granted(guild: discord.Guild, roles: frozenset[str]) -> int:
    """Only roles count: a right that one channel grants makes nobody a moderator of the whole server."""
    granted = 0
    for role_id in (guild.id, *map(int, roles)):
        if role := guild.get_role(role_id):
            granted |= role._permissions  # The public `permissions` builds an object each time.
    return granted


def _membership(guild: discord.Guild, roles: Roles, *, is_owner: bool = False) -> Membership:
    if roles is None:
        return Membership()
    granted = _ADMINISTRATOR if is_owner else _granted(guild, roles)
    return Membership(bool(granted & _ADMIN), bool(granted & _MODERATOR), roles)
