"""A guild's channels, and who can read their past, from the gateway's cache."""

import discord

from adapters.discord.places import HIDDEN_NAME, place_of
from bot.domain.errors import CannotReadError, NoAccessError
from bot.domain.ports import Channel

_WITH_MESSAGES = (discord.TextChannel, discord.VoiceChannel, discord.StageChannel, discord.ForumChannel)
_VIEW = "View Channel"


def list_channels(guild: discord.Guild) -> list[Channel]:
    return [
        Channel(
            place_of(channel),
            f"hidden-{channel.id}" if channel.name == HIDDEN_NAME else channel.name,
            problem=str(read_problem(channel) or ""),
            sealed=channel.nsfw,
            forum=isinstance(channel, discord.ForumChannel),
        )
        for _, channels in guild.by_category()
        for channel in channels
        if isinstance(channel, _WITH_MESSAGES)
    ]


def readable_by(member: discord.Member) -> set[str]:
    channels = (channel for channel in member.guild.channels if isinstance(channel, _WITH_MESSAGES))
    return {place_of(channel).session for channel in channels if not _missing_permission(channel, member)}


def read_problem(channel: discord.abc.GuildChannel) -> CannotReadError | None:
    """Why the bot cannot read the past of a channel and its threads."""
    missing = _VIEW if channel.name == HIDDEN_NAME else _missing_permission(channel, channel.guild.me)
    if not missing:
        return None
    error = NoAccessError if missing == _VIEW else CannotReadError
    return error(f"the bot lacks the {missing} permission; grant it under Edit Channel > Permissions")


def _missing_permission(channel: discord.abc.GuildChannel, member: discord.Member) -> str:
    permissions = channel.permissions_for(member)
    if not permissions.view_channel:
        return _VIEW
    if not permissions.read_message_history:
        return "Read Message History"
    return "Connect" if isinstance(channel, discord.channel.VocalGuildChannel) and not permissions.connect else ""
