"""Gives vectors to members' messages and to knowledge. The bot's own get none, so its mistakes do not become memory."""

import asyncio
import math
import time

from bot.background.job import Job
from bot.domain.errors import BudgetError, ModelError
from bot.domain.places import is_document
from bot.monitoring.spending import LOCAL, Account

_LOCAL_BATCH, _PAID_BATCH = 1024, 128  # Among many texts, the local model finds more of one length to run together.
_LOCAL_CHARACTERS = 50_000  # They take about half a second, and other channels' messages wait for that long.
_PAID_PIECES = 32  # One such request a second is 500,000 tokens a minute, which leaves room under a rate limit.


async def step(job: Job) -> bool:
    """Works through the session's whole pool in the order of ids, so one index look-up finds what is still missing."""
    if (embedder := job.embedder) is None:
        return False
    search, pool, free = job.store.search, job.place.pool, embedder.name.startswith(LOCAL)
    documents, began = is_document(pool), time.monotonic()
    batch = _LOCAL_BATCH if free else _PAID_PIECES if documents else _PAID_BATCH
    room, briefly = _LOCAL_CHARACTERS if free else math.inf, free and not job.place.is_knowledge
    lacking, outdated = await search.unembedded(pool, embedder.name, batch, room, briefly=briefly)
    if not lacking:
        return False
    if not await embedder.load():
        raise ModelError(embedder.problem or "the embedding model is not ready")
    if outdated:
        await search.drop_vectors(pool, outdated)
        return True
    from bot.memory.search.vectors import quantised

    texts = list(lacking.values())
    if free:
        vectors = await embedder.embed(texts)
    else:
        if documents:
            await _leave_half(job.account)
        async with job.account.spending("embedding", embedder.name, sum(map(job.count, texts)), 0):
            vectors = await embedder.embed(texts)
    rows = dict(zip(lacking, (row.tobytes() for row in quantised(vectors)), strict=True))
    await search.add_vectors(job.place.server, pool, embedder.name, rows)
    more = len(lacking) == batch or sum(map(len, texts)) >= room
    if more and documents and not free:
        await asyncio.sleep(began + 1 - time.monotonic())
    return more


async def _leave_half(account: Account) -> None:
    """A manual would otherwise use up all that background work may spend, and chat would go without for days."""
    for limit in await account.limits():
        if 2 * account.meter.measure(await account.spent(limit), limit.budget) > limit.budget.amount:
            raise BudgetError("half of today's budget is spent, and documents leave the rest to chat")
