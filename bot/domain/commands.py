"""A command as adapters hand it over, and its answer."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from bot.domain.audience import Membership
from bot.domain.mentions import Mention
from bot.domain.messages import Attachment, Author, Said
from bot.domain.places import Place

Options = Mapping[str, str | int | bool]
# The top-level commands are named here, since every layer must keep `!name` messages out of memory.
SLASH_COMMANDS = {
    "memory": "See and control what the bot remembers",
    "knowledge": "See and correct what the bot takes to be true",
}
_PREFIX = re.compile(r"\s*!([\w-]+)(?:\s+|$)")
_OPTION_NAME = re.compile(r" \w+:")


class Rank(IntEnum):
    """Each rank may run the commands of those below it."""

    ANYONE = 0
    STAFF = 1
    ADMIN = 2


@dataclass(frozen=True, slots=True)
class Call:
    place: Place
    caller: Author
    is_admin: bool
    words: str  # These come from `call_words`, and end with the subcommand's name if `options` is given.
    options: Options | None = None  # A platform that parses options itself gives them here.
    with_threads: bool = False  # For a Slack slash command, "here" is the channel with its threads.
    message_id: str | None = None  # It is set if the command was typed as a message.
    # This shows the caller alone how far a slow command has come. It may skip a line, and never raises.
    progress: Callable[[str], Awaitable[None]] | None = field(default=None, compare=False)
    missed_at: float = 0  # The time when it was typed, if the bot was away then and has read it back since.
    membership: Membership | None = None  # This is the caller's, if the platform gave it with the call.
    mentions: tuple[Mention, ...] = ()  # The words and options have these as names. They are in the order typed.
    check_only: bool = False  # Nothing is run. The answer is the refusal that the caller would get, or None.
    attachments: tuple[Attachment, ...] = ()
    pressed: str = ""  # This is the id of the post whose button was pressed, if all can see that post.

    @property
    def rank(self) -> Rank:
        return Rank.ADMIN if self.is_admin else Rank.ANYONE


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
    id: str = "memory"  # The platform's id of the button begins with these, at most 18, characters.
    style: Literal["primary", "secondary", "danger"] = "danger"
    form: bool = False  # A press first opens a form for the command's options that `words` lack.


@dataclass(frozen=True, slots=True)
class Answer:
    text: str  # Markdown, of any length
    private: bool = True  # The answer to a slash command is private whatever this says.
    files: tuple[File, ...] = ()
    button: Button | None = None
    announcement: str = ""  # This is also posted in the place, for all to see.
    buttons: tuple[Button, ...] = ()  # These follow `button`.
    filled: Mapping[str, str] = field(default_factory=dict)  # After a `check_only` call, the form opens with these.

    @property
    def all_buttons(self) -> tuple[Button, ...]:
        return (self.button, *self.buttons) if self.button else self.buttons


@dataclass(frozen=True, slots=True)
class Post:
    """Holds one post that answers no question, such as a draft for staff. Its text fits one message."""

    text: str
    buttons: tuple[Button, ...] = ()
    files: tuple[File, ...] = ()
    pings: tuple[Mention, ...] = ()  # These are put before the text, and nobody else is pinged.
    reply_to: str = ""


def call_words(slash: str, rest: str) -> str:
    """A call's words are what follows `/memory`. Those of any other command begin with `/name`."""
    return (rest if slash == "memory" else f"/{slash} {rest}").strip()


def to_paste(place: Place, command: str) -> str:
    """Shows a command that is given with its options' names, as in `/memory learn scope:server`.

    Discord drops a word for an optional option unless it has the name. The other platforms take no names.
    """
    return f"`{command if place.platform == 'discord' else _OPTION_NAME.sub(' ', command)}`"


def command_words(text: str) -> str | None:
    """The words of a message such as `!memory show`, or None if the message is no command."""
    match = _PREFIX.match(text)
    return call_words(match[1].lower(), text[match.end() :]) if match and match[1].lower() in SLASH_COMMANDS else None
