"""Either end of a copy: one long transaction, whose tables are read and written in a form that both dialects share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlcipher3

from storage.engine.database import Dialect, Row
from storage.engine.postgres import server as postgres_server
from storage.engine.postgres.database import READ, WRITE, Postgres, PostgresTx
from storage.engine.sqlite import file as sqlite_file
from storage.engine.sqlite.database import SqliteTx
from storage.search import vectors
from storage.tables import text_slots

_BATCH = 500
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

    async def counters(self) -> dict[str, int]:
        """Returns the last id that each table gave out. Its row may be gone, but the id must never come again."""
        return {table: last for table, last in await self.tx.rows(_COUNTERS[self.tx.dialect]) if last}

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
    connection = sqlite_file.connect(str(path), key)
    try:
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield End(SqliteTx(connection), f"the database {path}", lambda error: sqlite_file.explain(error, str(path)))
        connection.execute("COMMIT")
    except sqlcipher3.Error as error:
        raise sqlite_file.explain(error, str(path)) from None
    finally:
        connection.close()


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
