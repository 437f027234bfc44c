"""What the core and storage hand each other, besides messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from bot.domain.messages import Count, JobKind
from bot.domain.model_calls import Completion, Request

POSTINGS = 8000  # At most this many of a term's newest holders are read.
OPENING = 300  # The name of a message's addressee is sought in this many characters.
AUTO_ANSWER, AUTO_ANSWER_UNPOSTED = "auto-answer", "auto-answer, not posted"  # purposes in `usage`
FAILED_TRY = "failed try"  # This is the purpose of a call that failed and was billed.
FAILED_REPLY = "failed reply"  # Rows with this purpose count the replies that the model's failures lost, not calls.
STRANGERS = "strangers"  # In `usage`, this stands for all strangers' servers and DMs together.

JobsDue = tuple[tuple[JobKind, float], ...]  # Each kind of job comes with the time at which it is due.
Stored = tuple[tuple[str, str], ...]  # Each pair is a setting's name and its text. A later pair wins.


@dataclass(frozen=True, slots=True)
class Settings:
    server: Stored = ()
    channel: Stored = ()
    expires: bool = False  # True if some place on the server has a retention of its own.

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
    digests: bool = False  # With `before`, this selects digests instead of what members wrote.


@dataclass(frozen=True, slots=True)
class Erased:
    ids: frozenset[int] = frozenset()
    sessions: frozenset[str] = frozenset()
    selected: int = 0  # This many messages were selected.
    replies: int = 0  # This many replies went with them.
    answers: int = 0  # This many official answers went.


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
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class Claim(NamedTuple):
    """A job that this process has leased."""

    session: str
    kind: JobKind
    server: str
    wakes: int  # This counts the wake-ups, so that one during a step is not lost.
    failures: int


class SummaryNode(NamedTuple):
    id: int
    level: Literal["chunk", "section", "digest"]
    position: float
    section: int | None
    through: int | None
    text: str | None
    share: int | None = None  # The overall summary was made to fit this many tokens.


class ChunkPoints(NamedTuple):
    message_ids: Sequence[int]
    points: Sequence[tuple[str, Sequence[int]]]  # Each point comes with the ids of the messages that it cites.
    title_ids: Sequence[int] = ()  # Of these messages the model saw only the start, as their threads' titles.


@dataclass(slots=True)
class CallUsage:
    """Holds one call's cost. The tokens are the bot's own count until the provider gives its figures."""

    server: str
    day: str
    member: str
    purpose: str
    model: str
    prompt_tokens: int
    completion_tokens: int = 0
    recorded: bool = False  # A reply's usage is written in the reply's own transaction.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    hold: str = ""  # This names the call's reservation until the call is charged.
    strangers_day: str = ""  # This is the day in UTC, if the call counts toward the strangers' budget too.
    max_tokens: int | None = None  # The budget allows the answer this many tokens.
    lost_tries: list["CallUsage"] = field(default_factory=list)

    def metered(self, request: Request) -> Request:
        """Changes the request so that all its cost is bounded and counted."""
        return replace(request, max_tokens=request.max_tokens or self.max_tokens, on_lost_try=self._add_lost_try)

    def settle(self, completion: Completion, count: Count) -> None:
        self.prompt_tokens = completion.prompt_tokens or self.prompt_tokens
        self.completion_tokens = completion.completion_tokens or count(
            "".join([completion.text, *map(str, completion.calls)])
        )
        self.cached_tokens, self.cache_write_tokens = completion.cached_tokens, completion.cache_write_tokens

    def rows(self) -> list[tuple[str, Spending]]:
        """Returns the rows that the call adds to `usage`, each with its payer."""
        if not (self.prompt_tokens or self.completion_tokens):
            return []
        tokens = self.prompt_tokens, self.completion_tokens, self.cached_tokens, self.cache_write_tokens
        days = {self.server: self.day, STRANGERS: self.strangers_day}
        return [
            (payer, Spending(day, self.member, self.purpose, self.model, 1, *tokens))
            for payer, day in days.items()
            if day
        ]

    def _add_lost_try(self, completion: Completion) -> None:
        if completion.prompt_tokens == 0:  # The call itself was cancelled, and is charged for its prompt.
            self.completion_tokens += completion.completion_tokens or 0
            return
        self.lost_tries.append(replace(self, purpose=FAILED_TRY, hold="", lost_tries=[]))
        self.lost_tries[-1].settle(completion, len)


@dataclass(frozen=True, slots=True)
class Summary:
    parts: tuple[str, ...] = ()  # The overall summary comes first, then those of later chunks.
    covered: frozenset[int] = frozenset()  # The summary covers these of the chunks that were asked about.
    lacking: bool = False  # True if some chunk still waits for its summary.


class Cursor(NamedTuple):
    """Holds the last message, vector and erasure that a process has seen."""

    message: int = 0
    vector: int = 0
    erasure: int = 0
    to_embed: int = 0  # This is the last of those messages that is to get a vector.


@dataclass(frozen=True, slots=True)
class Changes:
    """What a pool has gained and lost since a process last looked."""

    cursor: Cursor
    afresh: bool  # True if all that was known of the pool must be dropped.
    erased: Sequence[int]
    # id, session, position, author's id, speaker, tokens, traits, platform's id, the id replied to, the text's opening
    messages: Sequence[Sequence[Any]]
    vectors: Sequence[tuple[int, bytes]]  # a message's id, and one signed byte a dimension
    more: bool
