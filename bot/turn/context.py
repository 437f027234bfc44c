"""What the steps of a turn work with."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from bot.concurrency.fairness import FairGate
from bot.concurrency.tasks import Tasks
from bot.core import Core
from bot.domain.messages import Entry, Message, Said
from bot.domain.places import Place
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.prompt.layout import Question
from bot.settings.policy import Policy
from bot.turn.delivery import Pacer
from bot.turn.in_flight import InFlight

if TYPE_CHECKING:
    from bot.turn.kinds import Kind
    from bot.turn.origins import Origin

_MOST_NOTICES = 2_000  # No notice is posted while so many side tasks are under way.


class Heard(list[Entry]):
    def __init__(self, channel: str) -> None:
        self.channel = channel


class Shared:
    """What all the turns of one process share."""

    def __init__(self, core: Core) -> None:
        self.core, self.process = core, secrets.token_hex(6)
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


@dataclass(slots=True)
class OpenTurn:
    """A turn while this process works on it."""

    shared: Shared
    place: Place
    origin: "Origin"
    kind: "Kind"
    state: SessionState = field(init=False)
    request: Message | None = None
    reply: Message | None = None  # An earlier try stored this, and may not have posted it.
    question: Question | None = None  # This is kept for an attempt with a shorter prompt.
    memory_limit: int | None = None  # This is set, in tokens, once the model's server has refused a longer prompt.
    shrinks: int = 0

    def load(self, state: SessionState, request: Message | None, reply: Message | None = None) -> None:
        self.state, self.place, self.request, self.reply, self.question = state, state.place, request, reply, None

    @property
    def core(self) -> Core:
        return self.shared.core

    @property
    def asker(self) -> str:
        return self.request.author_id if self.request else ""

    @property
    def policy(self) -> Policy:
        policy = self.core.policy(self.place, self.state.settings)
        return replace(policy, **self.origin.overrides) if self.origin.overrides else policy

    async def reader(self, state: SessionState, policy: Policy, *, named: bool = False) -> Reader:
        return await open_reader(self.core, state, policy, self.asker, named=named, private=self.origin.private)
