"""Discord's angle-bracket markup, as the words that a member sees."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

import discord

_MARKUP = re.compile(
    r"```.*?```|`[^`]+`"  # Discord shows code as typed
    r"|<@!?(?P<user>[0-9]{1,20})>|<@&(?P<role>[0-9]{1,20})>|<#(?P<channel>[0-9]{1,20})>"
    r"|<a?(?P<emoji>:\w+:)[0-9]+>|<t:(?P<time>-?[0-9]{1,13})(?::[a-zA-Z])?>"
    r"|<(?P<command>/[-\w ]+):[0-9]+>|<(?P<link>https?://[^\s<>]+)>",
    re.DOTALL,
)


def readable(text: str, guild: discord.Guild | None, names: Mapping[int, str]) -> str:
    """`names`: those of the users that the text mentions."""

    def words(match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        value = match[match.lastgroup]
        match match.lastgroup:
            case "user":
                return "@" + names.get(int(value), "unknown-user")
            case "role":
                role = guild.get_role(int(value)) if guild else None
                return "@" + (role.name.removeprefix("@") if role else "unknown-role")
            case "channel":
                return "#" + _channel_name(guild, int(value))
            case "time":
                return _moment(int(value)) or match[0]
        return value

    return _MARKUP.sub(words, text) if "<" in text else text


def _channel_name(guild: discord.Guild | None, channel_id: int) -> str:
    channel = guild.get_channel_or_thread(channel_id) if guild else None
    if isinstance(channel, discord.Thread) and channel.is_private():
        return "private-thread"  # Discord tells its name to its members alone
    return channel.name if channel else "unknown-channel"


def _moment(seconds: int) -> str | None:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")
    except (ValueError, OverflowError, OSError):
        return None
