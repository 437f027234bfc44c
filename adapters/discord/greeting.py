"""Lets the core introduce the bot in a guild that it has just joined."""

import logging
from datetime import timedelta

import discord

from adapters.discord import answers
from adapters.discord.api import Api
from adapters.discord.places import place_of
from bot.domain.commands import Answer
from bot.domain.errors import BackscrollError
from bot.domain.ports import Events, Invitations

log = logging.getLogger(__name__)

_RECENTLY = timedelta(hours=24)  # people often invite the bot before they first run it


def joined_recently(api: Api, guild_id: int) -> bool:
    guild = api.guild(guild_id)
    joined = guild.me.joined_at if guild and guild.me else None
    return joined is not None and discord.utils.utcnow() - joined < _RECENTLY


async def greet(api: Api, events: Events, guild_id: int) -> None:
    guild = api.guild(guild_id)
    if not (isinstance(events, Invitations) and guild and guild.me and (channel := _channel_for_greeting(guild))):
        return
    place = place_of(channel)
    try:
        if text := await events.invited(place):
            await answers.post(api, place, Answer(text))
    except BackscrollError as error:
        log.warning("The greeting in %s was not posted: %s", place.session, error)


def _channel_for_greeting(guild: discord.Guild) -> discord.TextChannel | None:
    in_order = (channel for _, channels in guild.by_category() for channel in channels)
    public = (channel for channel in in_order if channel.permissions_for(guild.default_role).view_channel)
    for channel in (guild.system_channel, *public):
        if isinstance(channel, discord.TextChannel) and channel.permissions_for(guild.me).send_messages:
            return channel
    return None
