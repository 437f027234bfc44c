"""Pieces of SQL that several topics share. `m` is the messages table."""

from collections.abc import Iterable, Sequence

from bot.places import Place
from bot.types import Message
from storage.database import Row, Tx

MESSAGE = ", ".join(f"m.{column}" for column in Message._fields)
PLACE = "s.session, s.channel, s.pool"


def messages(rows: Iterable[Row]) -> list[Message]:
    return list(map(Message._make, rows))


def place(row: Row) -> Place:
    session, channel, pool = row[:3]
    return Place(session, channel if channel != session else None, pool != channel)


async def visible(tx: Tx, ids: Sequence[int]) -> list[Message]:
    """Those of these messages that are not erased, in the order of the log."""
    sql = f"SELECT {MESSAGE} FROM messages m WHERE m.id IN [$1] AND m.hidden = 0 ORDER BY m.position, m.id"
    return messages(await tx.rows(sql, list(ids)))


async def all_visible(tx: Tx, ids: Iterable[int]) -> bool:
    """Whether none of these messages was erased or edited. Take the server's lock first."""
    wanted = list(set(ids))
    return bool(await tx.value("SELECT count(*) FROM log WHERE id IN [$1] AND hidden = 0", wanted) == len(wanted))
