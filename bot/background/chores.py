"""Work that recurs for as long as the bot runs."""

from collections.abc import Sequence
from functools import partial

from bot.background.worker import Queue, work
from bot.concurrency.tasks import Signal, Tasks
from bot.core import Core
from bot.domain import limits
from bot.forgetting import erase, retention
from bot.forgetting.offline_changes import recheck_returns
from bot.memory.strategies import STRATEGIES

_SWEEP_SECONDS = 600


class Chores:
    def __init__(self, core: Core) -> None:
        self._core, self.tasks, self.sweep_due = core, Tasks(), Signal()
        self._unscrubbed = True  # a process may have died between hiding and scrubbing

    def start(self, only_server: str, queues: Sequence[Queue] = ()) -> None:
        core, repeat = self._core, self.tasks.repeat
        self.tasks.spawn("Background work", work(core, only_server, queues))
        self.tasks.spawn("Indexing", self._index_stale())
        repeat("Scrubbing erased text", self.scrub, 2, core.scrub_due)
        repeat("Applying retention", self.sweep, _SWEEP_SECONDS, self.sweep_due)
        if (grace := core.config.removal_grace) < _SWEEP_SECONDS:  # not the whole sweep, which visits every server
            repeat("Erasing removed servers", partial(erase.erase_removed_servers, core), max(grace, 1))
        repeat("Renewing the keyword index", core.store.reindexing.run, _SWEEP_SECONDS)
        if not only_server:
            repeat("Rechecking channels", partial(recheck_returns, core), 60, core.recheck_due)

    async def scrub(self) -> None:
        await self._core.meter.charge()
        owed, self._unscrubbed = self._unscrubbed, True
        self._unscrubbed = not await erase.scrub(self._core, always=owed)

    async def sweep(self) -> None:
        await erase.erase_removed_servers(self._core)
        await retention.expire_everywhere(self._core)
        while await self._core.store.chunks.prune(self._core.clock() - limits.CATCH_UP_NOTE_DAYS * 86_400):
            pass

    async def _index_stale(self) -> None:
        core = self._core
        if core.embedder:
            stale = await core.store.search.stale_sessions(core.embedder.name)
            await core.store.jobs.wake(stale, core.jobs_due(["vectors"]))
            if "vectors" in STRATEGIES[core.config.rules.base["strategy"]].derives:
                await core.embedder.load()  # or the first question after a start would go by keywords alone
