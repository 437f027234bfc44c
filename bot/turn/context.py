"""What the steps of a turn work with."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from bot.concurrency.fairness import FairGate
from bot.concurrency.tasks import Tasks, report
from bot.concurrency.threads import off_loop
from bot.core import Core
from bot.domain import notices
from bot.domain.errors import BudgetError, ModelError, StaleError
from bot.domain.messages import Entry, Message, Said
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import CallUsage
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.prompt.build import TooLongError
from bot.memory.prompt.layout import Prompt, Question
from bot.memory.sources import Sources
from bot.memory.trust import Trust
from bot.settings.policy import Policy
from bot.turn.delivery import Pacer
from bot.turn.in_flight import InFlight

_MOST_NOTICES = 2_000  # No notice is posted while so many side tasks are under way.


class TakenOverError(Exception):
    """Another process now has the turn."""


class Heard(list[Entry]):
    def __init__(self, channel: str) -> None:
        self.channel = channel


class Shared:
    """What all the turns of one process share."""

    def __init__(self, core: Core, queue_post: Callable[[Place, str], None]) -> None:
        """`queue_post` takes up the stored, unasked answer to the question with that id."""
        self.core, self.process, self.queue_post = core, secrets.token_hex(6), queue_post
        self.gate, self.pacer, self.in_flight = FairGate(core.config.concurrency), Pacer(), InFlight()
        self.tasks = Tasks()  # These post notices and typing signs, and write automatic answers.
        self._heard = WeakValueDictionary[int, Heard]()
        core.on_erased.append(self.in_flight.announce)

    def listen(self, channel: str) -> Sequence[Entry]:
        """Collects the later messages of a channel and its threads, for as long as the caller holds the result."""
        heard = Heard(channel)
        self._heard[id(heard)] = heard
        return heard

    def hear(self, place: Place, said: Said) -> None:
        for heard in self._heard.values():
            if heard.channel == place.channel:
                heard.append(Entry(place, said))

    def say(self, place: Place, notice: str, message_id: str, *, beside_reply: bool = False) -> None:
        """A notice stands in for the message's reply, unless it is `beside_reply`."""
        if len(self.tasks) < _MOST_NOTICES:
            key = (f"notice:{message_id}", 1) if beside_reply else (message_id, 0)
            posting = self.core.platforms[place.platform].sender.post(place, notice, *key)
            self.tasks.spawn(f"A notice in {place.session}", posting)


class Origin(ABC):
    """Where a turn comes from, and where its answer goes. By default nothing is stored, and the answer is returned."""

    request_id = ""
    private = False  # True if only the asker sees the answer, which may then draw on all that the asker can read.
    written = ""  # This is a stored reply as members see it, if this process wrote it.
    overrides: ClassVar[Mapping[str, Any]] = {"strategy": "hybrid", "stream": "off"}  # These replace settings.
    _render: Callable[[str], str] = str

    async def begin(self, turn: "OpenTurn") -> str | None:
        """Loads the turn, and returns a notice if that must stand in for the answer."""
        await self.reload(turn)
        return None

    @abstractmethod
    async def reload(self, turn: "OpenTurn") -> None:
        """Loads the question and the session as they are now."""

    async def is_wanted(self, turn: "OpenTurn", policy: Policy) -> bool:
        return True

    async def question(self, turn: "OpenTurn") -> Question:
        assert turn.request
        return Question(turn.request)

    async def check(self, turn: "OpenTurn", sources: Sources) -> None:
        """Raises StaleError if the question or a source has changed since it was read."""
        if not await turn.core.store.turns.unchanged(turn.state, sources.ids, sources.summarised):
            raise StaleError

    def expect(self, render: Callable[[str], str], check: Callable[[], Awaitable[None]]) -> None:
        """`render` turns the model's next text into what members see, and `check` must pass before a first draft."""
        self._render = render

    def show_draft(self, turn: "OpenTurn", text: str) -> None:
        return None

    async def keep(self, turn: "OpenTurn", prompt: Prompt, completion: Completion, usage: CallUsage) -> None:
        usage.recorded = True
        await turn.core.meter.charge(usage)  # This comes first, so that nothing is awaited between check and post.
        await self.check(turn, prompt.sources)

    async def deliver(self, turn: "OpenTurn", text: str | None) -> str | None:
        return text and await off_loop(len(text), self._render, text)

    def fail(self, turn: "OpenTurn", error: Exception) -> str:
        """Returns the notice that is delivered instead of an answer."""
        report(f"The reply in {turn.place.session}", error)
        self.count(turn, "failed")
        return notices.failed(error) if isinstance(error, ModelError | BudgetError | TooLongError) else notices.FAULT

    def count(self, turn: "OpenTurn", outcome: str) -> None:
        turn.core.metrics.turns.labels(outcome).inc()


@dataclass(slots=True)
class OpenTurn:
    """A turn while this process works on it."""

    shared: Shared
    place: Place
    origin: Origin
    state: SessionState = field(init=False)
    policy: Policy = field(init=False)
    # This gives the model's text with its links, and the messages that it cites.
    linked: Callable[[str], tuple[str, list[Message]]] = field(init=False)
    request: Message | None = None
    reply: Message | None = None  # An earlier try stored this, and may not have posted it.
    question: Question | None = None  # This is kept for an attempt with a shorter prompt.
    memory_limit: int | None = None  # This is set, in tokens, once the model's server has refused a longer prompt.
    shrinks: int = 0
    trust: Trust | None = None  # If this is set, look-ups show only trusted sources.

    def load(self, state: SessionState, request: Message | None, reply: Message | None = None) -> None:
        self.state, self.place, self.request, self.reply, self.question = state, state.place, request, reply, None
        stored = (*state.settings.here, *self.origin.overrides.items())
        self.policy = self.core.config.rules.policy(self.place, stored, self.core.own_name(self.place))

    @property
    def core(self) -> Core:
        return self.shared.core

    @property
    def asker(self) -> str:
        return self.request.author_id if self.request else ""

    async def reader(
        self, state: SessionState, policy: Policy, *, named: bool = False, among: set[str] | None = None
    ) -> Reader:
        private = self.origin.private
        reader = await open_reader(self.core, state, policy, self.asker, named=named, private=private, among=among)
        return replace(reader, untrusted=self.trust.withheld) if self.trust else reader
