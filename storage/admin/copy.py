"""Copies one snapshot of a database into an empty one, in one transaction that commits only once it is verified."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from bot.domain.errors import InputError, StorageError
from bot.domain.text.strings import storable
from storage.admin.copy_tables import End, postgres_end, sqlite_end
from storage.engine.database import Row
from storage.engine.migrate import upgrade, version
from storage.engine.sqlite.file import MEMORY, create_private, journal_file, make_private, set_aside
from storage.engine.sqlite.locks import lock_file
from storage.store import sqlite_path


@dataclass(frozen=True, slots=True)
class Tally:
    rows: int = 0
    checksum: int = 0

    def plus(self, rows: Sequence[Row]) -> "Tally":
        hashes = (int.from_bytes(blake2b(repr(row).encode(), digest_size=8).digest()) for row in rows)
        return Tally(self.rows + len(rows), (self.checksum + sum(hashes)) % 2**64)


async def copy(
    source: str, target: str, source_key: str = "", target_key: str = "", progress: Callable[[int], object] = int
) -> dict[str, Tally]:
    """The keys apply only to SQLite files. `progress` is given the size of each batch that is written."""
    if {source, target} & {MEMORY, ""}:
        raise InputError("copy takes SQLite paths and postgresql:// URLs; an empty name or :memory: keeps nothing")
    if (sqlite_path(source) or source) == (sqlite_path(target) or target):
        raise InputError("the source and the target are the same database")
    if (file := sqlite_path(source)) and not file.is_file():
        raise InputError(f"there is no database file at {file}")
    async with sqlite_end(file, source_key, writing=False) if file else postgres_end(source, writing=False) as old:
        if not (schema := await version(old.tx)):
            raise InputError(f"{old.name} holds nothing of Backscroll's; the source comes first, then the target")
        tables, counters = await old.tables(), await old.counters()
        path = sqlite_path(target)
        async with _target_file(path, target_key) if path else postgres_end(target, writing=True) as new:
            await _prepare(new, schema, tables)
            tallies = {table: await _copy_table(old, new, table, tables[table], progress) for table in tables}
            for table, last in counters.items():
                await new.set_counter(table, last)
            if new.tx.dialect == "postgres":  # Otherwise the first queries are planned as if it were empty.
                await new.tx.run(f"ANALYZE {', '.join(tables)}")
    return tallies


@asynccontextmanager
async def _target_file(path: Path, key: str) -> AsyncIterator[End]:
    existed = path.exists()
    if not existed and journal_file(path).exists():
        raise InputError(
            f"{journal_file(path)} is the journal of a database that had this name. To put a backup in that one's "
            "place, use `backscroll restore`, which applies its erasures; otherwise delete the journal"
        )
    create_private(path)
    try:
        async with sqlite_end(path, key, writing=True) as end:
            yield end
    except BaseException:
        if not existed:
            for file in (path, lock_file(path)):
                file.unlink(missing_ok=True)
        raise
    make_private(path)
    if journal_file(path).exists():  # The journal knows nothing of the copied rows, so the next start makes it anew.
        set_aside(journal_file(path))


async def _prepare(new: End, schema: int, tables: Mapping[str, Sequence[str]]) -> None:
    """The target gets the source's schema, even an old one: its first use upgrades it."""
    found = await version(new.tx)
    for table in await new.tables():
        if found and new.tx.dialect == "postgres":  # The lock keeps out a bot that is running on it.
            await new.tx.run(f'LOCK TABLE "{table}" IN EXCLUSIVE MODE')
        if not found or await new.tx.value(f'SELECT 1 FROM "{table}" LIMIT 1'):
            raise InputError(f"{new.name} is not empty; copy only into a new file or an empty database")
    if found > schema:
        raise InputError(f"{new.name} has a newer schema than the source; copy into a new file or an empty database")
    await upgrade(new.tx, schema)
    if differing := sorted({table for table, _ in _all_columns(tables) ^ _all_columns(await new.tables())}):
        raise InputError(f"the source's tables are not those of Backscroll's schema; look at {', '.join(differing)}")


def _all_columns(tables: Mapping[str, Sequence[str]]) -> set[tuple[str, str]]:
    return {(table, column) for table, columns in tables.items() for column in columns}


async def _copy_table(
    old: End, new: End, table: str, columns: Sequence[str], progress: Callable[[int], object]
) -> Tally:
    sent = kept = Tally()
    async for batch in old.read(table, columns):
        rows = _without_nul(batch) if new.tx.dialect == "postgres" else batch
        await new.write(table, columns, rows)
        sent = sent.plus(rows)
        progress(len(rows))
    async for batch in new.read(table, columns):
        kept = kept.plus(batch)
    if kept != sent:
        raise StorageError(
            f"the copy of the table {table} differs from the source ({kept.rows:,} rows of {sent.rows:,}; checksum "
            f"{kept.checksum:016x}, not {sent.checksum:016x}), so nothing was kept"
        )
    return sent


def _without_nul(rows: Iterable[Row]) -> list[Row]:
    return [tuple(storable(v) if isinstance(v, str) and "\0" in v else v for v in row) for row in rows]
