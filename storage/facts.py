"""Facts, and which messages have been read for them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bot.memory.facts import Fact
from bot.places import Place
from bot.types import Message, Reach
from storage.database import Row, Tables, Tx, reads, writes
from storage.rows import MESSAGE, all_visible, messages

_FACT = """f.subject, f.relation, f.object, m.time, m.session, f.message,
    f.subject_id, f.aspect, f.number, m.external_id, m.speaker, m.author_id"""
_NEWEST_BY_TERM = f"""
    SELECT {_FACT} FROM fact_keys k CROSS JOIN messages m CROSS JOIN facts f
    WHERE k.server = $1 AND k.term = $2 AND m.id = k.message AND f.message = k.message AND f.number = k.number
        AND m.hidden = 0 AND m.pool IN [$3] AND ($4 = '' OR m.session = $4)
    ORDER BY k.time DESC, k.message DESC, k.number DESC LIMIT $5"""


@dataclass(frozen=True, slots=True)
class Backlog:
    """The first messages of a session that have not been read for facts, by id."""

    messages: Sequence[Message]
    epoch: int
    next_id: int  # above every id in the session's pool


async def forget(tx: Tx, ids: Sequence[int]) -> None:
    """Drops the facts of every batch that held one of these messages. The others in it are then read again."""
    marks = "DELETE FROM extraction_marks WHERE session IN (SELECT session FROM messages WHERE id IN [$1])"
    await tx.run(marks, list(ids))
    mates = "SELECT message FROM extractions WHERE batch IN (SELECT batch FROM extractions WHERE message IN [$1])"
    if read := [row[0] for row in await tx.rows(mates, list(ids))]:
        for table in ("fact_keys", "facts", "extractions"):
            await tx.run(f"DELETE FROM {table} WHERE message IN [$1]", read)


class Facts(Tables):
    @reads
    async def count(self, tx: Tx, session_ids: Collection[str]) -> int:
        sql = "SELECT count(*) FROM messages m JOIN facts f ON f.message = m.id WHERE m.session IN [$1]"
        return int(await tx.value(sql, list(session_ids)))

    @reads
    async def backlog(self, tx: Tx, session: str, limit: int) -> Backlog:
        if not (found := await tx.rows("SELECT pool, epoch FROM sessions WHERE session = $1", session)):
            return Backlog((), 0, 0)
        pool, epoch = found[0]
        start = await tx.value("SELECT below FROM extraction_marks WHERE session = $1", session)
        if start is None:
            start = await tx.value("SELECT min(id + 0) FROM messages WHERE session = $1", session)
        if start is None:
            return Backlog((), epoch, 0)
        # `|| ''` keeps the planner on the pool's index, which is in the order of ids.
        sql = f"""
            SELECT {MESSAGE} FROM messages m
            WHERE m.pool = $1 AND m.id >= $2 AND m.session || '' = $3 AND m.role = 'user' AND m.hidden = 0
                AND NOT EXISTS (SELECT 1 FROM extractions e WHERE e.message = m.id)
            ORDER BY m.id LIMIT $4"""
        waiting = messages(await tx.rows(sql, pool, start, session, limit))
        return Backlog(waiting, epoch, 1 + await tx.value("SELECT max(id) FROM messages WHERE pool = $1", pool))

    @writes
    async def mark(self, tx: Tx, place: Place, epoch: int, below: int) -> None:
        """Notes that nothing below an id is waiting, unless an erasure has made that doubtful."""
        await tx.lock(place.server)
        sql = """
            INSERT INTO extraction_marks SELECT session, CAST($2 AS BIGINT) FROM sessions
            WHERE session = $1 AND epoch = $3 ON CONFLICT (session) DO UPDATE SET below = excluded.below"""
        await tx.run(sql, place.session, below, epoch)

    @writes
    async def add(self, tx: Tx, server: str, batch: Sequence[int], found: Sequence[tuple[Fact, set[str]]]) -> bool:
        """Stores a batch's facts with the terms that find them. False if it was erased or read meanwhile."""
        await tx.lock(server)
        read = await tx.value("SELECT 1 FROM extractions WHERE message IN [$1]", list(batch))
        if read or not await all_visible(tx, batch):
            return False
        await tx.run_many("INSERT INTO extractions VALUES ($1, $2)", [(message, min(batch)) for message in batch])
        await tx.run_many(
            "INSERT INTO facts VALUES ($1, $2, $3, $4, $5, $6, $7)",
            [(f.message_id, f.number, f.subject, f.subject_id, f.aspect, f.relation, f.object) for f, _ in found],
        )
        await tx.run_many(
            "INSERT INTO fact_keys VALUES ($1, $2, $3, $4, $5)",
            [(server, term, fact.time, fact.message_id, fact.number) for fact, terms in found for term in terms],
        )
        return True

    @reads
    async def find(self, tx: Tx, reach: Reach, terms: Mapping[str, int]) -> list[Fact]:
        """The newest facts in reach for each term, up to its number."""
        rows: dict[tuple[object, ...], None] = {}
        for term, limit in terms.items():
            found = await tx.rows(_NEWEST_BY_TERM, reach.server, term, list(reach.pools), reach.only_session, limit)
            rows |= dict.fromkeys(map(tuple, found))
        return await _with_batches(tx, list(rows))


async def _with_batches(tx: Tx, rows: Sequence[Row]) -> list[Fact]:
    if not rows:
        return []
    sql = """
        SELECT batch, message FROM extractions
        WHERE batch IN (SELECT batch FROM extractions WHERE message IN [$1]) ORDER BY message"""
    members = defaultdict(list)
    for batch, message in await tx.rows(sql, list({row[5] for row in rows})):
        members[batch].append(message)
    batch_of = {message: batch for batch in map(tuple, members.values()) for message in batch}
    return [_fact(row, batch_of[row[5]]) for row in rows]


def _fact(row: Row, batch: tuple[int, ...]) -> Fact:
    subject, relation, value, time, session, message, subject_id, aspect, number, external_id, speaker, author_id = row
    return Fact(
        subject, relation, value, time, session, message, batch,
        subject_id=subject_id, aspect=aspect, number=number,
        external_id=external_id, speaker=speaker, hearsay=subject_id not in ("", author_id),
    )  # fmt: skip
