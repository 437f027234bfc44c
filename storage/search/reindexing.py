"""Gives messages and facts that were indexed before schema 6 their words with symbols, such as C++ and .NET.

It goes from the newest message to the oldest in short transactions, and a later start goes on where it stopped.
"""

import asyncio
import re
from collections.abc import Sequence
from itertools import accumulate

from bot.domain.facts.fact import Fact
from bot.domain.facts.fact import terms as fact_terms
from bot.domain.text.terms import has_symbol, terms
from storage.engine.database import Row, Tables, Tx, reads, writes
from storage.search import keywords, unindexing
from storage.tables import facts
from storage.tables.rows import TERMS_ID

_MESSAGES, _TOKENS = 500, 100_000  # read at a time
_REWRITES = 10  # in one transaction
_SYMBOL = re.compile(r"[+#♯＋＃﹢﹟]|[.．][nｎ]", re.IGNORECASE)


class Reindexing(Tables):
    async def run(self, batches: float = float("inf")) -> None:
        while batches > 0 and (batch := await self._next()):
            first, messages, known = batch
            entries = await asyncio.to_thread(_entries, messages)
            for at in range(0, len(entries), _REWRITES):
                await self._rewrite(entries[at : at + _REWRITES])
            await self._finish(first, await asyncio.to_thread(_fact_keys, known))
            batches -= 1

    @reads
    async def _next(self, tx: Tx) -> tuple[int, Sequence[Row], Sequence[Row]] | None:
        """The batch's lowest id, or 0 if none is left; its messages; and their facts."""
        if (below := await tx.value("SELECT below FROM reindexing")) is None:
            return None
        sizes = await tx.rows("SELECT id, tokens FROM log WHERE id < $1 ORDER BY id DESC LIMIT $2", below, _MESSAGES)
        before = accumulate((size for _, size in sizes), initial=0)
        ids = [id for (id, _), tokens in zip(sizes, before, strict=False) if tokens < _TOKENS]
        messages = await tx.rows(
            "SELECT server, id, text FROM messages WHERE id IN [$1] AND hidden = 0 AND role <> 'note'", ids
        )
        known = await tx.rows(
            "SELECT m.server, m.time, f.message, f.number, f.subject_id, (SELECT body FROM texts WHERE id = f.slot) "
            "FROM facts f JOIN log m ON m.id = f.message WHERE f.message IN [$1]",
            ids,
        )
        return min(ids, default=0), messages, known

    @writes
    async def _rewrite(self, tx: Tx, entries: Sequence[keywords.Entry]) -> None:
        """A message that has been purged meanwhile stays out."""
        words = "$2::text::tsvector" if tx.dialect == "postgres" else "$2"
        sql = f"UPDATE terms SET words = {words}, traits = $3 WHERE {TERMS_ID[tx.dialect]} = $1"
        async with unindexing.overwriting(tx, secure=True):
            await tx.run_many(sql, entries)

    @writes
    async def _finish(self, tx: Tx, first: int, keys: Sequence[Row]) -> None:
        for server in sorted({key[0] for key in keys}):
            await tx.lock(server)
        await tx.run_many(
            "INSERT INTO fact_keys SELECT CAST($1 AS BIGINT), CAST($2 AS DOUBLE PRECISION), message, number FROM facts "
            "WHERE message = $3 AND number = $4 ON CONFLICT DO NOTHING",  # it may have been erased meanwhile
            [key[1:] for key in keys],
        )
        await tx.run("UPDATE reindexing SET below = $1 WHERE below > $1", first)
        await tx.run("DELETE FROM reindexing WHERE below = 0")


def _entries(messages: Sequence[Row]) -> list[keywords.Entry]:
    return [
        keywords.entry(server, id, text)
        for server, id, text in messages
        if _SYMBOL.search(text) and any(map(has_symbol, terms(text)))
    ]


def _fact_keys(rows: Sequence[Row]) -> list[Row]:
    keys: list[Row] = []
    for server, time, message, number, subject_id, words in rows:
        if _SYMBOL.search(words):
            subject, aspect, relation, value = words.split("\n")
            fact = Fact(subject, relation, value, time, "", message, (), subject_id=subject_id, aspect=aspect)
            keys += [(server, facts.key_of(server, term), time, message, number) for term in fact_terms(fact)]
    return keys
