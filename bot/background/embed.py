"""Gives members' messages their vectors. The bot's own get none, so that its mistakes do not become memory."""

from bot.background.job import Job
from bot.domain.errors import ModelError
from bot.monitoring.spending import LOCAL

_LOCAL_BATCH, _PAID_BATCH = 64, 128


async def step(job: Job) -> bool:
    """Works through the session's whole pool in the order of ids, so one index look-up finds what is still missing."""
    if (embedder := job.embedder) is None:
        return False
    search, pool, free = job.store.search, job.place.pool, embedder.name.startswith(LOCAL)
    batch = _LOCAL_BATCH if free else _PAID_BATCH
    lacking, outdated = await search.unembedded(pool, embedder.name, batch)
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
        async with job.account.spending("embedding", embedder.name, sum(map(job.count, texts)), 0):
            vectors = await embedder.embed(texts)
    rows = dict(zip(lacking, (row.tobytes() for row in quantised(vectors)), strict=True))
    await search.add_vectors(job.place.server, pool, embedder.name, rows)
    return len(lacking) == batch
