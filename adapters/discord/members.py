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
from adapters.discord.places import guild_of
from bot.domain.audience import Membership
from bot.domain.errors import PlatformError
from bot.domain.links import SNOWFLAKE

FRESH_SECONDS = 240  # Discord reports no change of a member's roles, so they are then asked for again.
_CACHED_MEMBERS, _KNOWN_IN_GUILD = 50_000, 1000
_AT_ONCE = 99  # One request of the gateway names up to 100 members, and the bot is one of them.
_MAX_PENDING = 2_000  # members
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
        # An id may be typed or imported, and the gateway closes the connection over a payload that it cannot decode.
        wanted = [member for member in ids if SNOWFLAKE.fullmatch(member) and int(member) < 2**63]
        missing = [member for member in wanted if (guild.id, member) not in self._fresh]
        found = self._cached(guild, wanted)  # These could expire during the wait.
        for member in missing:  # If Discord does not answer, what was true long ago must not stand in.
            self._with_roles[guild.id].pop(member, None)
        for start in range(0, len(missing), _AT_ONCE):  # A long list must not hold up the next caller's.
            batch = missing[start : start + _AT_ONCE]
            if requests := self._request(guild, batch):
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

    def _request(self, guild: discord.Guild, ids: Iterable[str]) -> set[asyncio.Task[None]]:
        """Returns the requests that will tell of these members. One that is under way is shared."""
        keys, client = [(guild.id, member) for member in ids], self._api.client
        new = [key for key in keys if key not in self._fresh and key not in self._pending]
        if client and new and len(self._pending) < _MAX_PENDING:
            task = client.tasks.spawn("Looking up members", self._fetch(guild, [member for _, member in new]))
            self._pending |= dict.fromkeys(new, task)
            task.add_done_callback(lambda _: [self._pending.pop(key, None) for key in new])
        return {self._pending[key] for key in keys if key in self._pending}

    async def _fetch(self, guild: discord.Guild, ids: Collection[str]) -> None:
        """The gateway tells of many members at once, where the REST API takes a request for each."""
        with suppress(PlatformError, discord.ConnectionClosed):
            async with self._api.calling():
                own = self._api.user.id
                answer = await guild.query_members(user_ids=[own, *map(int, ids)], limit=_AT_ONCE + 1, cache=False)
            found = {one.id: None if one.bot else _role_set(tuple(one._roles)) for one in answer}
            if own in found:  # When a session ends, discord.py gives an empty answer, as if all had left.
                for member in ids:
                    self._keep(guild.id, member, found.get(int(member)))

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
