"""Runs readings as jobs of the queue, so that each outlives a restart and is run by one process at a time."""

import asyncio
from contextlib import suppress
from functools import partial

from bot.background.worker import LEASE, Queue, drain, run_step
from bot.core import Core
from bot.documents.notice import tell_finished
from bot.documents.reading import Reading
from bot.documents.storing import allowance
from bot.domain.documents import Source
from bot.domain.errors import BackscrollError, InputError, StaleError
from bot.domain.places import Place
from bot.domain.records import Claim

POLL_SECONDS = 30
_AT_ONCE, _A_SERVER = 4, 2


def queue(core: Core) -> Queue:
    return Queue(["documents"], _AT_ONCE, partial(_step, core), a_server=_A_SERVER)


async def look_after(core: Core, only_server: str = "") -> None:
    """Posts the notices of readings that have ended, and begins those that are due."""
    for server in await core.store.documents.needing_work(core.clock()):
        if only_server in ("", server) and core.config.allows(Place(server)):
            await tell_finished(core, server)
            await core.store.documents.begin_due(server, core.clock())
            core.work_due.set()


async def read_now(core: Core, source: Source) -> Source | None:
    """Runs a reading to its end, or waits for the process that does. Returns None if the source was removed."""
    store = core.store
    while (current := await store.documents.source(source.id)) and current.reading:
        if source.server in await store.servers.removed_by(float("inf")):
            raise InputError("the bot has been removed from that server")
        if not (claim := await store.jobs.claim(["documents"], float("inf"), core.clock(), LEASE, source.job, [])):
            await asyncio.sleep(0.5)
        elif not await run_step(core, claim, step=partial(_step, core, takes_turns=False)):
            raise BackscrollError("the reading has stopped; the log says why, and a running bot will go on with it")
    if current:
        await drain(core, current.pool, ["vectors"])
    return current


async def _step(core: Core, claim: Claim, takes_turns: bool = True) -> bool:
    source = await core.store.documents.source(Place(claim.session).root_id)
    if not (source and source.reading):
        core.documents_due.set()
        return False
    with suppress(StaleError):
        if source.kind == "file":  # Only the process that was given the file had its bytes.
            await core.store.document_readings.finish(source, "its reading was cut short; attach it again", None, 0)
        else:
            await Reading(core, source, await allowance(core, source.server), takes_turns).run()
    return True
