"""The journal: a second SQLite file that keeps what must outlast a restore, even if the database is lost.

It is attached to the connection that writes, under the database's key, so a change reaches both files before its
write returns. The database commits first. If a crash comes between the two, their marks differ at the next start.
"""

import logging
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import sqlcipher3

from bot.domain.errors import InputError
from storage.engine.sqlite import file as sqlite_file
from storage.engine.sqlite.file import journal_file
from storage.engine.sqlite.journal_tables import FOLLOWED, KEPT, NUMBER, TOMBSTONES, Kept, triggers
from storage.engine.sqlite.locks import take_owner

log = logging.getLogger(__name__)
Query = Callable[[str], Iterable[Any]]
OWN_MARK, KEPT_MARK = "journal_mark", "kept_mark"  # The first is a table of the database, the second of the journal.


class Mark(NamedTuple):
    database_id: str
    journal_id: str
    number: int

    @classmethod
    def new(cls, old: "Mark | None") -> "Mark":
        return cls(old.database_id if old else secrets.token_hex(8), secrets.token_hex(8), old.number if old else 0)

    def related_to(self, other: "Mark") -> bool:
        return self.database_id == other.database_id or self.journal_id == other.journal_id


def read_mark(query: Query, table: str, schema: str = "main") -> Mark | None:
    found = list(query(f"SELECT * FROM {schema}.{table}")) if _columns(query, table, schema) else []
    return Mark(*found[0]) if found else None


def write_marks(connection: Any, mark: Mark) -> None:
    for table in (OWN_MARK, KEPT_MARK):
        connection.execute(f"DELETE FROM {table}")
        connection.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", mark)


def _columns(query: Query, table: str, schema: str = "main") -> set[str]:
    return {name for (name,) in query(f"SELECT name FROM pragma_table_info('{table}', '{schema}')")}


def followed(query: Query) -> list[Kept]:
    """Returns the followed tables with the columns that this database has, since its schema may be older."""
    return [kept.within(columns) for kept in FOLLOWED if (columns := _columns(query, kept.table))]


def contents(query: Query, number: object) -> Iterator[tuple[Kept, str]]:
    for kept in followed(query):
        yield kept, kept.select(number)
    yield TOMBSTONES, f"SELECT session, external_id, 0, {number} FROM main.log WHERE hidden = 1 AND external_id <> ''"
    hidden_parts = "main.parts p JOIN main.log m ON m.id = p.message WHERE m.hidden = 1"
    yield TOMBSTONES, f"SELECT p.session, p.external_id, 0, {number} FROM {hidden_parts}"


@contextmanager
def transaction(connection: Any) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        connection.rollback()


def attach(connection: Any, path: Path, key: str) -> None:
    """Attaches the journal of the database at `path`, and makes the file and its tables if they are lacking."""
    file = journal_file(path)
    sqlite_file.create_private(file)
    sqlite_file.make_private(file)
    take_owner(file, path)
    sqlite_file.attach(connection, "journal", file, key)
    sqlite_file.use_log(connection, "journal")
    connection.execute("PRAGMA journal.synchronous = FULL")
    tables = {kept.name: kept.create() for kept in KEPT}
    tables[KEPT_MARK] = f"CREATE TABLE IF NOT EXISTS journal.{KEPT_MARK} ({', '.join(Mark._fields)})"
    if set(tables) - {name for (name,) in connection.execute("SELECT name FROM journal.sqlite_master")}:
        with transaction(connection):
            for statement in tables.values():
                connection.execute(statement)


def follow(connection: Any, path: Path, key: str, *, suspect: bool = False) -> None:
    """From now on, this connection's changes reach the journal. Set `suspect` to have its every page checked first."""
    _detach(connection)  # An earlier attempt may have failed halfway.
    if problem := _problem(connection, path, key, suspect):
        _detach(connection)
        aside = sqlite_file.set_aside(journal_file(path))
        log.warning("The journal of erasures %s. A new one is made from the database; the old is %s", problem, aside)
        attach(connection, path, key)
    bring_up_to_date(connection, path)
    for trigger in triggers(followed(connection.execute)):
        connection.execute(trigger)


def _detach(connection: Any) -> None:
    with suppress(sqlcipher3.Error):
        connection.execute("DETACH journal")


def _problem(connection: Any, path: Path, key: str, suspect: bool) -> str:
    """Attaches the journal, and says why it cannot be used, if so. Damage to the database itself is raised."""
    try:
        attach(connection, path, key)
        kept = read_mark(connection.execute, KEPT_MARK, "journal")  # It is read first, because it is written last.
    except (sqlcipher3.Error, MemoryError) as error:
        if isinstance(error, sqlcipher3.Error) and not sqlite_file.is_damage(error):
            raise
        return "is damaged or has another key"
    own = read_mark(connection.execute, OWN_MARK)
    if (suspect or kept != own) and sqlite_file.damage(connection, "journal") == sqlite_file.DAMAGED:
        return "is damaged"
    return "belongs to another database" if kept and own and own.journal_id != kept.journal_id else ""


def bring_up_to_date(connection: Any, path: Path) -> None:
    """Gives the journal all that it lacks. It costs two small reads if the two files agree."""
    query = connection.execute
    if (kept := read_mark(query, KEPT_MARK, "journal")) and kept == read_mark(query, OWN_MARK):
        return
    with transaction(connection):
        kept, own = read_mark(query, KEPT_MARK, "journal"), read_mark(query, OWN_MARK)
        # An empty database may stand in for a lost one until that is restored, so it carries its journal on.
        if kept and (kept.number > own.number if own else query("SELECT 1 FROM sessions LIMIT 1").fetchall()):
            raise InputError(
                f"the database {path} is older than its journal of erasures, as when a backup is copied into its place "
                "by hand. Give it another name, and put it back with `backscroll restore`, which applies the erasures. "
                f"If it is another database altogether, move {journal_file(path)} away"
            )
        write_marks(connection, (own or kept) if kept else Mark.new(own))
        for table, rows in contents(query, NUMBER):
            query(table.upsert(rows))


def sample(connection: Any) -> None:
    """Copies what changes too often for a trigger, such as spending. A fault is left for the next write to report."""
    with suppress(sqlcipher3.Error):
        for kept in followed(connection.execute):
            if kept.sampled:  # The number is one ahead, so that these rows count as newer than any backup so far.
                connection.execute(kept.upsert(f"{kept.select(NUMBER + ' + 1')} AND {kept.sampled}"))
