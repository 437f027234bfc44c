"""What the core and storage hand each other, besides messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from bot.domain.messages import Count, JobKind
from bot.domain.model_calls import Completion

POSTINGS = 8000  # the newest holders of a term that are read
OPENING = 300  # the characters of a message in which the name of whom it addresses is sought
AUTO_ANSWER, AUTO_ANSWER_UNPOSTED = "auto-answer", "auto-answer, not posted"  # purposes in `usage`

JobsDue = tuple[tuple[JobKind, float], ...]  # background work, with the time at which each is due
Stored = tuple[tuple[str, str], ...]  # (setting, text) pairs: the server's, then the channel's


@dataclass(frozen=True, slots=True)
class Settings:
    server: Stored = ()
    channel: Stored = ()
    expires: bool = False  # some place on the server has a retention of its own

    @property
    def here(self) -> Stored:
        return self.server + self.channel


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
    digests: bool = False  # with `before`: those, in place of what members wrote


@dataclass(frozen=True, slots=True)
class Erased:
    ids: frozenset[int] = frozenset()
    sessions: frozenset[str] = frozenset()
    selected: int = 0  # the rest are replies that went with them


class AuditEntry(NamedTuple):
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
    kind: JobKind
    server: str
    wakes: int  # how often it was asked for, so that a request during a step is not lost
    failures: int


class SummaryNode(NamedTuple):
    """A node of a session's summary tree."""

    id: int
    level: Literal["chunk", "section", "digest"]
    position: float
    section: int | None
    through: int | None
    text: str | None
    share: int | None = None  # the tokens that a digest was made to fit


class ChunkNotes(NamedTuple):
    message_ids: Sequence[int]
    notes: Sequence[tuple[str, Sequence[int]]]  # each with the ids of the messages that it cites


@dataclass(slots=True)
class CallUsage:
    """One call's cost: our own count, until the provider gives its own."""

    server: str
    day: str
    member: str
    purpose: str
    model: str
    prompt_tokens: int
    completion_tokens: int = 0
    recorded: bool = False  # a reply's is written in the reply's own transaction

    def settle(self, completion: Completion, count: Count) -> None:
        self.prompt_tokens = completion.prompt_tokens or self.prompt_tokens
        self.completion_tokens = completion.completion_tokens or count(
            "".join([completion.text, *map(str, completion.calls)])
        )


@dataclass(frozen=True, slots=True)
class Summary:
    parts: tuple[str, ...] = ()  # the digest, then the summaries of later chunks
    covered: frozenset[int] = frozenset()  # those chunks of the messages read with it that it covers
    lacking: bool = False  # some chunk still waits for its summary


class Cursor(NamedTuple):
    """The last of each that has been seen."""

    message: int = 0
    vector: int = 0
    erasure: int = 0


@dataclass(frozen=True, slots=True)
class Changes:
    """What a pool has gained and lost since a process last looked."""

    cursor: Cursor  # after these changes
    afresh: bool  # all that was known before is void
    erased: Sequence[int]
    # id, session, position, author's id, speaker, tokens, traits, platform's id, the id replied to, the text's opening
    messages: Sequence[Sequence[Any]]
    vectors: Sequence[tuple[int, bytes]]  # a message's id, and one signed byte a dimension
    more: bool
