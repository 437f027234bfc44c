"""Tracks the guilds and channels that the bot is in, from raw payloads: discord.py's own events come late or never."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import discord

from adapters.discord.api import Api
from adapters.discord.connection import Handlers, Json, Work
from adapters.discord.places import place_of, server_id, session_id
from bot.domain.places import Place
from bot.domain.ports import NEWLY_INVITED, Events, Invitations, Ownership
from bot.domain.text.strings import counted

log = logging.getLogger(__name__)

_LOADING_SECONDS = 5  # Events wait no longer than this for the guilds of a new session to arrive.


class Guilds:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events
        self._guilds: dict[int, set[int]] = {}  # These are each shard's guilds, even those in an outage.
        self._pending: dict[int, set[int]] = {}  # A shard with a new session awaits these guilds' details.
        self._hidden: dict[int, set[int]] = {}  # These are the channels of each guild that the bot cannot view.
        self._lock, self._access_lock = asyncio.Lock(), asyncio.Lock()
        self._reported = asyncio.Event()
        self._deadline = 0.0
        changes = ("CHANNEL_UPDATE", "GUILD_ROLE_UPDATE", "GUILD_ROLE_DELETE", "GUILD_MEMBER_UPDATE")
        self.handlers: Handlers = {
            **dict.fromkeys(changes, lambda data: self._compare_access(int(data["guild_id"]))),
            "THREAD_MEMBERS_UPDATE": self._thread_members,
            "READY": self._session_began,
            "GUILD_CREATE": self._guild_arrived,
            "GUILD_DELETE": self._guild_left,
            "shard_ready": self._shard_loaded,  # discord.py has stopped waiting for guilds in an outage.
        }

    def after_report(self, handlers: Handlers) -> Handlers:
        """Makes handlers wait until the core knows of a new session, and so of the commands that it may have missed."""

        async def run(handler: Callable[..., Work | None], *arguments: Any) -> None:
            await self.reported()
            if work := handler(*arguments):
                await work

        return {event: partial(run, handler) for event, handler in handlers.items()}

    async def reported(self) -> None:
        if not self._reported.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._deadline):
                    await self._reported.wait()

    def _session_began(self, data: Json) -> Work | None:
        if not self._pending:
            self._reported.clear()
            self._deadline = asyncio.get_running_loop().time() + _LOADING_SECONDS
        shard, listed = data["shard"][0], {int(guild["id"]) for guild in data["guilds"]}
        if client := self._api.client:
            for gone in self._guilds.get(shard, set()) - listed:
                client.forget_guild(gone)
        self._guilds[shard], self._pending[shard] = listed, set(listed)
        return None if listed else self._shard_loaded(shard)

    def _guild_arrived(self, data: Json) -> Work | None:
        guild = int(data["id"])
        shard = self._shard_of(guild)
        if (client := self._api.client) and (changes := self._compare_access(guild)):
            client.tasks.spawn("Discord event GUILD_CREATE", changes)
        guilds = self._guilds.setdefault(shard, set())
        if guild not in guilds:
            guilds.add(guild)
            return self._report_membership(guild, joined=True)
        if (pending := self._pending.get(shard)) is None:  # The guild may have been in an outage since the start.
            return self._greet(guild)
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

    def _compare_access(self, guild_id: int) -> Work | None:
        """Discord has no event for losing or regaining a channel, so this compares the cached permissions."""
        guild = self._api.guild(guild_id)
        if not (guild and guild.me):
            return None
        before, channels = self._hidden.get(guild_id, set()), guild.channels
        hidden = self._hidden[guild_id] = {c.id for c in channels if not c.permissions_for(guild.me).view_channel}
        regained = {channel.id for channel in channels if channel.id in before} - hidden
        return self._report_access(guild_id, hidden - before, regained) if hidden != before else None

    def _thread_members(self, data: Json) -> Work | None:
        """The bot gets a public thread's messages whether or not it is a member."""
        guild, thread_id = self._api.guild(int(data["guild_id"])), int(data["id"])
        if not (guild and guild.me) or ((thread := guild.get_thread(thread_id)) and not thread.is_private()):
            return None
        if any(member.get("user_id") == str(guild.me.id) for member in data.get("added_members") or ()):
            return self._report_access(guild.id, set(), {thread_id})
        removed = str(guild.me.id) in (data.get("removed_member_ids") or ())
        if removed and thread:
            thread.me = None  # Otherwise discord.py goes on listing the bot as a member.
        return self._report_access(guild.id, {thread_id}, set()) if removed else None

    async def _report_access(self, guild_id: int, lost: set[int], regained: set[int]) -> None:
        async with self._access_lock:
            for ids, tell in ((lost, self._events.access_lost), (regained, self._events.access_regained)):
                if ids:
                    await tell(server_id(guild_id), [session_id(guild_id, each) for each in sorted(ids)])

    async def _report_connected(self) -> None:
        async with self._lock:
            held = {guild for guilds in self._guilds.values() for guild in guilds}
            await self._events.connected("discord", set(map(server_id, held)))
            await self._report_owned(held)
            self._reported.set()
        log.info("Connected to Discord, in %s", counted(len(held), "server"))
        for guild in held:
            await self._greet(guild)

    async def _report_owned(self, guild_ids: Iterable[int]) -> None:
        """A guild that belongs to the application's owner, or to a member of its team, is the operator's."""
        if isinstance(self._events, Ownership) and self._api.client and (app := self._api.client.application):
            team = [one for one in app.team.members if one.membership_state.name == "accepted"] if app.team else []
            operators = {operator.id for operator in (app.owner, *team)}
            for guild in map(self._api.guild, guild_ids):
                if guild and guild.owner_id in operators:
                    await self._events.operator_owns(server_id(guild.id))

    async def _report_membership(self, guild: int, *, joined: bool) -> None:
        async with self._lock:
            await self._report_owned([guild] if joined else [])
            await (self._events.joined if joined else self._events.removed)(server_id(guild))
            if joined:  # If the bot was here before, what it stored then must be checked.
                await self._events.access_regained(server_id(guild), None)
        if joined:
            await self._greet(guild)

    async def _greet(self, guild_id: int) -> None:
        guild = self._api.guild(guild_id)
        if not (isinstance(self._events, Invitations) and guild and guild.me and (joined := guild.me.joined_at)):
            return
        if time.time() - joined.timestamp() < NEWLY_INVITED and (place := _place_for_greeting(guild)):
            await self._events.invited(place)


def _place_for_greeting(guild: discord.Guild) -> Place | None:
    in_order = (channel for _, channels in guild.by_category() for channel in channels)
    public = (channel for channel in in_order if channel.permissions_for(guild.default_role).view_channel)
    for channel in (guild.system_channel, *public):
        if isinstance(channel, discord.TextChannel) and channel.permissions_for(guild.me).send_messages:
            return place_of(channel)
    return None
