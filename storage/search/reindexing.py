"""Brings what an earlier release stored up to date: it masks keys, and renews the indexes of messages and facts.

It goes from the newest message to the oldest in short transactions, and a later start goes on where it stopped.
Until then, keys are masked as text is read.
"""

import asyncio
import re
import time
from collections.abc import Collection, Sequence
from itertools import accumulate

from bot.domain.facts.fact import Fact
from bot.domain.facts.fact import terms as fact_terms
from bot.domain.text.message_traits import ASKS, HAS_QUESTION
from bot.domain.text.secrets import MASK, load_scanner, masked, spans
from bot.domain.text.terms import terms
from storage.engine.database import Row, Tables, Tx, as_method, reads, writes, writes_to_server
from storage.erasure import hiding
from storage.search import keywords, vectors
from storage.tables import facts, jobs, reply_sources, text_slots
from storage.tables.rows import TERMS_ID

_MESSAGES, _TOKENS = 500, 100_000  # the size of a batch
_REWRITES = 10  # in one transaction
_JSON_ESCAPE = re.compile(r"\\.")
_SYMBOL = re.compile(r"[+#♯＋＃﹢﹟]|[.．][nｎ]", re.IGNORECASE)
_ROW = "SELECT text, text_slot, session, chunk FROM messages WHERE id = $1 AND hidden = 0"
_SHORTEST = 12  # A shorter secret may be an ordinary word, so it is not looked for in replies.
_MOST = 20  # At most this many of a message's secrets, and of each one's terms, are looked up.


class Reindexing(Tables):
    _unscrubbed = False  # The bytes of a masked key may still be in the files.

    async def run(self, batches: float = float("inf")) -> None:
        personas = await self._personas()
        if personas and (personas := await asyncio.to_thread(lambda: [row for row in personas if spans(row[2])])):
            await self._mask_personas(personas)
            self._unscrubbed = True
        while batches > 0 and (batch := await self._next()):
            first, messages, known, prompts = batch
            with_keys, entries, exposed = await asyncio.to_thread(_changes, messages, prompts)
            for at in range(0, len(entries), _REWRITES):
                await self._rewrite(entries[at : at + _REWRITES])
            for server, id in with_keys:
                await self._mask(server, id)
            await self._finish(first, await asyncio.to_thread(_fact_keys, known), exposed)
            if with_keys or exposed or self._unscrubbed:
                self._unscrubbed = not await self.database.scrub()
            batches -= 1
        self._unscrubbed = self._unscrubbed and not await self.database.scrub()

    async def prepare(self) -> None:
        """Old rows are masked within a read, which may run on the event loop and cannot wait for the scanner."""
        if await self.database.read(lambda tx: tx.value("SELECT 1 FROM reindexing")):
            await load_scanner()

    @reads
    async def _personas(self, tx: Tx) -> Sequence[Row]:
        return await tx.rows("SELECT server, channel, value FROM settings WHERE name = 'persona'")

    @reads
    async def _next(self, tx: Tx) -> tuple[int, Sequence[Row], Sequence[Row], Sequence[Row]] | None:
        """Returns the batch's lowest id (0 if none is left), its messages, their facts and its replies' prompts."""
        if (below := await tx.value("SELECT below FROM reindexing")) is None:
            return None
        sizes = await tx.rows("SELECT id, tokens FROM log WHERE id < $1 ORDER BY id DESC LIMIT $2", below, _MESSAGES)
        before = accumulate((size for _, size in sizes), initial=0)
        ids = [id for (id, _), tokens in zip(sizes, before, strict=False) if tokens < _TOKENS]
        messages = await tx.rows(
            "SELECT m.server, m.id, m.text, CAST(terms.words AS TEXT), terms.traits FROM messages m "
            f"LEFT JOIN terms ON {TERMS_ID[tx.dialect]} = m.id WHERE m.id IN [$1] AND m.hidden = 0",
            ids,
        )
        known = await tx.rows(
            "SELECT m.server, m.time, f.message, f.number, f.subject_id, (SELECT body FROM texts WHERE id = f.slot) "
            "FROM facts f JOIN log m ON m.id = f.message WHERE f.message IN [$1]",
            ids,
        )
        prompts = await tx.rows("SELECT reply, body FROM prompts JOIN texts ON id = slot WHERE reply IN [$1]", ids)
        return min(ids, default=0), messages, known, prompts

    _rewrite = writes(as_method(keywords.rewrite))

    @writes_to_server
    async def _mask(self, tx: Tx, server: str, id: int) -> None:
        """A reply may repeat a key without the words by which it was known, so the key itself is looked for there."""
        if not (found := await tx.rows(_ROW, id)):
            return
        text, _, session, _ = found[0]
        keys = {text[start:end] for start, end in spans(text)[:_MOST] if end - start >= _SHORTEST}
        holders: set[int] = set()
        for words in filter(None, map(terms, keys)):
            holders.update(await keywords.holders_of_all(tx, server, words[:_MOST], id))
        replies = await tx.column("SELECT id FROM log WHERE id IN [$1] AND role = 'assistant'", list(holders))
        for reply in replies:
            await _mask_text(tx, server, reply, keys)
        await _mask_text(tx, server, id, ())
        # The prompts that drew on it may hold it in the same way, from a summary or a fact.
        sql = "SELECT reply FROM sources WHERE session = $1 AND last_id >= $2 AND first_id <= $2"
        await reply_sources.drop_prompts(tx, await tx.column(sql, session, id))

    @writes
    async def _mask_personas(self, tx: Tx, personas: Sequence[Row]) -> None:
        """Each row is a server, a channel and a text. A persona that an admin has changed meanwhile stays."""
        sql = "UPDATE settings SET value = $4 WHERE server = $1 AND channel = $2 AND name = 'persona' AND value = $3"
        await tx.run_many(sql, [(*row, masked(row[2])) for row in personas])

    @writes
    async def _finish(self, tx: Tx, first: int, keys: Sequence[Row], exposed: Sequence[int]) -> None:
        for server in sorted({key[0] for key in keys}):
            await tx.lock(server)
        await tx.run_many(
            "INSERT INTO fact_keys SELECT CAST($1 AS BIGINT), CAST($2 AS DOUBLE PRECISION), message, number FROM facts "
            "WHERE message = $3 AND number = $4 ON CONFLICT DO NOTHING",  # The fact may have been erased meanwhile.
            [key[1:] for key in keys],
        )
        await reply_sources.drop_prompts(tx, exposed)
        await tx.run("UPDATE reindexing SET below = $1 WHERE below > $1", first)
        await tx.run("DELETE FROM reindexing WHERE below = 0")


