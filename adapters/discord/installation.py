"""Tracks the guilds that this process serves, from raw payloads: discord.py's own events come late or never."""

import asyncio

from adapters.discord.access import Access
from adapters.discord.api import Api
from adapters.discord.connection import Handlers, Json, Work
from adapters.discord.greeting import greet, joined_recently
from adapters.discord.places import server_id
from bot.domain.ports import Events


class Guilds:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events
        self._guilds: dict[int, set[int]] = {}  # by shard; includes guilds in an outage
        self._pending: dict[int, set[int]] = {}  # by shard with a new session: guilds whose details are to come
        self._lock, self._access = asyncio.Lock(), Access(api, events)

    @property
    def handlers(self) -> Handlers:
        return {
            **self._access.handlers,
            "READY": self._session_began,
            "GUILD_CREATE": self._guild_arrived,
            "GUILD_DELETE": self._guild_left,
            "shard_ready": self._shard_loaded,  # discord.py has stopped waiting for guilds in an outage
        }

    def _session_began(self, data: Json) -> Work | None:
        shard, listed = data["shard"][0], {int(guild["id"]) for guild in data["guilds"]}
        if client := self._api.client:
            for gone in self._guilds.get(shard, set()) - listed:
                client.forget_guild(gone)
        self._guilds[shard], self._pending[shard] = listed, set(listed)
        return None if listed else self._shard_loaded(shard)

    def _guild_arrived(self, data: Json) -> Work | None:
        guild = int(data["id"])
        shard = self._shard_of(guild)
        if (client := self._api.client) and (changes := self._access.compare(guild)):
            client.tasks.spawn("Discord event GUILD_CREATE", changes)
        guilds = self._guilds.setdefault(shard, set())
        if guild not in guilds:
            guilds.add(guild)
            return self._report_membership(guild, joined=True)
        pending = self._pending.get(shard, set())
        pending.discard(guild)
        return None if pending else self._shard_loaded(shard)

    def _guild_left(self, data: Json) -> Work | None:
        if data.get("unavailable"):
            return None
        guild = int(data["id"])
        self._guilds.get(self._shard_of(guild), set()).discard(guild)
        return self._report_membership(guild, joined=False)

    def _shard_loaded(self, shard: int) -> Work | None:
        """Reports only once every shard has loaded, since the core treats an unlisted guild as removed."""
        client, was_loading = self._api.client, self._pending.pop(shard, None) is not None
        if client and was_loading and not self._pending and self._guilds.keys() >= set(client.own_shards):
            return self._report_connected()
        return None

    def _shard_of(self, guild: int) -> int:
        return (guild >> 22) % ((self._api.client and self._api.client.shard_count) or 1)

    async def _report_connected(self) -> None:
        async with self._lock:
            held = {guild for guilds in self._guilds.values() for guild in guilds}
            await self._events.connected("discord", set(map(server_id, held)))
        for guild in held:
            if joined_recently(self._api, guild):
                await greet(self._api, self._events, guild)

    async def _report_membership(self, guild: int, *, joined: bool) -> None:
        async with self._lock:
            await (self._events.joined if joined else self._events.removed)(server_id(guild))
            if joined:  # if the bot was here before, what it stored then must be checked
                await self._events.access_regained(server_id(guild), None)
        if joined:
            await greet(self._api, self._events, guild)
