"""What a strategy is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from bot.domain.conversations import Labels
from bot.domain.facts.fact import Fact
from bot.domain.messages import Count, Derivation, Message
from bot.memory.memory_source import MemorySource
from bot.settings.policy import Policy


@dataclass(frozen=True, slots=True)
class View:
    source: MemorySource
    policy: Policy
    question: Message
    tokens: int  # what is left of the limit for this strategy, after notes
    room: int  # what is left of the context window
    count: Count
    in_thread: bool = False  # so that all of the session is one conversation


@dataclass(frozen=True, slots=True)
class Memory:
    recent: Sequence[Message] = ()  # oldest first
    summary: str = ""
    recalled: Sequence[Message] = ()  # best first
    facts: str = ""  # as the model reads them
    fact_sources: Sequence[Fact] = ()
    spare: int | None = None  # a summary is due once the session grows by more tokens than this
    labels: Labels = field(default_factory=dict)  # of the sessions in `recalled`


@dataclass(frozen=True, slots=True)
class Strategy:
    select: Callable[[View], Awaitable[Memory]]
    derives: tuple[Derivation, ...] = ()
    reaches: bool = False  # it reads beyond its own session
    follows: bool = True  # it shows a stretch of the newest messages
    limited: bool = True  # `tokens` binds it
