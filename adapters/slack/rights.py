"""Looks up who is an admin, and who is in a user group. A reply may be waiting, so no rate limit is waited out."""

import asyncio
import logging
import time
from collections.abc import Collection, Mapping

from adapters.slack.api import Api, Refused, next_cursor
from adapters.slack.membership import or_none
from adapters.slack.people import FRESH_SECONDS
from bot.concurrency.locks import KeyedLock
from bot.domain.audience import Membership

log = logging.getLogger(__name__)

GROUP_EVENTS = ("subteam_members_changed", "subteam_updated")
_FEW = 10  # For more people than this, one page of the workspace's list is cheaper than a call for each.
_MAX_LOOKUPS = 30  # One reply may ask about so many people singly. Slack allows 100 a minute.
_KEPT_CALLS = 40  # So many of a minute's calls are left for names, audiences and commands.


class Rights:
    def __init__(self, api: Api) -> None:
        self._api, self._people, self._lookups = api, api.people, KeyedLock()
        self._groups: dict[str, frozenset[str]] = {}
        self._stale_at: dict[str, float] = {}
        self._warned: set[str] = set()
        self._fits_one_page = True

    def known(self) -> dict[str, Membership]:
        """This may be old, so that staff still rank higher after a quiet time. A look-up first drops what is stale."""
        return {key: self._membership(key, self._groups) for key in self._people.admins.union(*self._groups.values())}

    async def members(self, ids: Collection[str], roles: Collection[str]) -> dict[str, Membership]:
        _, *lists = await asyncio.gather(self._look_up(ids), *(or_none(self._group(role)) for role in roles))
        groups = {role: members for role, members in zip(roles, lists, strict=True) if members is not None}
        found = {key: self._membership(key, groups) for key in ids if self._people.knows(key)}
        return {key: one for key, one in found.items() if None not in lists or one.is_admin or one.roles}

    async def is_app(self, user_id: str, *, look_up: bool) -> bool:
        if look_up:
            await self._look_up([user_id])
        return user_id in self._people.apps

    async def is_insider(self, user_id: str) -> bool:
        await self._look_up([user_id])
        return self._people.knows(user_id) and user_id not in self._people.outsiders

    async def forget_group(self, group: str) -> None:
        async with self._lookups.hold(group):  # A look-up that is under way may have the old members.
            self._stale_at.pop(group, None)
            self._groups.pop(group, None)

    def _membership(self, key: str, groups: Mapping[str, frozenset[str]]) -> Membership:
        if key in self._people.outsiders or key in self._people.apps:
            return Membership()
        roles = frozenset(group for group, members in groups.items() if key in members)
        return Membership(key in self._people.admins, roles=roles)

    async def _look_up(self, ids: Collection[str]) -> None:
        """Those who had rights come first, in case the calls do not suffice for all."""

        def unknown() -> list[str]:
            return [key for key in wanted if not self._people.knows(key)]

        users = (key for key in ids if key.startswith(("U", "W")))  # A webhook has another kind of id.
        lists = [self._people.admins, *self._groups.values()]
        wanted = sorted(users, key=lambda key: not any(key in members for members in lists))
        self._people.admins.difference_update(unknown())
        if len(unknown()) > _FEW:
            async with self._lookups.hold("all people"):
                if len(unknown()) > _FEW and self._fits_one_page and self._api.pace.has_share("users.list"):
                    page = await or_none(self._api.read("users.list", limit=1000, max_wait=0))
                    self._fits_one_page = not next_cursor(page or {})
        await asyncio.gather(*(or_none(self._person(key)) for key in unknown()[:_MAX_LOOKUPS]))

    async def _person(self, key: str) -> None:
        async with self._lookups.hold(key):
            if self._people.knows(key) or not self._api.pace.has_room("users.info", _KEPT_CALLS):
                return
            try:
                await self._api.read("users.info", user=key, max_wait=0)
            except Refused as error:
                if error.code not in ("user_not_found", "user_not_visible"):
                    raise
                self._people.note({"id": key}, belongs=False)

    async def _group(self, group: str) -> frozenset[str]:
        async with self._lookups.hold(group):
            if time.monotonic() >= self._stale_at.get(group, 0):
                self._groups.pop(group, None)
                self._groups[group] = await self._fetch_group(group)
                self._stale_at[group] = time.monotonic() + FRESH_SECONDS
            return self._groups[group]

    async def _fetch_group(self, group: str) -> frozenset[str]:
        try:
            return frozenset((await self._api.read("usergroups.users.list", usergroup=group, max_wait=0))["users"])
        except Refused as error:
            if not error.is_final:
                raise
            if group not in self._warned:
                self._warned.add(group)
                log.warning("Nobody counts as a member of the user group %s: %s", group, error)
            return frozenset()
