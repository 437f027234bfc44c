"""Work that recurs for as long as the bot runs."""

from collections.abc import Sequence
from functools import partial

from bot.background.worker import Queue, work
from bot.concurrency.tasks import Signal, Tasks
from bot.core import Core
from bot.domain import limits
from bot.forgetting import erase, offline_changes, retention
from bot.memory.strategies import STRATEGIES

_EXPIRY_SECONDS = 600


class Chores:
    def __init__(self, core: Core) -> None:
        self._core, self.tasks, self.expiry_due = core, Tasks(), Signal()
        self._unscrubbed = True  # A process may have died between hiding and scrubbing.

    def start(self, only_server: str, queues: Sequence[Queue]) -> None:
        core, repeat = self._core, self.tasks.repeat
        self.tasks.spawn("Background work", work(core, only_server, queues))
        self.tasks.spawn("Indexing", self._index_stale())
        repeat("Scrubbing erased text", self.scrub, 2, core.scrub_due)
        repeat("Applying retention", self.expire, _EXPIRY_SECONDS, self.expiry_due)
        if (grace := core.config.removal_grace) < _EXPIRY_SECONDS:  # `expire` visits every server.
            repeat("Erasing removed servers", partial(erase.erase_removed_servers, core), max(grace, 1))
        repeat("Renewing the keyword index", core.store.reindexing.run, _EXPIRY_SECONDS)
        if not only_server:
            returns = partial(offline_changes.look_for_returns, core)
            repeat("Looking for returns to channels", returns, min(max(grace, 1), 3600), core.absences_due)
            for name, platform in core.platforms.items():
                # A platform's events can arrive before it reports its connection.
                self.tasks.spawn("Beginning a sweep", core.store.sweeps.begin(name, None, core.clock()))
                repeat("Looking for missed deletes", partial(offline_changes.sweep, core, platform), 1, core.sweep_due)

    async def scrub(self) -> None:
        await self._core.meter.charge()
        owed, self._unscrubbed = self._unscrubbed, True
        self._unscrubbed = not await erase.scrub(self._core, always=owed)

    async def expire(self) -> None:
        await erase.erase_removed_servers(self._core)
        await erase.erase_replaced_answers(self._core)  # A process may have died just after it stored the new one.
        await erase.erase_removed_sources(self._core)
        await self._core.store.desk.forget_causes(self._core.clock())
        await retention.expire_everywhere(self._core)
        while await self._core.store.drafts.expire(self._core.clock()):
            pass
        while await self._core.store.chunk_points.prune(self._core.clock() - limits.CATCH_UP_NOTE_DAYS * 86_400):
            pass

    async def _index_stale(self) -> None:
        core = self._core
        if core.embedder:
            stale = await core.store.search.stale_sessions(core.embedder.name)
            await core.store.jobs.wake(stale, core.jobs_due(["vectors"]))
            if "vectors" in STRATEGIES[core.config.rules.base["strategy"]].derives:
                await core.embedder.load()  # Otherwise the first question would go by keywords alone.
