"""Logs in to Discord, keeps the gateway up, and wires the adapter together."""

import asyncio
import logging
import time
from functools import partial

import discord

from adapters.discord import slash_command
from adapters.discord.api import NETWORK_ERRORS, REQUEST_SECONDS, Api, cause
from adapters.discord.commands import Commands
from adapters.discord.connection import LONGEST_PAUSE, Gateway, pauses
from adapters.discord.events import Listener
from adapters.discord.installation import Guilds
from adapters.discord.interactions import Interactions
from adapters.discord.members import Members
from adapters.discord.places import Places, guild_of
from adapters.discord.reactions import ReactionListener
from adapters.discord.reader import DiscordReader
from adapters.discord.sender import DiscordSender
from adapters.discord.setup import BAD_TOKEN, CONTENT_OFF
from adapters.discord.title_changes import TitleChanges
from bot.concurrency.locks import KeyedLock
from bot.concurrency.retry import retry
from bot.domain.errors import InputError, PlatformError
from bot.domain.ports import Events, Reactions
from bot.settings.environment import Config

log = logging.getLogger(__name__)

_FINAL_CLOSE_CODES = {
    4004: BAD_TOKEN,
    4010: "Discord refused the shard numbers; check BACKSCROLL_DISCORD_SHARDS",
    4011: "Discord needs more shards for this bot; raise the total in BACKSCROLL_DISCORD_SHARDS, or unset it",
    4012: "Discord no longer takes this gateway version; upgrade Backscroll",
    4013: "Discord refused the bot's intents as invalid; upgrade Backscroll",
    4014: "Discord refused the bot's intents, though none is privileged; check the app in the Developer Portal",
}


def content_allowed(client: discord.Client) -> bool:
    flags = client.application_flags
    return flags.gateway_message_content or flags.gateway_message_content_limited


class DiscordPlatform:
    name = "discord"

    def __init__(self, config: Config, events: Events) -> None:
        self._config, self._events = config, events
        own, total = config.discord_shards or ((0,), 1)
        self._api, self._locks = Api(len(own) / total), KeyedLock()  # The locks keep each channel's events in order.
        self._places, self._members = Places(self._api), Members(self._api)
        self._commands = Commands(self._api, self._places, self._members, events)
        self._content = True
        self._registered = False
        self._own_shards, self._shard_total = frozenset(own), total
        self.sender = DiscordSender(self._api, len(own) / total)
        self.reader = DiscordReader(self._api, self._places, self._commands, self._members)

    @property
    def connected(self) -> bool:
        client = self._api.client
        return client is not None and all(map(client.is_live, client.own_shards))

    def serves(self, server: str) -> bool:
        if not server.startswith("discord:"):
            return False
        return ((guild_of(server) or 0) >> 22) % self._shard_total in self._own_shards  # DMs go to shard 0.

    def own_name(self, server: str) -> str:
        guild, client = self._api.guild(guild_of(server)), self._api.client
        me = (guild and guild.me) or (client and client.user)
        return me.display_name if me else ""

    def new_client(self) -> Gateway:
        listener = Listener(self._api, self._places, self._locks, self._members, self._events, self._commands)
        guilds = Guilds(self._api, self._events)
        interactions = Interactions(
            self._api, self._places, self._locks, self._commands, self._events, self._config.rules, guilds.reported
        )
        titles = TitleChanges(self._api, self._places, self._locks, self._events)
        in_channels = dict(listener.handlers)
        if isinstance(self._events, Reactions):
            in_channels |= ReactionListener(self._api, self._places, self._locks, self._members, self._events).handlers
        handlers = {
            **guilds.after_report(in_channels),
            **guilds.handlers,
            **titles.handlers,
            "interaction": interactions.handle,
        }
        return Gateway(self._config, handlers, content=self._content, trace=self._api.pace.trace())

    async def run(self) -> None:
        waits = pauses()
        while True:
            began = time.monotonic()
            try:
                await self._connect()
                problem = "Discord closed the connection"
            except discord.LoginFailure:
                raise InputError(BAD_TOKEN) from None
            except discord.PrivilegedIntentsRequired:
                if not self._content:
                    raise InputError(_FINAL_CLOSE_CODES[4014]) from None
                self._content = False
                log.warning(CONTENT_OFF)
                continue
            except discord.ConnectionClosed as error:
                if error.code in _FINAL_CLOSE_CODES:
                    raise InputError(_FINAL_CLOSE_CODES[error.code]) from None
                problem = f"Discord closed the connection with code {error.code}"
            except NETWORK_ERRORS as error:
                problem = cause(error)
            except Exception as error:  # discord.py trips over whatever a proxy or an outage page answers.
                problem = f"Discord's answer could not be read ({type(error).__name__})"
            if time.monotonic() - began > 2 * LONGEST_PAUSE:
                waits = pauses()
            pause = next(waits)
            log.warning("Connecting again in %.0f s: %s", pause, problem)
            await asyncio.sleep(pause)

    async def _connect(self) -> None:
        client = self.new_client()
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await client.login(self._config.discord_token)
            if self._content and not content_allowed(client):
                raise discord.PrivilegedIntentsRequired(None)  # The gateway would too, but that spends a session.
            self._api.use(client)
            registering = asyncio.create_task(self.register())
            try:
                await client.connect()
            finally:
                registering.cancel()
        finally:
            try:
                await self._commands.stop()
                await client.shut_down()
            finally:
                self._api.use(None)

    async def register(self) -> None:
        """One process of many registers the commands. Chat goes on while Discord refuses them."""
        if 0 in self._own_shards and not self._registered:
            failed = partial(log.warning, "The commands are not registered yet: %s")
            await retry(partial(slash_command.register, self._api), pauses(), PlatformError, failed)
            self._registered = True
