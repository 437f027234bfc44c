"""Turns Discord's angle-bracket markup into the words that a member sees. Imports no SDK."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from bot.domain.mentions import Mention

_MARKUP = re.compile(
    r"```.*?```|`[^`]+`"  # Discord shows code as typed.
    r"|<@!?(?P<user>[0-9]{1,20})>|<@&(?P<role>[0-9]{1,20})>|<#(?P<channel>[0-9]{1,20})>"
    r"|<a?(?P<emoji>:\w+:)[0-9]+>|<t:(?P<time>-?[0-9]{1,13})(?::[a-zA-Z])?>"
    r"|<(?P<command>/[-\w ]+):[0-9]+>|<(?P<link>https?://[^\s<>]+)>",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Names:
    user: Callable[[int], str | None]
    role: Callable[[int], str | None]
    channel: Callable[[int], str | None]


def readable(text: str, names: Names) -> str:
    def words(match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        value = match[match.lastgroup]
        match match.lastgroup:
            case "user":
                return "@" + (names.user(int(value)) or "unknown-user")
            case "role":
                return "@" + (names.role(int(value)) or "unknown-role").removeprefix("@")
            case "channel":
                return "#" + (names.channel(int(value)) or "unknown-channel")
            case "time":
                with suppress(ValueError, OverflowError, OSError):
                    return datetime.fromtimestamp(int(value), UTC).strftime("%Y-%m-%d %H:%M UTC")
                return match[0]
        return value

    return _MARKUP.sub(words, text) if "<" in text else text


def mentions(text: str, names: Names) -> Iterator[Mention]:
    """Gives the ids that `readable` turns into names. The role that everybody has is no mention."""
    for match in _MARKUP.finditer(text):
        shown = readable(match[0], names)
        if user := match["user"]:
            yield Mention("member", user, shown)
        elif (role := match["role"]) and shown != "@everyone":
            yield Mention("role", role, shown, names.role(int(role)) is not None)
        elif channel := match["channel"]:
            yield Mention("channel", channel, shown, names.channel(int(channel)) is not None)
