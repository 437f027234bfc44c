"""A turn, and the state that decides what becomes of a message."""

import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.records import Settings
from bot.moved import keeps_old_names

UNSENT = "reply:"  # with its request's id, a reply's id until it has a post
REFUSED = "refused:"  # with its id, marks a message that was turned away: it may yet be quoted, but not answered
SourceKind = Literal["note", "summary", "recent", "recalled", "fact", "batch", "quoted"]
# too-fast: say so; muffled: too fast again, and already told; unstored: answer, but keep nothing;
# outdated: an edit has overtaken it
Admission = Literal["stored", "repeat", "unstored", "too-fast", "muffled", "outdated"]


@keeps_old_names()
@dataclass(frozen=True, slots=True)
class IntakeState:
    """What decides whether a new message is answered."""

    place: Place
    settings: Settings
    partner: bool  # the bot has answered its author in this thread, which is not muted
    needs_listen_notice: bool  # an admin has set `listen`, and the bot has not said so here
    in_thread: bool = False  # one that the bot knows
    unread: bool = False  # the thread has messages that the bot let pass
    absent: bool = False  # the bot was last known to be out of the channel


@dataclass(frozen=True, slots=True)
class SessionState:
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


@keeps_old_names()
@dataclass(frozen=True, slots=True)
class Turn:
    state: SessionState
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
