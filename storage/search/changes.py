"""What pools have gained and lost since a cursor, so that a `ChannelIndex` can follow any process's writes."""

import json
from collections.abc import Mapping

from bot.domain.records import OPENING, Changes, Cursor
from bot.domain.text.message_traits import BY_BOT
from storage.engine.database import Tx
from storage.search import vectors
from storage.tables.rows import TERMS_ID, last_id, leading

_MESSAGES, _VECTORS = 25_000, 8192  # in one answer
_POOLS = {"sqlite": "json_each($1)", "postgres": "json_array_elements_text($1::text::json)"}


async def since(tx: Tx, cursors: Mapping[str, Cursor], model: str) -> dict[str, Changes]:
    sql = f"""
        SELECT p.value, {last_id(tx, "p.value")}, {vectors.last_embedded(tx, "p.value", "$2")},
            coalesce((SELECT max(number) FROM erasures WHERE pool = p.value), 0)
        FROM {_POOLS[tx.dialect]} p
    """
    found, room = {}, _MESSAGES
    for pool, *ends in await tx.rows(sql, json.dumps(list(cursors)), model):
        cursor, head = cursors[pool], Cursor(*ends)
        if room <= 0:
            found[pool] = Changes(cursor, False, (), (), (), True)
        elif head != cursor:
            found[pool] = await _changes(tx, pool, model, cursor, head)
            room -= len(found[pool].messages) + len(found[pool].vectors)
    return found


async def _changes(tx: Tx, pool: str, model: str, cursor: Cursor, head: Cursor) -> Changes:
    erased = await _erased(tx, pool, cursor.erasure, head.erasure) if cursor.message else []
    if afresh := erased is None:
        cursor = Cursor()
    sql = f"""
        SELECT m.id, m.session, m.position, m.author_id, m.speaker, m.tokens,
            coalesce(terms.traits, 0) + CASE m.role WHEN 'assistant' THEN {BY_BOT} ELSE 0 END,
            m.external_id, m.reply_to, substr(m.text, 1, {OPENING})
        FROM messages m LEFT JOIN terms ON {TERMS_ID[tx.dialect]} = m.id
        WHERE {leading(tx, "m.pool", "$1")} AND m.id > $2 AND m.hidden = 0 AND m.role <> 'note'
        ORDER BY m.pool, m.id LIMIT $3
    """
    messages = await tx.rows(sql, pool, cursor.message, _MESSAGES) if head.message > cursor.message else []
    new = []
    if head.vector > cursor.vector:
        new = await vectors.between(tx, pool, model, cursor.vector, head.vector, _VECTORS)
    more_messages, more_vectors = len(messages) == _MESSAGES, len(new) == _VECTORS
    reached = Cursor(
        messages[-1][0] if more_messages else max(head.message, cursor.message),
        new[-1][0] if more_vectors else max(head.vector, cursor.vector),
        head.erasure,
    )
    return Changes(reached, afresh, erased or [], messages, new, more_messages or more_vectors)


async def _erased(tx: Tx, pool: str, seen: int, newest: int) -> list[int] | None:
    """None if the erasures since then are no longer all listed."""
    if newest == seen:
        return []
    rows = await tx.rows("SELECT messages FROM erasures WHERE pool = $1 AND number > $2", pool, seen)
    lists = [json.loads(row[0]) for row in rows]
    return [id for ids in lists for id in ids] if len(lists) == newest - seen and None not in lists else None
