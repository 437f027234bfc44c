"""Gives access to the logged-in client, and turns its failures into the core's errors."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import discord

from adapters.discord.connection import Gateway
from adapters.discord.pace import Pace
from bot.domain.errors import CannotPostError, NoAccessError, PlatformError

REQUEST_SECONDS = 30.0  # This includes waiting out rate limits, and discord.py's own retries.

_RETRY = (401, 408, 429)  # A token may be renewed, and the other two may succeed later.
# These are Discord's error codes.
UNKNOWN_CHANNEL, UNKNOWN_MESSAGE = 10003, 10008
MISSING_ACCESS, DMS_CLOSED, MISSING_PERMISSIONS, THREAD_ARCHIVED = 50001, 50007, 50013, 50083
NOT_A_TEXT_CHANNEL, REPLY_NEEDS_HISTORY, THREAD_LOCKED, AUTOMOD = 50008, 160002, 160005, 200000

NETWORK_ERRORS = (OSError, aiohttp.ClientError, discord.HTTPException, discord.GatewayNotFound)


class RefusedError(CannotPostError):
    """Discord understood the request and said no, so trying again cannot help."""

    def __init__(self, status: int, code: int) -> None:
        super().__init__(f"Discord refused the request (HTTP {status}, code {code})")
        self.code = code


def cause(error: BaseException) -> str:
    """Describes an error without its own text, which may quote a message or a URL with a token."""
    if isinstance(error, discord.HTTPException):
        return f"Discord answered HTTP {error.status}"
    if isinstance(error, TimeoutError):
        return "Discord did not answer in time"
    return f"the connection to Discord failed ({type(error).__name__})"


class Api:
    """This outlives the client, which is replaced when it must start again."""

    def __init__(self, share: float) -> None:
        self.pace = Pace(share)
        self.client: Gateway | None = None
        self._latest: Gateway | None = None  # This client is kept while the next one logs in.
        self.has_content = True
        self._logged_in = asyncio.Event()

    @property
    def user(self) -> discord.ClientUser:
        assert self._latest and self._latest.user
        return self._latest.user

    def use(self, client: Gateway | None) -> None:
        self.client = client
        if client:
            self._latest, self.has_content = client, client.intents.message_content
            self._logged_in.set()
        else:
            self._logged_in.clear()

    def guild(self, guild_id: int | None) -> discord.Guild | None:
        """Returns the guild if its channels and roles have arrived."""
        guild = self.client.get_guild(guild_id) if self.client and guild_id else None
        return guild if guild and not guild.unavailable else None

    def live_guild(self, guild_id: int | None) -> discord.Guild | None:
        """Returns the guild if its shard is connected, so that its permissions are up to date."""
        guild = self.guild(guild_id)
        return guild if guild and self.client and self.client.is_live(guild.shard_id) else None

    def require_guild(self, guild_id: int) -> discord.Guild:
        """Returns the live guild, or raises an error that says whether waiting can help."""
        if (guild := self.live_guild(guild_id)) and guild.me:
            return guild
        client = self.client
        if client and not client.get_guild(guild_id) and client.is_live((guild_id >> 22) % (client.shard_count or 1)):
            raise NoAccessError("the bot is not in this server; invite it")
        raise PlatformError("the bot is not connected to this server at the moment")

    @asynccontextmanager
    async def calling(self) -> AsyncIterator[Gateway]:
        """Waits for the login, bounds the time taken, and raises only PlatformError."""
        client = None
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                while (client := self.client) is None:
                    await self._logged_in.wait()
                try:
                    yield client
                except asyncio.CancelledError:
                    client.reopen_requests()
                    raise
        except NETWORK_ERRORS as error:
            if isinstance(error, discord.HTTPException) and error.status // 100 == 4 and error.status not in _RETRY:
                raise RefusedError(error.status, error.code) from None
            raise PlatformError(cause(error)) from None
        except RuntimeError:
            if client and client.is_closed():  # aiohttp raises this for a closed session.
                raise PlatformError("the connection to Discord was closed") from None
            raise
