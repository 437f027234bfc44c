"""Masks the secrets in messages and personas that an earlier release stored, and drops what was derived from them."""

import time
from collections.abc import Collection, Sequence

from bot.domain.text.secrets import MASK, masked, spans
from bot.domain.text.terms import terms
from storage.engine.database import Row, Tx
from storage.erasure import eraser
from storage.search import keywords, vectors
from storage.tables import jobs, reply_sources, text_slots

_ROW = "SELECT text, text_slot, session, chunk FROM messages WHERE id = $1 AND hidden = 0"
_SHORTEST = 12  # A shorter secret may be an ordinary word, so it is not looked for in replies.
_MOST = 20  # At most this many of a message's secrets, and of each one's terms, are looked up.


async def mask(tx: Tx, server: str, id: int) -> None:
    """A reply may repeat a key without the words by which it was known, so the key itself is looked for there."""
    await tx.lock(server)
    if not (found := await tx.rows(_ROW, id)):
        return
    text, _, session, _ = found[0]
    keys = {text[start:end] for start, end in spans(text)[:_MOST] if end - start >= _SHORTEST}
    holders: set[int] = set()
    for words in filter(None, map(terms, keys)):
        holders.update(await keywords.holders_of_all(tx, server, words[:_MOST], id))
    replies = await tx.column("SELECT id FROM log WHERE id IN [$1] AND role = 'assistant'", list(holders))
    for reply in replies:
        await _replace(tx, server, reply, keys)
    await _replace(tx, server, id, ())
    # The prompts that drew on it may hold it in the same way, from a summary or a fact.
    sql = "SELECT reply FROM sources WHERE session = $1 AND last_id >= $2 AND first_id <= $2"
    await reply_sources.drop_prompts(tx, await tx.column(sql, session, id))


async def _replace(tx: Tx, server: str, id: int, keys: Collection[str]) -> None:
    for old, slot, session, chunk in await tx.rows(_ROW, id):
        text = masked(old)
        for key in keys:
            text = text.replace(key, MASK)
        if text == old:
            return
        await eraser.drop_text(tx, [(id, slot, chunk)])
        await tx.run("UPDATE log SET text_slot = $2 WHERE id = $1", id, await text_slots.put(tx, text))
        await keywords.rewrite(tx, [keywords.entry(server, id, text)])
        await tx.run("UPDATE sessions SET epoch = epoch + 1 WHERE session = $1", session)
        now = time.time()
        await jobs.wake(tx, [session], (("facts", now), ("summary", now)) if chunk else (("facts", now),))
        if await vectors.mark_outdated(tx, id):
            await jobs.wake(tx, [session], (("vectors", now),))


async def mask_personas(tx: Tx, personas: Sequence[Row]) -> None:
    """Each row is a server, a channel and a text. A persona that an admin has changed meanwhile stays."""
    sql = "UPDATE settings SET value = $4 WHERE server = $1 AND channel = $2 AND name = 'persona' AND value = $3"
    await tx.run_many(sql, [(*row, masked(row[2])) for row in personas])
