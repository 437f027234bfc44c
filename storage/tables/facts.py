"""Facts, and which messages have been read for them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from bot.domain.audience import Reach
from bot.domain.facts.fact import Fact
from bot.domain.messages import RECALL_ONLY, Message
from bot.domain.places import Place
from bot.domain.text.secrets import masked
from storage.engine.database import Row, Tables, Tx, reads, writes_to_server
from storage.tables import text_slots
from storage.tables.rows import all_visible, last_id, leading, select

_NEWEST_BY_TERM = """
    SELECT k.message, k.number FROM fact_keys k CROSS JOIN log m
    WHERE k.term = $1 AND m.id = k.message AND m.hidden = 0 AND m.pool || '' IN [$2] AND $3 IN ('', m.session || '')
        AND m.author_id NOT IN [$5]
        AND NOT EXISTS (SELECT 1 FROM passages p WHERE p.message = m.id AND p.author_id || '' IN [$5])
    ORDER BY k.time DESC, k.message DESC, k.number DESC LIMIT $4"""
_FACTS = """
    SELECT f.message, f.number, (SELECT body FROM texts WHERE id = f.slot), f.subject_id,
        m.time, m.session, m.external_id, m.speaker, m.author_id
    FROM facts f JOIN messages m ON m.id = f.message WHERE f.message IN [$1]"""
_SAME_BATCH = """
    SELECT message, batch FROM extractions WHERE batch IN (SELECT batch FROM extractions WHERE message IN [$1])"""


class Backlog(NamedTuple):
    messages: Sequence[Message]
    epoch: int
    next_id: int  # This is above every id in the session's pool.


async def forget(tx: Tx, ids: Sequence[int]) -> None:
    """Drops the facts of every batch that held one of these messages. The others in it are then read again."""
    marks = "DELETE FROM extraction_marks WHERE session IN (SELECT session FROM log WHERE id IN [$1])"
    await tx.run(marks, list(ids))
    if read := await tx.column(_SAME_BATCH, list(ids)):
        await text_slots.drop(tx, await tx.column("DELETE FROM facts WHERE message IN [$1] RETURNING slot", read))
        await tx.run("DELETE FROM fact_keys WHERE message IN [$1]", read)
        await tx.run("DELETE FROM extractions WHERE message IN [$1]", read)


class Facts(Tables):
    @reads
    async def count(self, tx: Tx, session_ids: Collection[str]) -> int:
        sql = "SELECT count(*) FROM log m JOIN facts f ON f.message = m.id WHERE m.session IN [$1]"
        return int(await tx.value(sql, list(session_ids)))

    @reads
    async def backlog(self, tx: Tx, session: str, limit: int) -> Backlog:
        if not (found := await tx.rows("SELECT pool, epoch FROM sessions WHERE session = $1", session)):
            return Backlog((), 0, 0)
        pool, epoch = found[0]
        start = await tx.value("SELECT below FROM extraction_marks WHERE session = $1", session)
        if start is None:
            start = await tx.value("SELECT min(id + 0) FROM log WHERE session = $1", session)
        if start is None:
            return Backlog((), epoch, 0)
        # `|| ''` keeps the planner on the pool's index, which is in the order of ids.
        unread = f"""
            {leading(tx, "m.pool", "$1")} AND m.id >= $2 AND m.session || '' = $3 AND m.role = 'user'
            AND (m.chunk IS NULL OR m.chunk <> {RECALL_ONLY})
            AND NOT EXISTS (SELECT 1 FROM extractions e WHERE e.message = m.id) ORDER BY m.pool, m.id LIMIT $4"""
        waiting = await select(tx, unread, pool, start, session, limit)
        return Backlog(waiting, epoch, 1 + await tx.value(f"SELECT {last_id(tx, '$1')}", pool))

    @writes_to_server
    async def mark(self, tx: Tx, place: Place, epoch: int, below: int) -> None:
        """Records that no message below an id is waiting, unless something was erased since `epoch`."""
        sql = """
            INSERT INTO extraction_marks SELECT session, CAST($2 AS BIGINT) FROM sessions
            WHERE session = $1 AND epoch = $3 ON CONFLICT (session) DO UPDATE SET below = excluded.below"""
        await tx.run(sql, place.session, below, epoch)

    @writes_to_server
    async def add(self, tx: Tx, server: str, batch: Sequence[int], found: Sequence[tuple[Fact, set[str]]]) -> bool:
        """Stores a batch's facts with their terms. Returns False if the batch was erased or read meanwhile."""
        read = await tx.value("SELECT 1 FROM extractions WHERE message IN [$1]", list(batch))
        if read or not await all_visible(tx, batch):
            return False
        await tx.run_many("INSERT INTO extractions VALUES ($1, $2)", [(message, min(batch)) for message in batch])
        for fact, terms in found:
            slot = await text_slots.put(tx, "\n".join((fact.subject, fact.aspect, fact.relation, fact.object)))
            which = (fact.message_id, fact.number)
            await tx.run("INSERT INTO facts VALUES ($1, $2, $3, $4)", *which, fact.subject_id, slot)
            keys = [(key_of(server, term), fact.time, *which) for term in terms]
            await tx.run_many("INSERT INTO fact_keys VALUES ($1, $2, $3, $4)", keys)
        return True

    @reads
    async def find(self, tx: Tx, reach: Reach, terms: Mapping[str, int]) -> list[Fact]:
        """Finds the newest facts in reach. `terms` says how many to read for each term."""
        if reach.only_author:  # A fact is read from several people's messages together.
            return []
        wanted: set[tuple[int, int]] = set()
        for term, limit in terms.items():
            where = key_of(reach.server, term), list(reach.pools), reach.only_session
            wanted.update(await tx.rows(_NEWEST_BY_TERM, *where, limit, list(reach.ignored)))
        if not (ids := list({message for message, _ in wanted})):
            return []
        members = defaultdict(list)
        for message, batch in await tx.rows(_SAME_BATCH, ids):
            members[batch].append(message)
        batch_of = {message: batch for batch in map(tuple, map(sorted, members.values())) for message in batch}
        return [_fact(row, batch_of[row[0]]) for row in await tx.rows(_FACTS, ids) if (row[0], row[1]) in wanted]


def key_of(server: str, term: str) -> int:
    """An index may keep stale copies of its keys, so the keys hold no words."""
    return int.from_bytes(blake2b(f"{server} {term}".encode(), digest_size=8).digest(), signed=True)


def _fact(row: Row, batch: tuple[int, ...]) -> Fact:
    message, number, words, subject_id, time, session, external_id, speaker, author_id = row
    subject, aspect, relation, value = map(masked, words.split("\n"))  # An old fact may hold a secret.
    return Fact(
        subject, relation, value, time, session, message, batch,
        subject_id=subject_id, aspect=aspect, number=number,
        external_id=external_id, speaker=speaker, hearsay=subject_id not in ("", author_id),
    )  # fmt: skip
