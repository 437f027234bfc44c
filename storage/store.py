"""All storage behind one object, by topic."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bot.errors import InputError
from storage.absences import Absences
from storage.database import Database
from storage.erase import Eraser
from storage.facts import Facts
from storage.history import History
from storage.jobs import Jobs
from storage.late import Late
from storage.ledger import Ledger
from storage.log import Log
from storage.members import Members
from storage.migrate import migrate
from storage.notes import Notes
from storage.policies import Policies
from storage.reindexing import Reindexing
from storage.search import Search
from storage.servers import Servers
from storage.sessions import Sessions
from storage.sqlite import Sqlite
from storage.sqlite_file import MEMORY
from storage.summaries import Summaries
from storage.traces import Traces
from storage.turns import Turns


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.absences = Absences(database)
        self.eraser = Eraser(database)
        self.facts = Facts(database)
        self.history = History(database)
        self.jobs = Jobs(database)
        self.late = Late(database)
        self.ledger = Ledger(database)
        self.log = Log(database)
        self.members = Members(database)
        self.notes = Notes(database)
        self.policies = Policies(database)
        self.reindexing = Reindexing(database)
        self.search = Search(database)
        self.servers = Servers(database)
        self.sessions = Sessions(database)
        self.summaries = Summaries(database)
        self.traces = Traces(database)
        self.turns = Turns(database)


def is_postgres(target: str) -> bool:
    return target.startswith(("postgresql://", "postgres://"))


def sqlite_path(target: str) -> Path | None:
    """The file behind a BACKSCROLL_DATABASE value, if there is one."""
    if target == MEMORY or is_postgres(target):
        return None
    if "://" in target:
        scheme = target.partition("://")[0]
        raise InputError(f"a database is a SQLite path, :memory:, or a postgresql:// URL; got a {scheme}:// URL")
    return Path(target).expanduser().resolve()


async def open_database(target: str, key: str = "") -> Database:
    if not is_postgres(target):
        return await Sqlite.open(str(sqlite_path(target) or MEMORY), key)
    if key:
        raise InputError(
            "BACKSCROLL_DATABASE_KEY encrypts only SQLite files, and the database is PostgreSQL; "
            "unset it, and encrypt the server's disk instead"
        )
    from storage.postgres import Postgres  # SQLite's users do not wait for asyncpg to load

    return await Postgres.open(target)


@asynccontextmanager
async def open_store(target: str, key: str = "") -> AsyncIterator[Store]:
    database = await open_database(target, key)
    try:
        await migrate(database)
        yield Store(database)
    finally:
        await database.close()
