"""Pieces of SQL that several topics share. `m` is the messages table, and `s` the sessions table."""

from collections.abc import Collection, Iterable, Sequence

from bot.domain.messages import Message
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.text.secrets import masked
from storage.engine.database import Row, Tx

# The last column tells whether `reindexing` has yet to reach the row. All others were masked when they were stored.
MESSAGE = "".join(f"m.{column}, " for column in Message._fields) + "m.id < (SELECT max(below) FROM reindexing)"
PLACE = "s.session, s.channel, s.pool"
ON_A_PLATFORM = f"session NOT LIKE '%{KNOWLEDGE}%'"  # No platform knows a knowledge place.
LEFT_OUT = "[left out]"  # This stands for an ignored member's words within another member's message.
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


def not_from(ignored: Collection[str], listed: str) -> str:
    """Builds the test that `m` is neither by an ignored member, nor a reply of the bot's to one or about their words.

    `listed` is the parameter that holds `ignored`.
    """
    if not ignored:
        return f"m.author_id NOT IN [{listed}]"
    among = f"|| '' IN [{listed}]"

    def repeats(reply: str) -> str:
        return f"""(EXISTS (SELECT 1 FROM log a
                WHERE a.session = {reply}.session AND a.external_id = {reply}.reply_to AND a.author_id {among})
            OR EXISTS (SELECT 1 FROM ignored_replies i WHERE i.server = {reply}.server AND i.message = {reply}.id
                AND i.position = {reply}.position AND i.author_id {among}))"""

    return f"""CASE WHEN m.role <> 'assistant' THEN m.author_id NOT IN [{listed}] ELSE NOT ({repeats("m")}
        OR EXISTS (SELECT 1 FROM sources d CROSS JOIN log q
            WHERE d.reply = m.id AND d.kind = 'quoted' AND q.id IN (d.first_id, d.last_id)
            AND (q.author_id {among} OR q.role = 'assistant' AND {repeats("q")}))) END"""


async def without_passages(tx: Tx, found: list[Message], ignored: Collection[str]) -> list[Message]:
    """Takes ignored members' titles and forwarded words out of other members' messages."""
    if not (ignored and found):
        return found
    texts = {message.id: message.text for message in found}
    sql = "SELECT message, number, author_id, length FROM passages WHERE message IN [$1] ORDER BY number DESC"
    tails = dict.fromkeys(texts, 0)  # So many characters at a text's end have been dealt with.
    for message, number, author_id, length in await tx.rows(sql, list(texts)):
        text = texts[message]
        start = max(len(text) - tails[message] - length, 0) if number else 0
        if length and author_id in ignored:
            texts[message] = text[:start] + LEFT_OUT + text[start + length :]
        tails[message] = len(texts[message]) - start + 1
    return [message._replace(text=texts[message.id]) for message in found]


def last_id(tx: Tx, pool: str) -> str:
    return f"coalesce((SELECT id FROM log WHERE {leading(tx, 'pool', pool)} ORDER BY pool DESC, id DESC LIMIT 1), 0)"


def messages(rows: Iterable[Row]) -> list[Message]:
    """Masks the secrets in old rows that `reindexing` has yet to reach."""
    found = ((Message._make(row[:-1]), row[-1]) for row in rows)
    return [one._replace(text=masked(one.text)) if is_old else one for one, is_old in found]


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


def not_removed(row: str = "log") -> str:
    """Builds a test that leaves out a removed source's pieces, which lose their text before they are hidden."""
    return f"""NOT EXISTS (SELECT 1 FROM document_sources d WHERE d.server = {row}.server AND d.pool = {row}.pool
        AND d.removed = 1
        AND d.id = (SELECT source FROM document_pages WHERE name = substr({row}.session, length(d.pool) + 2)))"""


async def all_visible(tx: Tx, ids: Iterable[int], also: str = "TRUE") -> bool:
    """Says whether none of the messages was erased or edited. A writer must take the server's lock first."""
    wanted = list(set(ids))
    sql = f"SELECT count(*) FROM log WHERE id IN [$1] AND hidden = 0 AND {also}"
    return bool(await tx.value(sql, wanted) == len(wanted))
