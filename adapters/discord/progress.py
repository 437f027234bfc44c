"""Shows that a slow command is under way."""

import discord

from adapters.discord import answers
from adapters.discord.api import Api


async def in_response(api: Api, interaction: discord.Interaction, line: str) -> None:
    async with api.calling():
        await answers.fill_deferred(interaction, {"content": line})


async def as_typing(api: Api, channel_id: int, line: str) -> None:
    """The line is dropped, since only a slash command has a place that nobody else sees."""
    async with api.calling() as client:
        await client.http.send_typing(channel_id)
