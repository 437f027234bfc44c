"""What the steps of a turn work with."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from bot.concurrency.fairness import FairGate
from bot.concurrency.tasks import Tasks
from bot.core import Core
from bot.domain.messages import Attachment, Entry, Incoming, Said
from bot.domain.places import Place
from bot.domain.turns import SessionState, Turn
from bot.memory.prompt.layout import Question
from bot.settings.policy import Policy
from bot.turn.delivery import Delivery
from bot.turn.in_flight import InFlight
from bot.turn.pacing import Pacer

_MOST_NOTICES = 2_000  # side tasks under way; past this, a notice goes unsaid


class Heard(list[Entry]):
    def __init__(self, channel: str) -> None:
        self.channel = channel


class Shared:
    """What all the turns of one process share."""

    def __init__(self, core: Core) -> None:
        self.core, self.process = core, secrets.token_hex(6)
        self.gate, self.pacer, self.in_flight = FairGate(core.config.concurrency), Pacer(), InFlight()
        self.tasks = Tasks()  # notices and typing signs
        self._heard = WeakValueDictionary[int, Heard]()
        core.on_erased.append(self.in_flight.announce)

    def listen(self, channel: str) -> Sequence[Entry]:
        """The messages of a channel and its threads from now on, for as long as the caller holds the result."""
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
class Extras:
    """What a turn needs that is never stored."""

    images: Sequence[Attachment] = ()
    quoted_images: Sequence[Attachment] = ()
    unstored: Incoming | None = None  # the whole request, if its author has opted out
    withheld: Sequence[Said] = ()  # what it forwards of members who have opted out
    reread: bool = False  # its thread, even if the bot knows of nothing new there
    deleted: bool = False  # the unstored request was; an edit replaces it
    private: bool = False  # the reply is a command's answer, which the asker alone sees
    written: str = ""  # an unasked reply as members see it, with its links
    is_wanted: Callable[[Core], Awaitable[bool]] | None = None


@dataclass(slots=True)
class OpenTurn:
    """A turn while this process works on it."""

    shared: Shared
    row: Turn  # read again after an erasure
    extras: Extras
    may_have_posted: bool = False  # an earlier attempt did not end
    memory_limit: int | None = None  # in tokens, once the model's server has refused a longer prompt
    shrinks: int = 0
    read_from: Incoming | None = None  # the version of an unstored request that `row` holds
    kept: bool = False  # its reply has been stored
    question: Question | None = None  # kept for an attempt with a shorter prompt
    delivery: Delivery = field(init=False)

    def __post_init__(self) -> None:
        sender = self.core.platforms[self.place.platform].sender
        self.delivery = Delivery(sender, self.shared.pacer, self.place, self.row.request_id, self.may_have_posted)

    @property
    def core(self) -> Core:
        return self.shared.core

    @property
    def state(self) -> SessionState:
        return self.row.state

    @property
    def place(self) -> Place:
        return self.row.state.place

    @property
    def policy(self) -> Policy:
        policy = self.core.policy(self.place, self.state.settings)
        return replace(policy, strategy="hybrid", stream=False) if self.extras.private or self.row.unasked else policy
