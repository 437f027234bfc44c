"""The keyword index, and what recall reads. The databases only list who holds a term, so both rank alike."""

from collections.abc import Sequence
from hashlib import blake2b

from bot.recall.terms import terms
from storage.database import Tables, Tx

_ID = {"sqlite": "rowid", "postgres": "message"}
_HOLDS = {"sqlite": "terms MATCH $1", "postgres": "words @@ $1::text::tsquery"}
_INSERT = {
    "sqlite": "INSERT INTO terms (rowid, words) VALUES ($1, $2)",
    "postgres": "INSERT INTO terms VALUES ($1, $2::text::tsvector)",
}
_MOST_TERMS = 30_000  # a tsvector holds one megabyte


def _key(server: str, term: str) -> str:
    """Keeps servers apart in one index, and makes any term safe in both query languages."""
    return blake2b(f"{server} {term}".encode(), digest_size=6).hexdigest()


def _words(server: str, text: str) -> str:
    return " ".join([_key(server, term) for term in dict.fromkeys(terms(text))][:_MOST_TERMS])


async def index(tx: Tx, server: str, rows: Sequence[tuple[int, str]]) -> None:
    """Makes new messages, given as id and text, findable by keyword."""
    await tx.run_many(_INSERT[tx.dialect], [(id, _words(server, text)) for id, text in rows])


async def unindex(tx: Tx, ids: Sequence[int]) -> None:
    await tx.run(f"DELETE FROM terms WHERE {_ID[tx.dialect]} IN [$1]", list(ids))
    await tx.run("DELETE FROM vectors WHERE message IN [$1]", list(ids))


async def holders(tx: Tx, server: str, term: str, limit: int) -> list[int]:
    """The oldest messages that hold a term, hidden ones included until they are purged."""
    sql = f"SELECT {_ID[tx.dialect]} FROM terms WHERE {_HOLDS[tx.dialect]} ORDER BY 1 LIMIT $2"
    return [row[0] for row in await tx.rows(sql, _key(server, term), limit)]


class Search(Tables):
    """What recall reads, and the vectors that the background writes."""
