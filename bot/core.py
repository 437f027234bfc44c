"""The parts of a running bot, for the functions that do its work."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from weakref import WeakValueDictionary

from bot.concurrency.heavy import HeavyWork
from bot.concurrency.tasks import Foreground, Signal, Tasks
from bot.concurrency.threads import precounted
from bot.domain.documents import Readers
from bot.domain.errors import InputError
from bot.domain.messages import Clock, Count, Derivation
from bot.domain.places import Place
from bot.domain.ports import Embedder, Model, Platform
from bot.domain.records import Erased, JobsDue, Settings
from bot.domain.report import Report
from bot.memory.search.recall import Recall
from bot.memory.staff import Staff
from bot.memory.strategies import STRATEGIES
from bot.monitoring.metrics import Metrics
from bot.monitoring.spending import LOCAL, Account, Meter
from bot.settings.environment import Config
from bot.settings.policy import NAME, Policy
from storage.store import Store

DrawGraph = Callable[[Sequence[tuple[str, str, str]]], bytes | None]
# Each kind of background work waits so many seconds, so that one call serves several messages.
DELAYS: dict[Derivation, float] = {"summary": 0, "vectors": 1, "facts": 3}


class Core:
    def __init__(
        self,
        config: Config,
        store: Store,
        model: Model,
        embedder: Embedder | None,
        count: Count,
        draw_graph: DrawGraph,
        clock: Clock = time.time,
        readers: Readers | None = None,
        draw_questions: Callable[[Report], bytes] | None = None,
    ) -> None:
        self.config, self.store, self.model, self.embedder = config, store, model, embedder
        self.count, self.draw_graph, self.clock = count, draw_graph, clock
        self._readers, self.draw_questions = readers, draw_questions
        self.platforms: dict[str, Platform] = {}
        self.staff = Staff(self.platforms)
        self.metrics = Metrics()
        self.meter = Meter(store, clock, self.metrics, config)
        self.recall = Recall(store, embedder, config.recall_memory * 1_000_000)
        if embedder and not embedder.name.startswith(LOCAL):
            self.recall.charging = partial(self._embedding, embedder.name)
        self.metrics.recall_bytes.set_function(lambda: self.recall.size)
        self.on_erased: list[Callable[[str, Erased], None]] = []  # Each is called with the server.
        self.last_ignore: dict[str, float] = {}  # By server, this is when a member was last ignored, in monotonic time.
        self.requests, self.heavy = Foreground(), HeavyWork()
        self.work_due, self.scrub_due, self.sweep_due, self.absences_due = Signal(), Signal(), Signal(), Signal()
        self.documents_due, self.posts_due = Signal(), Signal()
        self.confirmations = Tasks(logging.INFO)
        self.being_confirmed = WeakValueDictionary[int, asyncio.Task[None]]()  # The keys are message ids.

    @property
    def readers(self) -> Readers:
        if not self._readers:
            raise InputError("this program was not set up to read documents")
        return self._readers

    def policy(self, place: Place, settings: Settings) -> Policy:
        return self.config.rules.policy(place, settings.here, self.own_name(place))

    async def policy_at(self, place: Place) -> Policy:
        return self.policy(place, await self.store.settings.at(place))

    def own_name(self, place: Place) -> str:
        ask = getattr(self.platforms.get(place.platform), "own_name", None)  # `isinstance(Named)` is slow on 3.11.
        return (ask and ask(place.server)) or NAME

    def connection(self, place: Place) -> Platform | None:
        """Returns the place's platform if this process is connected to its server."""
        platform = self.platforms.get(place.platform)
        return platform if platform and platform.connected and platform.serves(place.server) else None

    def account(self, place: Place, settings: Settings, member: str = "") -> Account:
        return Account(self.meter, place.server, self.config.rules.policy(place, settings.server), member)

    @asynccontextmanager
    async def _embedding(self, model: str, server: str, asker: str, text: str) -> AsyncIterator[None]:
        account = self.account(place := Place(server), await self.store.settings.at(place), asker)
        async with account.spending("embedding", model, self.count(text), 0):
            yield

    def derivations(self, policy: Policy) -> tuple[Derivation, ...]:
        """Returns the background work that a policy has a use for."""
        kinds = STRATEGIES[policy.strategy].derives if policy.respond else ()
        return tuple(kind for kind in kinds if kind != "vectors" or self.embedder)

    def jobs_due(self, kinds: Sequence[Derivation]) -> JobsDue:
        now = self.clock()
        return tuple((kind, now + DELAYS[kind]) for kind in kinds)

    async def prepare(self, server: str, *texts: str) -> Count:
        """Counts and indexes long texts before they are stored, so that no other write waits. Store with the result."""
        count = self.count
        for text in texts:
            await self.store.search.prepare(server, text)
            count = await precounted(count, text)
        return count

    def link(self, place: Place, message_id: str) -> str | None:
        platform = self.platforms.get(place.platform)
        return platform.reader.link(place, message_id) if platform and not place.is_knowledge else None