async def _mask_text(tx: Tx, server: str, id: int, keys: Collection[str]) -> None:
    for old, slot, session, chunk in await tx.rows(_ROW, id):
        text = masked(old)
        for key in keys:
            text = text.replace(key, MASK)
        if text == old:
            return
        await hiding.drop_text(tx, [(id, slot, chunk)])
        await tx.run("UPDATE log SET text_slot = $2 WHERE id = $1", id, await text_slots.put(tx, text))
        await keywords.rewrite(tx, [keywords.entry(server, id, text)])
        await tx.run("UPDATE sessions SET epoch = epoch + 1 WHERE session = $1", session)
        now = time.time()
        await jobs.wake(tx, [session], (("facts", now), ("summary", now)) if chunk else (("facts", now),))
        if await vectors.mark_outdated(tx, id):
            await jobs.wake(tx, [session], (("vectors", now),))


def _changes(
    messages: Sequence[Row], prompts: Sequence[Row]
) -> tuple[list[tuple[str, int]], list[keywords.IndexRow], list[int]]:
    """Finds the messages with a secret, the others' outdated index rows, and the replies whose prompts have one."""
    with_keys, entries = [], []
    for server, id, text, words, traits in messages:
        if masked(text) != text:
            with_keys.append((server, id))
        elif words is not None:  # Notes are not indexed.
            _, new_words, new_traits = entry = keywords.entry(server, id, text)
            stored = {*words.replace("'", "").split()}  # PostgreSQL sorts and quotes the words.
            if {*new_words.split()} != stored or (new_traits ^ traits) & (ASKS | HAS_QUESTION):
                entries.append(entry)
    return with_keys, entries, [reply for reply, prompt in prompts if spans(_JSON_ESCAPE.sub(" ", prompt))]


def _fact_keys(rows: Sequence[Row]) -> list[Row]:
    keys: list[Row] = []
    for server, stated, message, number, subject_id, words in rows:
        if _SYMBOL.search(words):
            subject, aspect, relation, value = words.split("\n")
            fact = Fact(subject, relation, value, stated, "", message, (), subject_id=subject_id, aspect=aspect)
            keys += [(server, facts.key_of(server, term), stated, message, number) for term in fact_terms(fact)]
    return keys
