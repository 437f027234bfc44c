"""Stores a model's points on a chunk for later catch-ups. They are dropped when any of their sources is.

A message that only gave a thread its title is listed under its negated id, so it does not count as having points.
"""

import json
from collections import defaultdict
from collections.abc import Sequence

from bot.domain.records import ChunkPoints
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from storage.engine.database import Tables, Tx, reads, writes, writes_to_server
from storage.tables import rows, text_slots

_HOLDING = "SELECT DISTINCT chunk FROM chunk_messages WHERE message IN [$1]"
_PRUNED_AT_ONCE = 100


async def _drop(tx: Tx, chunks: Sequence[int]) -> None:
    if chunks:
        await text_slots.drop(tx, await tx.column("DELETE FROM chunk_notes WHERE id IN [$1] RETURNING slot", chunks))
        await tx.run("DELETE FROM chunk_messages WHERE chunk IN [$1]", chunks)


async def forget(tx: Tx, message_ids: Sequence[int]) -> None:
    await _drop(tx, await tx.column(_HOLDING, [*message_ids, *(-number for number in message_ids)]))


class StoredPoints(Tables):
    @reads
    async def holding(self, tx: Tx, message_ids: Sequence[int]) -> list[ChunkPoints]:
        chunks, members = await tx.column(_HOLDING, list(message_ids)), defaultdict[int, list[int]](list)
        for chunk, message in await tx.rows("SELECT chunk, message FROM chunk_messages WHERE chunk IN [$1]", chunks):
            members[chunk].append(message)
        sql = "SELECT id, (SELECT body FROM texts WHERE texts.id = slot) FROM chunk_notes WHERE id IN [$1] ORDER BY id"
        return [
            ChunkPoints(
                sorted(number for number in members[chunk] if number > 0),
                [(masked(point), ids) for point, ids in json.loads(points)],
                tuple(-number for number in members[chunk] if number < 0),
            )
            for chunk, points in await tx.rows(sql, chunks)
        ]

    @writes_to_server
    async def keep(self, tx: Tx, server: str, chunk: ChunkPoints, now: float) -> None:
        """Stores nothing if one of the chunk's messages or titles was erased meanwhile."""
        if await rows.all_visible(tx, [*chunk.message_ids, *chunk.title_ids]):
            slot = await text_slots.put(tx, storable(json.dumps(chunk.points, ensure_ascii=False)))
            number = await tx.insert("INSERT INTO chunk_notes (made, slot) VALUES ($1, $2)", now, slot)
            sources = [*chunk.message_ids, *(-id for id in chunk.title_ids)]
            await tx.run_many("INSERT INTO chunk_messages VALUES ($1, $2)", [(id, number) for id in sources])

    @writes
    async def prune(self, tx: Tx, before: float) -> bool:
        """Drops some of the points that were made before a time. Returns False if there were none."""
        old = await tx.column(
            "SELECT id FROM chunk_notes WHERE made < $1 ORDER BY id LIMIT $2", before, _PRUNED_AT_ONCE
        )
        await _drop(tx, old)
        return bool(old)
