"""Takes many messages out of SQLite's keyword index.

FTS5's `secure-delete` rewrites the pages that hold each word of each message: right for a few, slow for thousands.
Those are only marked as deleted, and then the index is merged once, a little at a time. The option stays off until
that merge ends, which tells the next process that a merge is pending.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from storage.engine.database import Tx
from storage.tables.rows import TERMS_ID

_PAGES = 50  # One step of a merge writes this many.


async def _set_secure(tx: Tx, on: bool) -> None:
    await tx.run("INSERT INTO terms (terms, rank) VALUES ('secure-delete', $1)", int(on))


async def merge_owed(tx: Tx) -> bool:
    return tx.dialect == "sqlite" and not await tx.value("SELECT v FROM terms_config WHERE k = 'secure-delete'")


@asynccontextmanager
async def overwriting(tx: Tx, secure: bool) -> AsyncIterator[None]:
    """Wraps a change to index rows. Unless it is `secure`, a merge is needed afterwards."""
    owed = await merge_owed(tx)
    if tx.dialect == "sqlite" and secure == owed:
        await _set_secure(tx, secure)
    yield
    if owed and secure:
        await _set_secure(tx, False)


async def remove(tx: Tx, ids: Sequence[int], in_bulk: bool) -> None:
    async with overwriting(tx, secure=not in_bulk):
        await tx.run(f"DELETE FROM terms WHERE {TERMS_ID[tx.dialect]} IN [$1]", list(ids))
        await tx.run("DELETE FROM vectors WHERE message IN [$1]", list(ids))


async def merge(tx: Tx, begin: bool) -> None:
    """Does one step. FTS5 takes a negative size to mean all segments, and a positive one to go on with them."""
    before = await tx.value("SELECT total_changes()")
    await tx.run("INSERT INTO terms (terms, rank) VALUES ('merge', $1)", -_PAGES if begin else _PAGES)
    if await tx.value("SELECT total_changes()") - before < 2:
        await _set_secure(tx, True)
