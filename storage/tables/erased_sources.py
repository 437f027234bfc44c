"""Keeps the chain from a message to the replies that drew on it unbroken when a part of it is erased or edited.

Both marks are rows of `sources`, and hold ids only. An erased reply keeps its sources, and an 'erased' row that names
its session and its question: a later reply may have taken another message's words from it. An edited message gets a
'version' row with its earlier ids, which is what older replies know it by.
"""

import json
from collections.abc import Collection, Sequence

from storage.engine.database import Tx


async def keep_erased(tx: Tx, ids: Sequence[int], since: float) -> None:
    """Marks the replies among these from a position on. Call this while their questions are still in the log."""
    await tx.run(
        "INSERT INTO sources SELECT r.id, 'erased', r.session, "
        "CASE r.origin WHEN 'own' THEN coalesce(q.id, 0) ELSE 0 END, "
        "CASE r.origin WHEN 'own' THEN coalesce(q.id, 0) ELSE r.id - 1 END, NULL "
        "FROM log r LEFT JOIN log q ON q.session = r.session AND q.external_id = r.reply_to "
        "WHERE r.id IN [$1] AND r.role = 'assistant' AND r.hidden = 0 AND r.position >= $2 ON CONFLICT DO NOTHING",
        list(ids),
        since,
    )


async def erased(tx: Tx, server: str, after: int) -> dict[int, str]:
    in_server = "session = $2 OR substr(session, 1, $3) = $2 || ':'"
    sql = f"SELECT reply, session FROM sources WHERE kind = 'erased' AND reply > $1 AND ({in_server})"
    return dict(await tx.rows(sql, after, server, len(server) + 1))


async def versions(tx: Tx, ids: Collection[int]) -> list[tuple[int, str]]:
    """Returns the ids that these messages had before they were edited, each with its session."""
    found = await tx.rows("SELECT ids, session FROM sources WHERE reply IN [$1] AND kind = 'version'", list(ids))
    return [(number, session) for listed, session in found for number in json.loads(listed)]


async def keep_version(tx: Tx, session: str, old: int, new: int) -> None:
    ids = [*(number for number, _ in await versions(tx, [old])), old]
    await tx.run(
        "INSERT INTO sources VALUES ($1, 'version', $2, $3, $4, $5)", new, session, ids[0], old, json.dumps(ids)
    )


async def drop(tx: Tx, ids: Collection[int]) -> None:
    await tx.run("DELETE FROM sources WHERE reply IN [$1]", list(ids))
