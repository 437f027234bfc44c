"""Whether the bot can do its job right now: each platform's connection, and the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from prometheus_client import Gauge

from bot.concurrency.tasks import Tasks, report
from bot.domain.errors import BackscrollError
from bot.domain.ports import Platform
from bot.monitoring.metrics import Metrics
from storage.engine.last_fault import Watched

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 3  # for the trial write of a health check
_ROUND = 2  # seconds between looks at the database


class Health:
    def __init__(self, platforms: Mapping[str, Platform], metrics: Metrics, database: Watched) -> None:
        self._platforms, self._database, self._trials = platforms, database, Tasks()
        self.registry = metrics.registry
        metrics.tasks.set_function(lambda: len(asyncio.all_tasks()))
        for platform in platforms.values():
            metrics.connected.labels(platform.name).set_function(partial(getattr, platform, "connected"))
        working = Gauge("backscroll_database_ok", "0 after a recent fault", registry=self.registry)
        working.set_function(lambda: not database.fault)

    async def report(self) -> dict[str, Any]:
        if not self._trials:  # Overlapping checks share one trial write.
            self._trials.spawn("A trial write", self._try(self._database.try_writing))
        try:
            await asyncio.wait_for(self._trials.wait(), _TIMEOUT_SECONDS)
            fault = self._database.fault
        except TimeoutError:
            fault = (
                self._database.fault or f"a write has waited over {_TIMEOUT_SECONDS} s: the database is locked or slow"
            )
        connected = {name: platform.connected for name, platform in self._platforms.items()}
        return {
            "ok": all(connected.values()) and not fault,
            "platforms": {name: {"connected": state} for name, state in connected.items()},
            "database": {"ok": not fault, "fault": fault or None},
        }

    async def watch(self) -> None:
        said = ""
        try:
            while True:
                await asyncio.sleep(_ROUND)
                await self._try(self._database.check_schema)
                if said:
                    await self._try(self._database.try_writing)
                if (fault := self._database.fault) != said:
                    said = fault
                    log.log(logging.ERROR if fault else logging.INFO, "%s", fault or "The database works again")
        finally:
            await self._trials.stop()

    async def _try(self, check: Callable[[], Awaitable[None]]) -> None:
        """A failed check must not stop the bot. The database keeps an expected error as its `fault`."""
        try:
            with suppress(BackscrollError):
                await check()
        except Exception as error:
            report("A check of the database", error)
