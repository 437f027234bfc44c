"""What pools have gained and lost since a cursor, so that a `ChannelIndex` can follow any process's writes."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter

from bot.domain.records import OPENING, Changes, Cursor
from bot.domain.text.message_traits import BY_BOT
from storage.engine.database import Tx
from storage.search import vectors
from storage.tables.rows import TERMS_ID, last_id, leading

_ROWS, _FEW_ROWS = 4096, 32  # in one read
_FEW_POOLS = 16  # So few are quickest to look at one by one.
_ROWS_A_POOL = 8  # Looking at one pool costs about as much as reading so many new rows.
_LAST_ERASURE = "(SELECT max(number) FROM erasures WHERE pool = p.value)"
_POOLS = {"sqlite": "json_each($1)", "postgres": "json_array_elements_text($1::text::json)"}


async def since(tx: Tx, cursors: Mapping[str, Cursor], model: str, level: bool = False) -> dict[str, Changes]:
    """Returns the changes of each pool that has any. Losses never wait, so a moved message is never in two pools.

    Set `level` if the cursors are of one server, and the same call left all that have a message with nothing more.
    Little is new then as a rule, so only a few rows are read.
    """
    sql = f"""
        SELECT p.value, {last_id(tx, "p.value")}, {vectors.last_embedded(tx, "p.value", "$2")},
            coalesce({_LAST_ERASURE}, 0)
        FROM {_POOLS[tx.dialect]} p
    """
    pools = await _in_doubt(tx, cursors, model) if level and len(cursors) > _FEW_POOLS else list(cursors)
    found, most = {}, min(_FEW_ROWS, _ROWS) if level else _ROWS
    room = most
    for pool, message, vector, erasure in await tx.rows(sql, json.dumps(pools), model):
        cursor = cursors[pool]
        if (head := Cursor(message, vector, erasure, cursor.to_embed)) != cursor:
            found[pool] = await _changes(tx, pool, model, cursor, head, most if room > 0 else 0)
            room -= len(found[pool].messages) + len(found[pool].vectors)
    return found


async def _in_doubt(tx: Tx, cursors: Mapping[str, Cursor], model: str) -> list[str]:
    """Finds the pools that may have changed. A server's ids become visible in order, so its new rows name them."""
    pools, seen = list(cursors), max(cursors.values()).message
    sql = f"SELECT (SELECT max(id) FROM log), (SELECT sum({_LAST_ERASURE}) FROM {_POOLS[tx.dialect]} p)"
    ((newest, erased),) = await tx.rows(sql, json.dumps(pools))
    erased_since = (erased or 0) != sum(map(attrgetter("erasure"), cursors.values()))
    if erased_since or (newest or 0) - seen > _ROWS_A_POOL * len(pools):
        return pools
    written = set(await tx.column("SELECT pool FROM log WHERE id > $1 AND id <= $2", seen, newest or 0))
    return [
        pool
        for pool, (message, vector, _, to_embed) in cursors.items()
        if pool in written or not message or (to_embed > vector and model)
    ]


async def selected(tx: Tx, ids: Sequence[int], pools: Sequence[str], model: str) -> dict[str, Changes]:
    """Returns those of the messages that are in these pools, as if the pools had gained nothing else."""
    sql = "SELECT id, pool FROM log WHERE id IN [$1] AND pool || '' IN [$2]"
    homes = dict(await tx.rows(sql, list(ids), list(pools)))
    messages, embedded = defaultdict(list), defaultdict(list)
    for row in await tx.rows(f"{_select(tx)} AND m.id IN [$1]", list(homes)):
        messages[homes[row[0]]].append(row)
    for pair in await vectors.of_messages(tx, model, list(homes)):
        embedded[homes[pair[0]]].append(pair)
    return {pool: Changes(Cursor(), False, (), rows, embedded[pool], False) for pool, rows in messages.items()}


def _select(tx: Tx) -> str:
    return f"""
        SELECT m.id, m.session, m.position, m.author_id, m.speaker, m.tokens,
            coalesce(terms.traits, 0) + CASE m.role WHEN 'assistant' THEN {BY_BOT} ELSE 0 END,
            m.external_id, m.reply_to, substr(m.text, 1, {OPENING})
        FROM messages m LEFT JOIN terms ON {TERMS_ID[tx.dialect]} = m.id WHERE m.hidden = 0 AND m.role <> 'note'
    """


async def _changes(tx: Tx, pool: str, model: str, cursor: Cursor, head: Cursor, most: int) -> Changes:
    erased = await _erased(tx, pool, cursor.erasure, head.erasure) if cursor.message else []
    if afresh := erased is None:
        cursor = Cursor()
    if not most:
        return Changes(cursor._replace(erasure=head.erasure), afresh, erased or [], (), (), True)
    sql = f"""{_select(tx)} AND {leading(tx, "m.pool", "$1")} AND m.id > $2 ORDER BY m.pool, m.id LIMIT $3"""
    messages = await tx.rows(sql, pool, cursor.message, most) if head.message > cursor.message else []
    if more_messages := len(messages) == most:
        # No vector comes before its message, since it is by its message that an index forgets it.
        head = head._replace(message=messages[-1][0], vector=min(head.vector, messages[-1][0]))
    new = []
    if head.vector > cursor.vector:
        where = f"{leading(tx, 'm.pool', '$2')} AND m.id > $3 AND m.id <= $4 ORDER BY m.pool, m.id LIMIT $5"
        new = await vectors.read(tx, model, where, pool, cursor.vector, head.vector, most)
    if more_vectors := len(new) == most:
        head = head._replace(vector=new[-1][0])
    to_embed = next((row[0] for row in reversed(messages) if not row[6] & BY_BOT), cursor.to_embed)
    reached = Cursor(max(head.message, cursor.message), max(head.vector, cursor.vector), head.erasure, to_embed)
    return Changes(reached, afresh, erased or [], messages, new, more_messages or more_vectors)


async def _erased(tx: Tx, pool: str, seen: int, newest: int) -> list[int] | None:
    """Returns None if the erasures since `seen` are no longer all listed."""
    if newest == seen:
        return []
    rows = await tx.rows("SELECT messages FROM erasures WHERE pool = $1 AND number > $2", pool, seen)
    lists = [json.loads(row[0]) for row in rows]
    return [id for ids in lists for id in ids] if len(lists) == newest - seen and None not in lists else None
