"""Does for `setup` what an operator would do in the Developer Portal."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import discord

from adapters.discord.api import NETWORK_ERRORS, REQUEST_SECONDS, cause
from adapters.discord.connection import Gateway
from adapters.discord.setup import application_id, invite_link
from bot.domain.errors import PlatformError
from bot.settings.environment import Config


async def switch_on_content(config: Config) -> None:
    """Discord lets a bot do this itself until it is large enough to need a review."""
    async with _application(config) as application:
        flags = application.flags
        flags.gateway_message_content_limited = True
        await application.edit(flags=flags)


async def invitation(config: Config) -> str:
    with suppress(PlatformError):
        async with _application(config) as application:
            return invite_link(str(application.id))
    return invite_link(application_id(config.discord_token) or "APPLICATION_ID")


@asynccontextmanager
async def _application(config: Config) -> AsyncIterator[discord.AppInfo]:
    try:
        async with Gateway(config, {}, content=False) as client, asyncio.timeout(REQUEST_SECONDS):
            await client.login(config.discord_token)
            assert client.application
            yield client.application
    except (*NETWORK_ERRORS, discord.LoginFailure, KeyError, TypeError) as error:
        raise PlatformError(cause(error)) from None
