"""Copies one snapshot of a database into an empty one, in one transaction that commits only once it is verified."""

import asyncio
import marshal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import sqlcipher3

from bot.domain.errors import InputError, StorageError
from storage.engine.database import Dialect, Row
from storage.engine.migrate import upgrade, version
from storage.engine.postgres import server as postgres_server
from storage.engine.postgres.database import READ, WRITE, Postgres, PostgresTx, without_nul
from storage.engine.sqlite import file as sqlite_file
from storage.engine.sqlite.database import SqliteTx
from storage.engine.sqlite.file import MEMORY, create_private, journal_file, make_private, set_aside
from storage.engine.sqlite.locks import lock_file
from storage.search import vectors
from storage.store import sqlite_path
from storage.tables import text_slots

_BATCH = 500
_BY_VALUE = 2  # Later versions of marshal's format also record which objects are shared or interned.
# The copy's slots have no gaps, and it begins a journal of its own.
_NOT_COPIED = ("schema_version", "free_slots", "journal_mark")
_COLUMNS = {
    "sqlite": "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c "
    "WHERE t.schema = 'main' AND t.type IN ('table', 'virtual') AND t.name NOT LIKE 'sqlite!_%' ESCAPE '!'",
    "postgres": "SELECT t.relname, c.attname FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid "
    "WHERE t.relnamespace = to_regnamespace(quote_ident(current_schema())) AND t.relkind IN ('r', 'p') "
    "AND c.attnum > 0 AND NOT c.attisdropped ORDER BY t.relname, c.attnum",
}
_COUNTERS = {
    "sqlite": "SELECT name, seq FROM sqlite_sequence",
    "postgres": "SELECT table_name, pg_sequence_last_value(pg_get_serial_sequence(table_name, column_name)) "
    "FROM information_schema.columns WHERE table_schema = current_schema() AND is_identity = 'YES'",
}


@dataclass(frozen=True, slots=True)
class _Column:
    """Converts a column that one dialect keeps in its own form. `{}` stands for its name, or for the parameter."""

    select: str = "{}"
    insert: str = "{}"
    shared: Callable[[Any], object] | None = None
    stored: Callable[[Any], object] | None = None


_FORMS: dict[tuple[Dialect, str, str], _Column] = {
    ("sqlite", "slots", "body"): _Column(shared=lambda body: body.rstrip(b"\0").decode(), stored=text_slots.padded),
    ("sqlite", "terms", "words"): _Column(shared=lambda words: " ".join(sorted(set(words.split())))),
    ("postgres", "terms", "words"): _Column("array_to_string(tsvector_to_array({}), ' ')", "{}::text::tsvector"),
    ("postgres", "vectors", "vector"): _Column(
        "halfvec_send({})", "{}::text::halfvec", vectors.from_halfvec, vectors.as_text
    ),
}


