"""Which guilds this process holds. Read from bare payloads: discord.py's events for them come late or not at all."""

import asyncio

from adapters.discord.access import Access
from adapters.discord.api import Api
from adapters.discord.connection import Handlers, Json, Work
from adapters.discord.places import server_id
from bot.domain.ports import Events


class Guilds:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events
        self._held: dict[int, set[int]] = {}  # by shard; a guild in an outage is still held
        self._awaited: dict[int, set[int]] = {}  # by shard with a new session: guilds whose details are to come
        self._order, self._access = asyncio.Lock(), Access(api, events)

    @property
    def handlers(self) -> Handlers:
        return {
            **self._access.handlers,
            "READY": self._session_began,
            "GUILD_CREATE": self._arrived,
            "GUILD_DELETE": self._left,
            "shard_ready": self._loaded,  # discord.py has stopped waiting for guilds in an outage
        }

    def _session_began(self, data: Json) -> Work | None:
        shard, listed = data["shard"][0], {int(guild["id"]) for guild in data["guilds"]}
        if client := self._api.client:
            for gone in self._held.get(shard, set()) - listed:
                client.forget_guild(gone)
        self._held[shard], self._awaited[shard] = listed, set(listed)
        return None if listed else self._loaded(shard)

    def _arrived(self, data: Json) -> Work | None:
        guild = int(data["id"])
        shard = self._shard_of(guild)
        if (client := self._api.client) and (changes := self._access.compare(guild)):
            client.tasks.spawn("Discord event GUILD_CREATE", changes)
        held = self._held.setdefault(shard, set())
        if guild not in held:
            held.add(guild)
            return self._moved(guild, joined=True)
        awaited = self._awaited.get(shard, set())
        awaited.discard(guild)
        return None if awaited else self._loaded(shard)

    def _left(self, data: Json) -> Work | None:
        if data.get("unavailable"):
            return None
        guild = int(data["id"])
        self._held.get(self._shard_of(guild), set()).discard(guild)
        return self._moved(guild, joined=False)

    def _loaded(self, shard: int) -> Work | None:
        """The core takes a guild that is not listed for a removal, so it hears nothing until every shard is in."""
        client, was_loading = self._api.client, self._awaited.pop(shard, None) is not None
        if client and was_loading and not self._awaited and self._held.keys() >= set(client.own_shards):
            return self._connected()
        return None

    def _shard_of(self, guild: int) -> int:
        return (guild >> 22) % ((self._api.client and self._api.client.shard_count) or 1)

    async def _connected(self) -> None:
        async with self._order:
            servers = {server_id(guild) for held in self._held.values() for guild in held}
            await self._events.connected("discord", servers)

    async def _moved(self, guild: int, *, joined: bool) -> None:
        async with self._order:
            await (self._events.joined if joined else self._events.removed)(server_id(guild))
            if joined:  # what it holds from an earlier stay must be checked
                await self._events.access_regained(server_id(guild), None)
