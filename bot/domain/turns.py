"""A turn, and the state that decides what becomes of a message."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.records import Settings

UNSENT = "reply:"  # With its question's id, this is a reply's id until it has a post.
DIGEST = "digest:"  # With its time in whole seconds, this stands for the question that a digest does not have.
REFUSED = "refused:"  # With its id, this marks a refused message, which may be quoted but not answered.
SourceKind = Literal["note", "summary", "recent", "recalled", "fact", "batch", "quoted", "cited", "read"]
_MINUTE = 60


class Admission(StrEnum):
    """What became of a new message. The values are released."""

    STORED = "stored"
    REPEAT = "repeat"
    UNSTORED = "unstored"  # The message may be answered, but nothing is kept.
    OUTDATED = "outdated"  # An edit has overtaken the message.
    RATE_LIMITED = "too-fast"
    RATE_LIMITED_AGAIN = "muffled"  # The member has been told already.


def apply_rate(asked: list[float], warned: float, rate: int, now: float) -> tuple[Admission | None, list[float], float]:
    """Returns any refusal, and the new times of a member's questions and last warning. They are told only once."""
    asked = [moment for moment in asked if moment > now - _MINUTE]
    if len(asked) < rate:
        return None, [*asked, now], warned
    if warned > max(asked):  # Nothing was answered since the last warning.
        return Admission.RATE_LIMITED_AGAIN, asked, warned
    return Admission.RATE_LIMITED, asked, max(now, *asked) + 1e-3


@dataclass(frozen=True, slots=True)
class IntakeState:
    """What decides whether a new message is answered."""

    place: Place
    settings: Settings
    partner: bool  # The bot has answered the author in this thread, which is not muted.
    needs_listen_notice: bool  # An admin has set `listen`, and the bot has not said so here.
    in_thread: bool = False  # The message is in a thread that the bot knows.
    unread: bool = False  # The thread has messages that the bot let pass.
    absent: bool = False  # The bot was last known to be out of the channel.
    learned: bool = False  # The channel's past was read too.
    left_to_people: bool = False  # Somebody else has joined the thread, and the bot has not been mentioned since.
    joins: bool = False  # The bot has answered others in this thread, and not the author.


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
    unchecked: frozenset[str] = frozenset()  # The bot is out of these pools of the server.
    knowledge: tuple[str, ...] = ()  # The server has these pools of knowledge.
    ignored: frozenset[str] = frozenset()  # The server ignores these members.
    has_solutions: bool = False  # Somebody has marked a solution on the server.

    @property
    def has_unread(self) -> bool:
        """Whether it is a thread with messages that the bot has yet to read back."""
        return bool(self.place.parent) and (self.unread or not self.joined)


@dataclass(frozen=True, slots=True)
class Turn:
    state: SessionState
    request_id: str
    position: float
    created: float
    owner: str
    request: Message | None  # This is None once the question is erased.
    reply: Message | None  # This was written, but perhaps not delivered.
    unasked: bool = False  # True for a digest or an automatic answer.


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
    prompt: str | None  # This is JSON, or None once something in it is erased.
