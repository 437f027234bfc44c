"""What the core and storage hand each other, besides messages."""

import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bot.domain.messages import Derivation, Message
from bot.domain.places import Place
from bot.settings.policy import Stored

UNSENT = "reply:"  # with its request's id, a reply's id until it has a post
REFUSED = "refused:"  # with its id, marks a message that was turned away: it may yet be quoted, but not answered
SourceKind = Literal["note", "summary", "recent", "recalled", "fact", "batch", "quoted"]
# too-fast: say so; muffled: too fast again, and already told; unstored: answer, but keep nothing;
# outdated: an edit has overtaken it
Admission = Literal["stored", "repeat", "unstored", "too-fast", "muffled", "outdated"]
Wakes = tuple[tuple[Derivation, float], ...]  # background work, with the time at which each is due


@dataclass(frozen=True, slots=True)
class Settings:
    server: Stored = ()
    channel: Stored = ()
    expires: bool = False  # some place on the server has a retention of its own

    @property
    def here(self) -> Stored:
        return self.server + self.channel


@dataclass(frozen=True, slots=True)
class Situation:
    """What decides whether a new message is answered."""

    place: Place
    settings: Settings
    partner: bool  # the bot has answered its author in this thread, which is not muted
    untold: bool  # an admin has set `listen`, and the bot has not said so here
    in_thread: bool = False  # one that the bot knows
    unread: bool = False  # the thread has messages that the bot let pass
    absent: bool = False  # the bot was last known to be out of the channel


@dataclass(frozen=True, slots=True)
class Scene:
    """A session at the start of a turn."""

    place: Place
    settings: Settings
    notes: list[Message]
    joined: bool
    epoch: int
    read_at: float = field(default_factory=time.monotonic, compare=False)
    unread: bool = False
    unchecked: frozenset[str] = frozenset()  # the server's pools in which edits and deletes may have been missed

    @property
    def has_unread(self) -> bool:
        """Whether it is a thread with messages that the bot has yet to read back."""
        return bool(self.place.parent) and (self.unread or not self.joined)


@dataclass(frozen=True, slots=True)
class Turn:
    scene: Scene
    request_id: str
    position: float
    created: float
    owner: str
    request: Message | None  # None: erased since
    reply: Message | None  # generated, but perhaps not delivered


class Source(NamedTuple):
    """What a reply drew on in one session. With no `ids`, it is everything from `first` to `last`."""

    kind: SourceKind
    session: str
    first: int
    last: int
    ids: list[int] | None


@dataclass(frozen=True, slots=True)
class Trace:
    """Why a reply says what it says."""

    reply: Message
    sources: dict[SourceKind, list[Message]]
    summarised: bool
    prompt: str | None  # JSON; None once something in it is erased


@dataclass(frozen=True, slots=True)
class Selection:
    """The messages of a server that meet all the conditions given."""

    server: str
    sessions: tuple[str, ...] = ()
    channel: str = ""
    pools: tuple[str, ...] = ()
    author_id: str = ""
    external_ids: tuple[str, ...] = ()
    before: float | None = None


@dataclass(frozen=True, slots=True)
class Erased:
    ids: frozenset[int] = frozenset()
    sessions: frozenset[str] = frozenset()
    selected: int = 0  # the rest are replies that went with them


class Deed(NamedTuple):
    """An entry of the audit log."""

    time: float
    actor_id: str
    action: str
    target: str


class Spending(NamedTuple):
    day: str
    member: str
    purpose: str
    model: str
    calls: int
    prompt_tokens: int
    completion_tokens: int


class Claim(NamedTuple):
    """A job that this process has leased."""

    session: str
    kind: Derivation
    server: str
    wakes: int
    failures: int


class Piece(NamedTuple):
    """A node of a session's summary tree."""

    id: int
    level: Literal["chunk", "section", "digest"]
    position: float
    section: int | None
    through: int | None
    text: str | None
    share: int | None = None  # the tokens that a digest was made to fit


def note_number(note: Message) -> str:
    """What people call a note by. An imported one may have only its id."""
    kind, number, *_ = [*note.external_id.split(":"), ""]
    return number if kind == "note" and number else note.external_id


def note_id(number: int, unique: str, rank: str = "") -> str:
    """The id carries the number and the author's rank, so both survive an export and an import."""
    return ":".join(filter(None, ("note", str(number), unique, rank)))


def note_rank(note: Message) -> str:
    """What its author was when pinning it: `admin`, `member`, or nothing if that was not recorded."""
    kind, *rest = note.external_id.split(":")
    return rest[2] if kind == "note" and len(rest) == 3 and rest[2] in ("admin", "member") else ""
