"""Pieces of SQL that several topics share. `m` is the messages table, and `s` the sessions table."""

from collections.abc import Iterable, Sequence

from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.text.secrets import masked
from storage.engine.database import Row, Tx

MESSAGE = ", ".join(f"m.{column}" for column in Message._fields)
PLACE = "s.session, s.channel, s.pool"
TERMS_ID = {"sqlite": "terms.rowid", "postgres": "terms.message"}


def leading(tx: Tx, column: str, value: str) -> str:
    """Builds `column = value` for a query that orders by this column and then by id.

    Given a plain `=`, PostgreSQL drops the column from the order, and may then walk the whole table by id.
    """
    return f"{column} = ANY(ARRAY[{value}])" if tx.dialect == "postgres" else f"{column} = {value}"


def own_exchange(author: str) -> str:
    """Builds the test of whether a member wrote `m`, or the bot did in reply to them. An empty id passes all."""
    asker = "SELECT q.author_id FROM log q WHERE q.session = m.session AND q.external_id = m.reply_to"
    return f"({author} = '' OR {author} = CASE m.role WHEN 'assistant' THEN ({asker}) ELSE m.author_id END)"


def last_id(tx: Tx, pool: str) -> str:
    return f"coalesce((SELECT id FROM log WHERE {leading(tx, 'pool', pool)} ORDER BY pool DESC, id DESC LIMIT 1), 0)"


def messages(rows: Iterable[Row]) -> list[Message]:
    """Masks the secrets in old rows that `reindexing` has yet to reach."""
    found = map(Message._make, rows)
    return [one if (text := masked(one.text)) is one.text else one._replace(text=text) for one in found]


def place(row: Row) -> Place:
    session, channel, pool = row[:3]
    return Place(session, channel if channel != session else None, pool != channel)


async def select(tx: Tx, condition: str, *parameters: object) -> list[Message]:
    sql = f"SELECT {MESSAGE} FROM messages m WHERE m.hidden = 0 AND {condition}"
    return messages(await tx.rows(sql, *parameters))


async def places(tx: Tx, condition: str, *parameters: object) -> list[Place]:
    return list(map(place, await tx.rows(f"SELECT {PLACE} FROM sessions s WHERE {condition}", *parameters)))


async def visible(tx: Tx, ids: Sequence[int]) -> list[Message]:
    return await select(tx, "m.id IN [$1] ORDER BY m.position, m.id", list(ids))


async def all_visible(tx: Tx, ids: Iterable[int]) -> bool:
    """Says whether none of the messages was erased or edited. A writer must take the server's lock first."""
    wanted = list(set(ids))
    return bool(await tx.value("SELECT count(*) FROM log WHERE id IN [$1] AND hidden = 0", wanted) == len(wanted))
