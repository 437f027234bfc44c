"""Looks up and caches the names of people and channels. Rights and audiences never come from here."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache

from adapters.refusals import ignoring
from adapters.slack import markup
from adapters.slack.api import Api, Json, Refused
from adapters.slack.audience import full_members, is_shared, restricts
from adapters.slack.content import User, name_of
from adapters.slack.markup import HIDDEN_CHANNEL
from adapters.slack.membership import listing, members_of
from bot.concurrency.locks import KeyedLock
from bot.domain.errors import PlatformError

T = TypeVar("T")
log = logging.getLogger(__name__)

CACHED_NAMES = 10_000
_FRESH_SECONDS, _RETRY_SECONDS = 600, 10
_ACCESS_FRESH_SECONDS = 60  # Who can see a channel is cached only this long.
_PAST_FRESH_SECONDS, _PAST_ACCESS_FRESH_SECONDS = 3600, 600
_SINGLE_LOOKUPS = 3  # To read the past of more people than this, the whole workspace is listed.
_LOOKUP_SECONDS = 5  # A message waits no longer for a name.
_MAX_LOOKUPS = 50  # Further mentions in one text show their ids.


class Names:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known = LRUCache[str, tuple[Any, float]](CACHED_NAMES)  # Each answer has the time when it goes stale.
        self._lookups = KeyedLock()

    async def in_command(self, raw: str, channel: str, caller: str) -> tuple[dict[str, str], dict[str, str]]:
        """Returns the names of the people and of the channels that a command mentions."""
        people = await self.users(sorted(markup.mentioned_people(raw)))
        channels = await self.channels(markup.mentioned_channels(raw), channel, caller)
        return {key: user.name for key, user in people.items()}, channels

    async def users(self, ids: Collection[str]) -> dict[str, User]:
        """Leaves out users whose lookup fails."""
        chosen = list(ids)[:_MAX_LOOKUPS]
        found = await asyncio.gather(*(self._cached(key, partial(self._fetch_user, key)) for key in chosen))
        return {key: user for key, user in zip(chosen, found, strict=True) if user}

    async def app(self, bot_id: str) -> str | None:
        return (await self._cached(bot_id, partial(self._record, "bots.info", "bot", bot_id)) or {}).get("name")

    async def channels(self, ids: Collection[str], here: str, caller: str = "") -> dict[str, str]:
        """Returns their names as `caller` may see them, or else as all who read `here` may."""
        chosen = sorted(ids)[:_MAX_LOOKUPS]
        found = await asyncio.gather(*(self._channel_name(key, here, caller) for key in chosen))
        return {key: key for key in ids} | dict(zip(chosen, found, strict=True))

    async def _channel_name(self, key: str, here: str, caller: str) -> str:
        """Slack hides a private channel from those outside it, and every other channel from guests and outsiders."""
        if (channel := await self._channel(key)) is None:
            return key
        if key != here:
            if channel["is_private"]:
                is_in_it = caller and channel["name"] and caller in (await self._members(key) or ())
                return str(channel["name"]) if is_in_it else HIDDEN_CHANNEL
            guests = await self._cached(f"guests {caller or here}", partial(self._guests, here, caller), brief=True)
            if guests is None or (guests and not guests <= (await self._members(key) or set())):
                return HIDDEN_CHANNEL
        return str(channel["name"] or key)

    async def _guests(self, here: str, caller: str) -> set[str]:
        """Returns the readers who cannot open every public channel."""
        if caller:
            return {caller} - await full_members(self._api, await self._api.identify(), {caller})
        channel = await self._channel(here)
        if channel is None or channel["is_shared"]:
            return {"anybody from outside"}
        return await self._guests_in(channel)

    async def _guests_in(self, channel: Json) -> set[str]:
        readers = await self._fetch_members(channel)
        return readers - await full_members(self._api, await self._api.identify(), readers)

    async def _members(self, key: str) -> set[str] | None:
        return await self._cached(f"members {key}", partial(self._fetch_members, {"id": key}), brief=True)

    async def _channel(self, key: str) -> Json | None:
        return await self._cached(key, partial(self._fetch_channel, key), brief=True)

    async def _cached(self, key: str, fetch: Callable[[], Awaitable[T]], *, brief: bool = False) -> T | None:
        async with self._lookups.hold(key):
            answer: T | None
            answer, stale_at = self._known.get(key, (None, 0.0))
            if time.monotonic() >= stale_at:
                answer, seconds = await self._refresh(key, fetch, answer, brief)
                self._known[key] = answer, time.monotonic() + seconds
            return answer

    async def _refresh(
        self, key: str, fetch: Callable[[], Awaitable[T]], old: T | None, brief: bool
    ) -> tuple[T | None, float]:
        """Returns the answer, and for how many seconds it is good."""
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await fetch(), _ACCESS_FRESH_SECONDS if brief else _FRESH_SECONDS
        except (PlatformError, TimeoutError) as error:
            log.warning("No name for %s: %s", key, str(error) or "Slack was too slow")
            return old, _RETRY_SECONDS

    async def _read(self, method: str, **arguments: Any) -> Json:
        return await self._api.read(method, max_wait=2, **arguments)

    async def _record(self, method: str, kind: str, key: str) -> Json | None:
        with ignoring(Refused, "user_not_found", "user_not_visible", "bot_not_found"):
            return dict((await self._read(method, **{kind: key}))[kind])
        return None

    async def _fetch_user(self, user_id: str) -> User | None:
        user = await self._record("users.info", "user", user_id)
        return _user_from(user) if user else None

    async def _fetch_members(self, channel: Json) -> set[str]:
        return await members_of(self._api, await self._api.identify(), channel)

    async def _fetch_channel(self, key: str) -> Json:
        channel = {"is_private": True}  # Slack does not find a private channel that the bot is not in.
        with ignoring(Refused, "channel_not_found"):
            channel = (await self._read("conversations.info", channel=key))["channel"]
        return _channel_from({**channel, "id": key})


class PastNames(Names):
    """Paces its calls and prefers listings. A failure raises, since an id would be stored as a name for good."""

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
        return await fetch(), _PAST_ACCESS_FRESH_SECONDS if brief else _PAST_FRESH_SECONDS

    async def _read(self, method: str, **arguments: Any) -> Json:
        return await self._api.read(method, background=True, **arguments)

    async def _fetch_user(self, user_id: str) -> User | None:
        self.expect([user_id])
        listed = (await self._people())[0] if len(self._wanted) > _SINGLE_LOOKUPS else {}
        return listed.get(user_id) or await super()._fetch_user(user_id)  # The list lacks outsiders and newcomers.

    async def _fetch_channel(self, key: str) -> Json:
        listed = await self._cached("all channels", self._list_channels, brief=True) or {}
        return listed.get(key) or await super()._fetch_channel(key)

    async def _fetch_members(self, channel: Json) -> set[str]:
        await self._api.pace.wait("conversations.members")
        return await super()._fetch_members(channel)

    async def _guests_in(self, channel: Json) -> set[str]:
        users, guests = await self._people()
        if not (guests or channel["is_im"] or channel["is_org_shared"]):  # Only listed people can be in it.
            return set()
        readers = await self._fetch_members(channel)
        return {reader for reader in readers if reader in guests or reader not in users}

    async def _people(self) -> tuple[dict[str, User], set[str]]:
        return await self._cached("all people", self._list_people) or ({}, set())

    async def _list_people(self) -> tuple[dict[str, User], set[str]]:
        """Returns everybody in the workspace, and the guests among them."""
        me, users, guests = await self._api.identify(), {}, set()
        async for user in self._api.pages("users.list", "members", background=True):
            users[user["id"]] = _user_from(user)
            if restricts(me, user):
                guests.add(user["id"])
        return users, guests

    async def _list_channels(self) -> dict[str, Json]:
        return {channel["id"]: _channel_from(channel) for channel in await listing(self._api, background=True)}


def _user_from(user: Json) -> User:
    return User(name_of(user), bool(user.get("is_bot")), user.get("updated") or 0)


def _channel_from(channel: Json) -> Json:
    kept = {key: channel.get(key) for key in ("id", "name", "is_private", "is_im", "is_org_shared", "user")}
    return {**kept, "is_shared": is_shared(channel)}
