"""Checks Discord for `doctor`. The checks only read, and open no gateway session, so they can run beside the bot."""

import asyncio
from collections.abc import Iterator

import discord

from adapters.discord.api import NETWORK_ERRORS, cause
from adapters.discord.client import content_allowed
from adapters.discord.connection import Gateway
from adapters.discord.setup import BAD_TOKEN, CONTENT_OFF, OPTIONAL, PERMISSIONS, invite_link
from adapters.discord.slash_command import label, unregistered
from bot.domain.ports import Check
from bot.domain.text.strings import counted, printable
from bot.settings.environment import Config

NO_SERVER = "the bot is in no server"
_TIMEOUT_SECONDS = 10


async def check(config: Config) -> list[Check]:
    if not config.discord_token:
        return []
    async with Gateway(config, {}, content=False) as client:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await client.login(config.discord_token)
        except discord.LoginFailure:
            return [Check("Discord token", False, BAD_TOKEN)]
        except (*NETWORK_ERRORS, KeyError, TypeError) as error:  # The last two mean that it was not Discord.
            return [Check("Discord", False, f"{cause(error)}; check the network and BACKSCROLL_DISCORD_API_URL")]
        allowed = content_allowed(client)
        checks = [
            Check("Discord token", True, f"logs in as {printable(str(client.user))}"),
            Check("Discord content intent", allowed, "on" if allowed else CONTENT_OFF),
            *(Check("Discord application", False, fault) for fault in _portal_problems(client)),
        ]
        probes = {"Discord servers": _servers, "Discord gateway": _sessions, "Discord commands": _commands}
        for subject, probe in probes.items():
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    checks.append(Check(subject, *await probe(client, config)))
            except NETWORK_ERRORS as error:
                checks.append(Check(subject, isinstance(error, discord.NotFound), f"not checked: {cause(error)}"))
        return checks


def _portal_problems(client: discord.Client) -> Iterator[str]:
    if client.application and client.application.interactions_endpoint_url:
        yield "commands cannot reach the bot; clear Interactions Endpoint URL under General Information"
    if client.application and client.application.bot_require_code_grant:
        yield "the invite link cannot work; switch off Requires OAuth2 Code Grant on the Bot page"


async def _servers(client: discord.Client, config: Config) -> tuple[bool, str]:
    guilds = await client.http.get_guilds(200, with_counts=False)
    invite = invite_link(str(client.application_id))
    served = [guild for guild in guilds if not config.allowed_servers or str(guild["id"]) in config.allowed_servers]
    if not guilds:
        return False, f"{NO_SERVER}; invite it: {invite}"
    if not served and len(guilds) < 200:
        return False, "none of the bot's servers is in BACKSCROLL_ALLOWED_SERVERS; add their ids to it"
    faults, lacking = [], 0
    for guild in served:
        permissions = discord.Permissions(int(str(guild.get("permissions", 0))))
        if permissions.administrator:
            continue
        lacking |= ~permissions.value
        if missing := [name for name, bit in PERMISSIONS.items() if not permissions.value & bit]:
            faults.append(f"in server {guild['id']} the bot's roles lack {', '.join(missing)}")
    if faults:
        return False, f"{'; '.join(faults[:5])}; unless channels grant them, invite it again: {invite}"
    optional = [f"optional: {gain}" for bit, gain in OPTIONAL.items() if lacking & bit]
    return True, "; ".join([f"has the permissions that it needs in {counted(len(served), 'server')}", *optional])


async def _sessions(client: discord.Client, config: Config) -> tuple[bool, str]:
    advised, _, limit = await client.http.get_bot_gateway()
    total = config.discord_shards[1] if config.discord_shards else advised
    if limit["remaining"] < total:
        return False, "today's gateway sessions are used up; stop any restart loop, and wait up to a day"
    if total * 2.5 < advised:  # Discord advises a shard for 1,000 guilds, and allows it 2,500.
        return False, f"Discord advises {advised} shards; raise the total in BACKSCROLL_DISCORD_SHARDS"
    return True, f"{counted(total, 'shard')}; {limit['remaining']:,} of {limit['total']:,} sessions left today"


async def _commands(client: discord.Client, config: Config) -> tuple[bool, str]:
    missing = ", ".join(map(label, reversed(await unregistered(client))))
    return True, f"`backscroll run` will register {missing}" if missing else "registered"
