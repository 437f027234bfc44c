"""The names of people and channels, cached for a while. Rights and audiences never come from here."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection

from adapters.slack import text
from adapters.slack.api import Api, Json
from bot.errors import PlatformError
from bot.locks import KeyedLock

log = logging.getLogger(__name__)

CACHED_NAMES = 10_000
_FRESH_SECONDS, _RETRY_SECONDS = 600, 10
_LOOKUP_SECONDS = 5  # a message waits no longer for a name
_LOOKUPS = 50  # for one text; further mentions show their ids


class Names:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: OrderedDict[str, tuple[str, float]] = OrderedDict()  # id -> name, and when it goes stale
        self._lookups = KeyedLock()

    async def person(self, user_id: str) -> str:
        """Empty if Slack does not tell."""
        return await self._name(user_id, self._fetch_person)

    async def readable(self, markup: str) -> str:
        people = await self._all(text.mentioned_people(markup), self._fetch_person)
        return text.readable(markup, people, await self._all(text.unnamed_channels(markup), self._fetch_channel))

    async def _all(self, ids: Collection[str], fetch: Callable[[str], Awaitable[str]]) -> dict[str, str]:
        chosen = sorted(ids)[:_LOOKUPS]
        return dict(zip(chosen, await asyncio.gather(*(self._name(key, fetch) for key in chosen)), strict=True))

    async def _name(self, key: str, fetch: Callable[[str], Awaitable[str]]) -> str:
        async with self._lookups.hold(key):
            name, stale_at = self._known.get(key, ("", 0.0))
            if time.monotonic() >= stale_at:
                try:
                    async with asyncio.timeout(_LOOKUP_SECONDS):
                        name, stale_at = await fetch(key), time.monotonic() + _FRESH_SECONDS
                except (PlatformError, TimeoutError) as error:
                    log.warning("No name for %s: %s", key, str(error) or "Slack was too slow")
                    stale_at = time.monotonic() + _RETRY_SECONDS
            self._known[key] = name, stale_at
            self._known.move_to_end(key)
            if len(self._known) > CACHED_NAMES:
                self._known.popitem(last=False)
            return name

    async def _fetch_person(self, user_id: str) -> str:
        return name_of((await self._api.read("users.info", user=user_id, patience=2))["user"])

    async def _fetch_channel(self, channel_id: str) -> str:
        channel = (await self._api.read("conversations.info", channel=channel_id, patience=2))["channel"]
        # Slack hides a private channel's name from those outside it, and a reply must not give it away.
        return "private-channel" if channel.get("is_private") else str(channel.get("name") or "")


def name_of(user: Json) -> str:
    profile = user.get("profile") or user
    names = profile.get("display_name"), profile.get("real_name"), user.get("real_name"), user.get("name")
    return str(next(filter(None, names), ""))
