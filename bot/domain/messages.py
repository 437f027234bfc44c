"""The platform-free data that the core, the adapters and storage pass around. Times are Unix seconds."""

from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from bot.domain.places import Place
from bot.domain.text.secrets import masked

Clock = Callable[[], float]
Count = Callable[[str], int]  # text -> tokens
Role = Literal["user", "assistant", "note"]
# addressed: the bot was asked; overheard: `listen all`; fetched: read back from the platform;
# own: a reply or a note that the bot made itself.
Origin = Literal["addressed", "overheard", "fetched", "imported", "own"]
Derivation = Literal["summary", "facts", "vectors"]
JobKind = Derivation | Literal["past", "digest"]
RECALL_ONLY = 0  # the chunk of a learned message that is too old to be summarised or read for facts
APP_MARK = "[app] "  # begins the name of another app in prompts. No member's name there can hold a bracket
SOME_MEMBER = "?"  # the id of a forward's author who is of this server, and could not be looked up
TEXT_LOST = "[edited]"  # stands, after a restore, for a message whose new text has yet to be read from the platform
WITHHELD_FORWARD = "[a forwarded message that is not stored]"


@dataclass(frozen=True, slots=True)
class Author:
    id: str
    name: str
    is_bot: bool = False  # any bot or app, this one included
    is_self: bool = False


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    media_type: str  # "" if the platform gives none
    size: int
    read: Callable[[], Awaitable[bytes]]  # raises PlatformError


@dataclass(frozen=True, slots=True)
class Naming:
    """Who gave a thread its title, and when."""

    author_id: str
    time: float
    before_edit: bool = False  # the title may have been suggested from words that its message has lost since


@dataclass(frozen=True, slots=True)
class Said:
    """A message as it stands on a platform or in an imported file."""

    id: str
    author: Author
    text: str  # readable: names for mentions, plain links, and no leading mention of this bot
    time: float
    edited: float = 0.0  # when its author last edited it
    reply_to: str | None = None
    attachments: tuple[Attachment, ...] = ()
    forwards: tuple["Said", ...] = ()  # messages that it passes on; an author's id or name is "" if it is not known
    title: str = ""  # of the thread or post that it opens. `text` begins with it, on a line of its own
    naming: Naming | None = None  # without one, the title counts as written with the message
    # Whether it mentions the bot, replies to it or is a DM. None if that is not known.
    addressed: bool | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        """Keys are masked here, since all that people write passes through this class."""
        object.__setattr__(self, "text", masked(self.text))
        object.__setattr__(self, "title", masked(self.title))

    def with_title(self, title: str) -> "Said":
        words = self.text.removeprefix(self.title).removeprefix("\n") if self.title else self.text
        return replace(self, text="\n".join(filter(None, (title, words))), title=title)

    def as_forward(self) -> str:
        if self.text == WITHHELD_FORWARD:
            return self.text
        name = " ".join(self.author.name.split())
        return "\n".join(filter(None, (f"[forwarded from {name}]" if name else "[forwarded]", self.text)))

    def full_text(self, withheld: Container["Said"] = ()) -> str:
        """Its own words, then those that it forwards. Of a forward that is `withheld`, only a mark is left."""
        forwards = (WITHHELD_FORWARD if forward in withheld else forward.as_forward() for forward in self.forwards)
        return "\n".join(filter(None, (self.text, *forwards)))


@dataclass(frozen=True, slots=True)
class Incoming:
    """A new message, with what the core needs to tell whether it is meant for the bot."""

    place: Place
    said: Said
    addressed: bool  # a mention of the bot, a reply to it, or a DM
    for_others: bool = False  # it mentions or replies to somebody else
    quoted: Said | None = None  # the message that it replies to


@dataclass(frozen=True, slots=True)
class Entry:
    """A message from an imported file. `said.author.is_self` marks the bot's own lines."""

    place: Place
    said: Said
    note: bool = False


class Message(NamedTuple):
    """A row of the log. A tuple, because every turn builds dozens."""

    id: int  # never reused; an edit gives the message a new one
    session: str
    external_id: str  # the platform's id, or the imported file's
    role: Role
    origin: Origin
    author_id: str
    speaker: str  # the name in prompts, which no other member of the server has
    text: str
    tokens: int  # of its line in a transcript, line break included
    time: float
    position: float  # the log is ordered by (position, id); a reply has its request's position
    reply_to: str | None
    chunk: int | None  # the stretch of the log that it is summarised with
