"""Looks up names for reading the past, where a call for each of many authors would cost more than the pages do."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from adapters.slack.api import Api, Json
from adapters.slack.audience import restricts
from adapters.slack.content import User
from adapters.slack.membership import listing
from adapters.slack.names import Names, channel_from, user_from

T = TypeVar("T")

FRESH_SECONDS = 3600
_ACCESS_FRESH_SECONDS = 600  # Channels and their members are cached only this long.
_SINGLE_LOOKUPS = 3  # For more people than this, the whole workspace is listed.


@dataclass(slots=True)
class _People:
    users: dict[str, User] = field(default_factory=dict)
    guests: set[str] = field(default_factory=set)


class PastNames(Names):
    """Its calls are paced. One that fails raises PlatformError, since an id would be stored as a name for good."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self._wanted: set[str] = set()  # These are the first few people who were asked for.

    def expect(self, user_ids: Collection[str]) -> None:
        """Saves single lookups, if these are enough people to list them all."""
        if len(self._wanted) <= _SINGLE_LOOKUPS:
            self._wanted.update(user_ids)

    async def _refresh(
        self, key: str, fetch: Callable[[], Awaitable[T]], old: T | None, brief: bool
    ) -> tuple[T | None, float]:
        return await fetch(), _ACCESS_FRESH_SECONDS if brief else FRESH_SECONDS

    async def _read(self, method: str, **arguments: Any) -> Json:
        return await self._api.read(method, background=True, **arguments)

    async def _fetch_user(self, user_id: str) -> User | None:
        self.expect([user_id])
        listed = (await self._people()).users if len(self._wanted) > _SINGLE_LOOKUPS else {}
        return listed.get(user_id) or await super()._fetch_user(user_id)  # The list lacks outsiders and newcomers.

    async def _fetch_channel(self, key: str) -> Json:
        listed = await self._cached("all channels", self._list_channels, brief=True) or {}
        return listed.get(key) or await super()._fetch_channel(key)

    async def _fetch_members(self, channel: Json) -> set[str]:
        await self._api.pace.wait("conversations.members")
        return await super()._fetch_members(channel)

    async def _guests_in(self, channel: Json) -> set[str]:
        people = await self._people()
        if not (people.guests or channel["is_im"] or channel["is_org_shared"]):  # Only listed people can be in it.
            return set()
        readers = await self._fetch_members(channel)
        return {reader for reader in readers if reader in people.guests or reader not in people.users}

    async def _people(self) -> _People:
        return await self._cached("all people", self._list_people) or _People()

    async def _list_people(self) -> _People:
        me, people = await self._api.identify(), _People()
        async for user in self._api.pages("users.list", "members", background=True):
            people.users[user["id"]] = user_from(user)
            if restricts(me, user):
                people.guests.add(user["id"])
        return people

    async def _list_channels(self) -> dict[str, Json]:
        return {channel["id"]: channel_from(channel) for channel in await listing(self._api, background=True)}
