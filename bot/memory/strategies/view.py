"""What a strategy is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from bot.domain.conversations import Labels
from bot.domain.facts.fact import Fact
from bot.domain.messages import Count, Derivation, Message
from bot.memory.memory_source import MemorySource
from bot.memory.prompt.recalled import Recalled
from bot.settings.policy import Policy


@dataclass(frozen=True, slots=True)
class View:
    source: MemorySource
    policy: Policy
    question: Message
    tokens: int  # So much of the limit is left after notes.
    room: int  # So much of the context window is left.
    count: Count
    in_thread: bool = False  # In a thread, all of the session is one conversation.


@dataclass(frozen=True, slots=True)
class Memory:
    recent: Sequence[Message] = ()  # oldest first
    summary: str = ""
    recalled: Sequence[Message] = ()  # best first
    facts: str = ""
    fact_sources: Sequence[Fact] = ()
    spare: int | None = None  # A summary is due once the session grows by more tokens than this.
    labels: Labels = field(default_factory=dict)
    filled: Recalled | None = None  # If it still holds `recalled`, that need not be laid out again.


@dataclass(frozen=True, slots=True)
class Strategy:
    select: Callable[[View], Awaitable[Memory]]
    help: str  # `/memory help NAME` shows it.
    derives: tuple[Derivation, ...] = ()
    reaches: bool = False  # True if it reads beyond its own session.
    official: bool = False  # True if official answers that match come before what it chooses.
    follows: bool = True  # True if it shows a stretch of the newest messages.
    limited: bool = True  # True if the `tokens` setting binds it.
