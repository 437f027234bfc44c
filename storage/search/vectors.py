"""Messages' vectors, as signed bytes. A pool's are made in the order of ids, so its last tells what is lacking."""

import math
from collections.abc import Mapping, Sequence

from bot.domain.messages import APP_MARK
from bot.domain.text.secrets import masked
from storage.engine.database import Tx
from storage.tables.rows import leading, not_removed

_CHARACTERS = 2000  # Only this much of a message is embedded.
# The local models were trained on 128 tokens, which is about this much prose. An app's notice names its subject first.
_OPENING, _APP_OPENING = 600, 200
_DROPPED_AT_ONCE = 5000
_OUTDATED = "outdated "  # This stands before the pool of a vector that is to be made again, so the index finds it.


def _newest(tx: Tx, pool: str, model: str) -> str:
    condition = f"{leading(tx, 'v.pool', pool)} AND v.model = {model}"
    return f"SELECT v.message FROM vectors v WHERE {condition} ORDER BY v.pool DESC, v.message DESC"


def last_embedded(tx: Tx, pool: str, model: str) -> str:
    return f"coalesce(({_newest(tx, pool, model)} LIMIT 1), 0)"


def _lacking(tx: Tx, pool: str, model: str) -> str:
    return f"""{leading(tx, "m.pool", pool)} AND m.id > {last_embedded(tx, pool, model)}
        AND m.role = 'user' AND m.hidden = 0 ORDER BY m.pool, m.id"""


async def unembedded(
    tx: Tx, pool: str, model: str, limit: int, characters: float = math.inf, *, briefly: bool = False
) -> tuple[dict[int, str], str | None]:
    """Returns the pool's next texts that lack a vector, by id, and any other model whose vectors must go first.

    The last text is the one that reaches `limit` or `characters`. With `briefly`, only each text's opening is given.
    """
    columns = f"m.id, m.speaker, substr(m.text, 1, {2 * _CHARACTERS})"  # A key that is cut in two would not be known.
    sql = f"SELECT {columns} FROM messages m WHERE {not_removed('m')} AND {_lacking(tx, '$1', '$2')} LIMIT $3"
    again = f"SELECT {columns} FROM vectors v CROSS JOIN messages m WHERE v.pool = $1 AND m.id = v.message "
    found = await tx.rows(f"{again} AND m.pool = $2 AND m.hidden = 0 LIMIT $3", _OUTDATED + pool, pool, limit)
    texts = dict[int, str]()
    for id, speaker, text in (*found, *await tx.rows(sql, pool, model, limit)):
        if len(texts) == limit or characters <= 0:
            break
        if id not in texts:
            opening = _APP_OPENING if speaker.startswith(APP_MARK) else _OPENING
            texts[id] = masked(text)[: opening if briefly else _CHARACTERS]
            characters -= len(texts[id])
    sql = "SELECT (SELECT min(model) FROM vectors WHERE pool = $1), (SELECT max(model) FROM vectors WHERE pool = $1)"
    return texts, next((name for name in (await tx.rows(sql, pool))[0] if name != model), None)


async def mark_outdated(tx: Tx, id: int) -> bool:
    """The vector stays in use until its pool's job replaces it. Returns False if the message has none."""
    sql = "UPDATE vectors SET pool = $2 || (SELECT pool FROM log WHERE id = $1) WHERE message = $1 RETURNING message"
    return bool(await tx.rows(sql, id, _OUTDATED))


async def stale_sessions(tx: Tx, model: str) -> list[str]:
    sql = f"""
        SELECT s.session FROM (SELECT pool, min(session) AS session FROM sessions GROUP BY pool) s
        WHERE (SELECT m.id FROM log m WHERE {_lacking(tx, "s.pool", "$1")} LIMIT 1) IS NOT NULL
    """
    return await tx.column(sql, model)


async def add(tx: Tx, server: str, pool: str, model: str, rows: Mapping[int, bytes]) -> None:
    """Leaves out the messages that were erased meanwhile."""
    postgres = tx.dialect == "postgres"
    sql = f"""
        INSERT INTO vectors (message, pool, model, vector)
        SELECT id, pool, $3, {"$4::text::halfvec" if postgres else "$4"} FROM log
        WHERE id = $1 AND pool = $2 AND hidden = 0
        ON CONFLICT (message) DO UPDATE SET pool = excluded.pool, model = excluded.model, vector = excluded.vector
    """
    await tx.run_many(sql, [(id, pool, model, as_text(row) if postgres else row) for id, row in rows.items()])


async def drop_newest(tx: Tx, pool: str, model: str) -> None:
    """Drops the newest vectors first, so that a change back to this model goes on from what is left."""
    newest = f"{_newest(tx, '$1', '$2')} LIMIT $3"
    await tx.run(f"DELETE FROM vectors WHERE message IN ({newest})", pool, model, _DROPPED_AT_ONCE)


async def read(tx: Tx, model: str, where: str, *values: object) -> list[tuple[int, bytes]]:
    """`where` is a condition on the log, as `m`. Its parameters begin at $2."""
    postgres = tx.dialect == "postgres"
    sql = f"""
        SELECT m.id, {"halfvec_send(v.vector)" if postgres else "v.vector"} FROM log m CROSS JOIN vectors v
        WHERE v.message = m.id AND v.model = $1 AND m.hidden = 0 AND {where}
    """
    return [(id, from_halfvec(vector) if postgres else vector) for id, vector in await tx.rows(sql, model, *values)]


async def of_messages(tx: Tx, model: str, ids: Sequence[int]) -> list[tuple[int, bytes]]:
    return await read(tx, model, "m.id IN [$2]", list(ids))


def as_text(vector: bytes) -> str:
    return str(memoryview(vector).cast("b").tolist())


def from_halfvec(sent: bytes) -> bytes:
    """What `halfvec_send` gives is a header of four bytes, then big-endian half floats."""
    import numpy as np

    return np.frombuffer(sent, ">f2", offset=4).astype(np.int8).tobytes()