class End:
    """Either end of a copy is one long transaction, whose rows come and go in a form that both dialects share."""

    def __init__(self, tx: SqliteTx | PostgresTx, name: str, explain: Callable[[Exception], Exception]) -> None:
        self.tx, self.name, self._explain = tx, name, explain

    async def tables(self) -> dict[str, list[str]]:
        """Asks the database itself for its tables, so that no new table or column can be left behind."""
        found: dict[str, list[str]] = {}
        for table, column in await self.tx.rows(_COLUMNS[self.tx.dialect]):
            found.setdefault(table, []).append(column)
        if self.tx.dialect == "sqlite" and "terms" in found:
            found["terms"].insert(0, "message")
        return {table: found[table] for table in sorted(found) if table not in _NOT_COPIED}

    def _columns(self, table: str, columns: Sequence[str]) -> tuple[list[str], list[_Column]]:
        dialect = self.tx.dialect
        names = ["rowid" if (dialect, table, name) == ("sqlite", "terms", "message") else name for name in columns]
        return [f'"{name}"' for name in names], [_FORMS.get((dialect, table, name), _Column()) for name in columns]

    async def read(self, table: str, columns: Sequence[str]) -> AsyncIterator[list[Row]]:
        names, forms = self._columns(table, columns)
        selected = ", ".join(form.select.format(name) for name, form in zip(names, forms, strict=True))
        sql = f'SELECT {selected} FROM "{table}"'
        if table == "slots":  # Slots are copied in order, because SQLite must only ever append to them.
            sql += " WHERE id NOT IN (SELECT slot FROM free_slots) ORDER BY id"
        on_sqlite = self.tx.dialect == "sqlite"
        try:
            cursor = self.tx.connection.execute(sql) if on_sqlite else await self.tx.connection.cursor(sql)
            while batch := cursor.fetchmany(_BATCH) if on_sqlite else await cursor.fetch(_BATCH):
                yield _converted(batch, [form.shared for form in forms])
                await asyncio.sleep(0)  # SQLite never suspends, and Ctrl-C is noticed only at a suspension.
        except (sqlcipher3.Error, *postgres_server.FAULTS) as error:  # Otherwise the other end would get the blame.
            raise self._explain(error) from None

    async def write(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        names, forms = self._columns(table, columns)
        values = ", ".join(form.insert.format(f"${number}") for number, form in enumerate(forms, 1))
        sql = f'INSERT INTO "{table}" ({", ".join(names)}) VALUES ({values})'
        await self.tx.run_many(sql, _converted(rows, [form.stored for form in forms]))

    async def set_counter(self, table: str, last: int) -> None:
        if self.tx.dialect == "postgres":
            await self.tx.value("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)", table, last)
        else:
            await self.tx.run("DELETE FROM sqlite_sequence WHERE name = $1", table)
            await self.tx.run("INSERT INTO sqlite_sequence VALUES ($1, $2)", table, last)


def _converted(rows: Sequence[Row], changes: Sequence[Callable[[Any], object] | None]) -> list[Row]:
    if not any(changes):
        return list(map(tuple, rows))
    return [
        tuple(change(value) if change else value for change, value in zip(changes, row, strict=True)) for row in rows
    ]


@asynccontextmanager
async def sqlite_end(path: Path, key: str, *, writing: bool) -> AsyncIterator[End]:
    try:
        with closing(sqlite_file.connect(str(path), key)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield End(SqliteTx(connection), f"the database {path}", lambda error: sqlite_file.explain(error, str(path)))
            connection.execute("COMMIT")
    except sqlcipher3.Error as error:
        raise sqlite_file.explain(error, str(path)) from None


@asynccontextmanager
async def postgres_end(url: str, *, writing: bool) -> AsyncIterator[End]:
    database = Postgres(url)
    try:
        async with database.transaction(WRITE if writing else READ) as tx:
            await tx.begin("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0")
            name = postgres_server.name_of(url)
            yield End(tx, name, lambda error: postgres_server.explain(error, url, lost=tx.connection.is_closed()))
    finally:
        await database.close()


@dataclass(frozen=True, slots=True)
class Tally:
    rows: int = 0
    checksum: int = 0

    def plus(self, rows: Sequence[Row]) -> "Tally":
        hashes = (int.from_bytes(blake2b(marshal.dumps((*row,), _BY_VALUE), digest_size=8).digest()) for row in rows)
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
        tables, counters = await old.tables(), await old.tx.rows(_COUNTERS[old.tx.dialect])
        path = sqlite_path(target)
        async with _target_file(path, target_key) if path else postgres_end(target, writing=True) as new:
            await _prepare(new, schema, tables)
            tallies = {table: await _copy_table(old, new, table, tables[table], progress) for table in tables}
            for table, last in counters:
                if last:  # The row with the last id may be gone, but its id must never come again.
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
        rows = [tuple(without_nul(row)) for row in batch] if new.tx.dialect == "postgres" else batch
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
