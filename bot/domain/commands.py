"""A command as adapters hand it over, and its answer."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from bot.domain.messages import Author, Said
from bot.domain.places import Place

Options = Mapping[str, str | int | bool]
_PREFIX = re.compile(r"\s*!memory(?:\s+|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Call:
    place: Place
    caller: Author
    is_admin: bool
    words: str  # what follows `/memory` or `!memory`; only the subcommand's name if `options` is given
    options: Options | None = None  # from a platform that parses them itself
    with_threads: bool = False  # a Slack slash command: "here" is the channel with its threads
    message_id: str | None = None  # of a `!memory` message
    # Shows the caller alone how far a slow command has come. It may skip a line, and never raises.
    progress: Callable[[str], Awaitable[None]] | None = field(default=None, compare=False)
    missed_at: float = 0  # The time when it was typed, if the bot was away then and has read it back since.


@dataclass(frozen=True, slots=True)
class TypedCommand:
    """A `!memory` message that was read back from the platform."""

    place: Place
    said: Said
    words: str
    run: Callable[[], Awaitable[None]]  # It looks up the caller's rights, makes the call and delivers the answer.


@dataclass(frozen=True, slots=True)
class File:
    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Button:
    """Pressing it makes a call with `words`, in the same place, with the rights that the presser has then."""

    label: str
    words: str  # at most 60 characters


@dataclass(frozen=True, slots=True)
class Answer:
    text: str  # Markdown, of any length
    private: bool = True  # only the answer to `!memory` can be anything else
    files: tuple[File, ...] = ()
    button: Button | None = None
    announcement: str = ""  # also posted in the place, for all to see


def command_words(text: str) -> str | None:
    """What follows `!memory`, or None if the message is no command."""
    match = _PREFIX.match(text)
    return text[match.end() :].strip() if match else None
