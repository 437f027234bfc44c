"""Defines the messages that the core, the adapters and storage pass around. Times are Unix seconds."""

from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from bot.domain.places import Place
from bot.domain.text.secrets import masked

Clock = Callable[[], float]
Count = Callable[[str], int]  # It counts the tokens of a text.
Role = Literal["user", "assistant", "note"]
# A message is "addressed" if the bot was asked, "overheard" under `listen all`, "fetched" if it was read back from the
# platform, and "own" if it is the bot's reply or a note that the bot stored.
Origin = Literal["addressed", "overheard", "fetched", "imported", "own"]
Derivation = Literal["summary", "facts", "vectors"]
JobKind = Derivation | Literal["past", "digest", "documents"]
RECALL_ONLY = 0  # A learned message has this chunk if it is too old to be summarised or read for facts.
APP_MARK = "[app] "  # This begins the name of another app in prompts, where no member's name can hold a bracket.
STAFF_MARK = "[staff] "  # This begins the name of a member of staff in prompts. It is never stored.
ReactionKind = Literal["solution", "up", "down"]  # ✅, 👍 and 👎, in any skin tone
SOME_MEMBER = "?"  # A forward's author has this id if they are of this server and could not be looked up.
TEXT_LOST = "[edited]"  # After a restore, this stands for a text that has yet to be read from the platform.
WITHHELD_FORWARD = "[a forwarded message that is not stored]"


@dataclass(frozen=True, slots=True)
class Author:
    id: str
    name: str
    is_bot: bool = False  # This is true of any bot or app, this one included.
    is_self: bool = False


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    media_type: str  # This is empty if the platform gives none.
    size: int
    read: Callable[[], Awaitable[bytes]]  # It raises PlatformError.


@dataclass(frozen=True, slots=True)
class Naming:
    """Records who gave a thread its title, and when."""

    author_id: str
    time: float
    before_edit: bool = False  # The title may have been suggested from words that its message has lost since.


@dataclass(frozen=True, slots=True)
class Said:
    """Holds a message as it stands on a platform or in an imported file."""

    id: str
    author: Author
    text: str  # It has names for mentions, plain links, and no leading mention of this bot.
    time: float
    edited: float = 0.0  # Its author last edited it at this time.
    reply_to: str | None = None
    attachments: tuple[Attachment, ...] = ()
    forwards: tuple["Said", ...] = ()  # The id or name of a forward's author is empty if it is not known.
    title: str = ""  # If the message opens a thread or a post, `text` begins with this title on a line of its own.
    naming: Naming | None = None  # Without one, the title counts as written with the message.
    # This says whether it mentions the bot, replies to it or is a DM. It is None if that is not known.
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
        """Returns its own words, then those that it forwards. Only a mark is left of a `withheld` forward."""
        forwards = (WITHHELD_FORWARD if forward in withheld else forward.as_forward() for forward in self.forwards)
        return "\n".join(filter(None, (self.text, *forwards)))


class Reaction(NamedTuple):
    kind: ReactionKind
    member_id: str


@dataclass(frozen=True, slots=True)
class Incoming:
    """Holds a new message, with what the core needs to tell whether it is meant for the bot."""

    place: Place
    said: Said
    addressed: bool  # It mentions the bot, replies to it, or is a DM.
    for_others: bool = False  # It mentions or replies to somebody else.
    quoted: Said | None = None  # It replies to this message.
    reactions: tuple[Reaction, ...] = ()  # A message that is read from the past has its ✅ reactions here.


@dataclass(frozen=True, slots=True)
class Entry:
    """Holds a message from an imported file. `said.author.is_self` marks the bot's own lines."""

    place: Place
    said: Said
    note: bool = False


class Message(NamedTuple):
    """Holds a row of the log. It is a tuple, because every turn builds dozens."""

    id: int  # An id is never reused, and an edit gives the message a new one.
    session: str
    external_id: str  # This is the platform's id, or the imported file's.
    role: Role
    origin: Origin
    author_id: str
    speaker: str  # Prompts use this name, which no other member of the server has.
    text: str
    tokens: int  # This counts its line in a transcript, line break included.
    time: float
    position: float  # The log is ordered by (position, id). A reply has the position of its question.
    reply_to: str | None
    chunk: int | None  # The messages of one chunk are summarised together.
