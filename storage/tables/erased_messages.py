"""Keeps who wrote what was deleted, edited or has expired. It holds ids only.

Such an erasure leaves the replies that say the same in other words. A later `forget-me` or wipe finds them from here.
"""

from collections.abc import Sequence

from bot.domain.records import Selection
from storage.engine.database import Tx

_MATCHING = (
    "server = $1 AND ($2 = '' OR author_id = $2) AND position < $3 AND ($4 = '' AND $5 = 0 OR session IN [$6] "
    "OR session IN (SELECT session FROM sessions WHERE server = $1 AND channel = $4))"
)


def _of(selection: Selection) -> tuple[object, ...]:
    before, sessions = float("inf") if selection.before is None else selection.before, list(selection.sessions)
    return selection.server, selection.author_id, before, selection.channel, len(sessions), sessions


async def keep(tx: Tx, ids: Sequence[int]) -> None:
    """Call this before the messages are hidden."""
    await tx.run(
        "INSERT INTO erased_messages "
        "SELECT server, author_id, id, session, position FROM log WHERE id IN [$1] AND role <> 'assistant' "
        "UNION SELECT m.server, p.author_id, m.id, m.session, p.time FROM passages p JOIN log m ON m.id = p.message "
        "WHERE p.message IN [$1] AND p.length > 0 ON CONFLICT DO NOTHING",
        list(ids),
    )


async def matching(tx: Tx, selection: Selection) -> list[tuple[int, str]]:
    """Returns the id and session of each erased message of a member or of whole places."""
    if selection.external_ids:
        return []
    return await tx.rows(f"SELECT message, session FROM erased_messages WHERE {_MATCHING}", *_of(selection))


async def drop(tx: Tx, selection: Selection) -> None:
    if not selection.external_ids:
        await tx.run(f"DELETE FROM erased_messages WHERE {_MATCHING}", *_of(selection))
