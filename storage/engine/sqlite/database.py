"""SQLite through aiosqlite: one writer that commits waiting transactions together, and a few readers."""

import asyncio
import json
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Self

import aiosqlite
import sqlcipher3

from bot.domain.errors import BackscrollError, InputError, StorageError
from storage.engine.database import Dialect, Row, T, Tx, Work
from storage.engine.migrate import version
from storage.engine.sqlite import journal
from storage.engine.sqlite.file import (
    BUSY_SECONDS,
    MEMORY,
    connect,
    create_private,
    explain,
    fault_code,
    is_damage,
    make_private,
    use_log,
)

READERS = 3
# Any commit empties a reader's cache, and its thread keeps the freed memory. So a larger one only adds to the process.
READER_CACHE_KIB = 2000
_BRIEF_READS = 8  # Other tasks get their turn after at most so many reads on the event loop.
_BRIEF_SECONDS = 0.01  # A read that has held the event loop for this long begins again on a thread.
_STEPS = 200  # SQLite looks at the clock after so many of its instructions.
_SAMPLE_SECONDS = 60  # The journal gets the day's spending this often, and at the end.


@lru_cache(maxsize=512)
def _translate(sql: str) -> str:
    sql = re.sub(r"LIMIT \$\d+", r"\g<0> + 0", sql)  # With a bare parameter there, SQLite compiles it at every run.
    return re.sub(r"IN \[(\$\d+)\]", r"IN (SELECT value FROM json_each(\1))", sql).replace("$", "?")


def _connect_reader(path: str, key: str) -> Any:
    connection = connect(path, key)
    connection.execute(f"PRAGMA cache_size = -{READER_CACHE_KIB}")
    return connection


class SqliteTx(Tx):
    """These methods never suspend, which lets `finish` run a whole transaction without an event loop."""

    dialect: Dialect = "sqlite"

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def _execute(self, sql: str, parameters: Sequence[object]) -> Any:
        if "[$" in sql:
            parameters = [json.dumps(value) if isinstance(value, list | tuple) else value for value in parameters]
        return self.connection.execute(_translate(sql), parameters)

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        return list(self._execute(sql, parameters).fetchall())

    async def run(self, sql: str, *parameters: object) -> int:
        return int(self._execute(sql, parameters).rowcount)

    async def insert_many(self, sql: str, rows: Sequence[Row]) -> list[int]:
        return [self._execute(sql, row).lastrowid for row in rows]

    async def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        self.connection.executemany(_translate(sql), rows)

    async def lock(self, server: str) -> None:
        """SQLite has only one writer, so no lock is needed."""

    def finish(self, work: Work[T]) -> T:
        coroutine = work(self)
        try:
            coroutine.send(None)
        except StopIteration as done:
            result: T = done.value
            return result
        coroutine.close()
        raise RuntimeError("a transaction awaited something other than its Tx")


def schema_version(connection: Any, path: Path | str, advice: str = "") -> int:
    """Returns 0 for an empty file. Refuses a newer schema, and another program's database."""
    try:
        found = SqliteTx(connection).finish(version)
        if not found and connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall():
            raise InputError(f"{path} is another program's database{advice}")
    except sqlcipher3.Error as error:
        raise explain(error, str(path)) from None
    return found


@contextmanager
def _snapshot(connection: Any) -> Iterator[None]:
    connection.execute("BEGIN")
    try:
        yield
    finally:
        connection.rollback()


class _Connection(aiosqlite.Connection):
    """Switching to aiosqlite's thread costs more than a query, so each call there runs a whole transaction."""

    met_damage = False
    _begun = _ended = 0  # The event loop counts the calls that begin, and the thread those that end.

    @property
    def is_free(self) -> bool:
        """The thread counts for itself, since it goes on with a call whose caller was cancelled."""
        return self._begun == self._ended and not self.met_damage

    async def call(self, function: Callable[[SqliteTx], T]) -> T:
        self._begun += 1
        result: T = await self._execute(self._run, function)  # type: ignore[no-untyped-call]
        return result

    def read_here(self, work: Work[T]) -> T:
        """Runs on the event loop. A cold disk or many hidden rows can make any read long, so SQLite interrupts it."""
        connection, deadline = self._conn, time.monotonic() + _BRIEF_SECONDS
        with _snapshot(connection):
            connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS)
            try:
                return SqliteTx(connection).finish(work)
            finally:
                connection.set_progress_handler(None, 0)

    def _run(self, function: Callable[[SqliteTx], T]) -> T:
        try:
            if self.met_damage:  # SQLite keeps a bad page in its cache, and SQLCipher reads no other page after it.
                with suppress(BackscrollError):
                    old, self._connection, self.met_damage = self._conn, self._connector(), False
                    old.close()
            return function(SqliteTx(self._conn))
        finally:
            self._ended += 1

    async def close(self) -> None:
        self._begun += 1  # It is never free again.
        await super().close()

    @classmethod
    async def open(cls, path: str, key: str, *, reader: bool = False) -> Self:
        connection = cls(lambda: (_connect_reader if reader else connect)(path, key), 64)
        opening = asyncio.ensure_future(connection)
        try:
            await asyncio.shield(opening)
        except asyncio.CancelledError:  # The thread connects all the same, and would keep the file and its lock.
            with suppress(Exception):
                await (await opening).close()
            raise
        except Exception:
            connection._thread.join()  # Otherwise the thread prints a traceback if the event loop ends first.
            raise
        return connection


@dataclass(slots=True)
class _Write:
    work: Work[Any]
    synced: bool
    result: Any = None
    error: Exception | None = None


@contextmanager
def _without_sync(connection: Any) -> Iterator[None]:
    """With the write-ahead log, such a commit is lost whole or not at all, and the next sync covers it."""
    connection.execute("PRAGMA main.synchronous = NORMAL")
    try:
        yield
    finally:
        connection.execute("PRAGMA main.synchronous = FULL")


class Sqlite:
    dialect: Dialect = "sqlite"

    def __init__(self, path: str, key: str, writer: _Connection) -> None:
        self.path, self._key, self._writer = path, key, writer
        self._writes: deque[_Write] = deque()
        self._held: set[str] = set()
        self._idle: list[_Connection] = []
        self._readers, self._reading = asyncio.Semaphore(READERS), 0
        self._brief_reads = count(1)
        self._journalled: Any = None  # This connection has the journal attached.
        self._write_failed = self._sample_owed = False
        self._sample_due = time.monotonic() + _SAMPLE_SECONDS

    @classmethod
    async def open(cls, path: str, key: str = "") -> Self:
        if path != MEMORY:
            create_private(Path(path))
        database = cls(path, key, await _Connection.open(path, key))
        try:
            await database._call(database._writer, database._check_and_set_up)
        except BaseException:
            await database.close()
            raise
        return database

    def _check_and_set_up(self, tx: SqliteTx) -> None:
        """Changes nothing until the file is known to be ours, and not newer than this code."""
        schema_version(tx.connection, self.path, "; set BACKSCROLL_DATABASE to a new file")
        if self.path != MEMORY:
            make_private(Path(self.path))
            use_log(tx.connection)

    async def keep_journal(self) -> None:
        if self.path != MEMORY:
            await self._call(self._writer, self._follow)

    def _follow(self, tx: SqliteTx) -> None:
        if self._journalled is not tx.connection:  # The writer gets a new connection after it has met damage.
            journal.follow(tx.connection, Path(self.path), self._key, suspect=self._journalled is not None)
        elif self._write_failed:  # That commit may have reached the database and not the journal.
            journal.bring_up_to_date(tx.connection, Path(self.path))
        self._journalled, self._write_failed = tx.connection, False

    def _sample(self, tx: SqliteTx) -> None:
        if self._journalled is tx.connection and self._sample_owed:
            journal.sample(tx.connection)
        self._sample_owed, self._sample_due = False, time.monotonic() + _SAMPLE_SECONDS

    async def _call(self, connection: _Connection, function: Callable[[SqliteTx], T]) -> T:
        try:
            return await connection.call(function)
        except sqlcipher3.Error as error:
            raise self._explain(connection, error) from None

    def _explain(self, connection: _Connection, error: Exception) -> Exception:
        connection.met_damage |= self.path != MEMORY and is_damage(error)
        return explain(error, self.path)

    async def read(self, work: Work[T], *, brief: bool = False) -> T:
        def on_snapshot(tx: SqliteTx) -> T:
            with _snapshot(tx.connection):
                return tx.finish(work)

        if brief:
            if not next(self._brief_reads) % _BRIEF_READS:
                await asyncio.sleep(0)
            # The writer's cache outlasts its commits. Beside a busy thread, each row would wait for the GIL.
            if self._writer.is_free and not self._reading:
                try:
                    return self._writer.read_here(work)
                except sqlcipher3.Error as error:
                    if fault_code(error) != "SQLITE_INTERRUPT":
                        raise self._explain(self._writer, error) from None
        if self.path == MEMORY:
            return await self._call(self._writer, on_snapshot)
        async with self._readers:
            reader = self._idle.pop() if self._idle else await _Connection.open(self.path, self._key, reader=True)
            self._reading += 1
            try:
                return await self._call(reader, on_snapshot)
            finally:
                self._reading -= 1
                self._idle.append(reader)

    async def write(self, work: Work[T], *, synced: bool = True) -> T:
        self._writes.append(write := _Write(work, synced))
        await self._writer.call(self._commit_waiting)
        if write.error:
            raise self._explain(self._writer, write.error) from None
        result: T = write.result
        return result

    def _commit_waiting(self, tx: SqliteTx) -> None:
        """One sync to disk serves all the writes that have queued up; a savepoint keeps each atomic."""
        if not (batch := [self._writes.popleft() for _ in range(len(self._writes))]):
            return
        try:
            if self._journalled:
                self._follow(tx)
            synced = any(write.synced for write in batch)
            with nullcontext() if synced else _without_sync(tx.connection), journal.transaction(tx.connection):
                if len(batch) == 1:
                    batch[0].result = tx.finish(batch[0].work)
                else:
                    for write in batch:
                        self._attempt(tx, write)
        except Exception as error:
            for write in batch:
                write.error = write.error or error
            self._write_failed = True
            return
        self._sample_owed = True
        if time.monotonic() >= self._sample_due:
            self._sample(tx)

    def _attempt(self, tx: SqliteTx, write: _Write) -> None:
        tx.connection.execute("SAVEPOINT one")
        try:
            write.result = tx.finish(write.work)
        except Exception as error:
            if not tx.connection.in_transaction or isinstance(explain(error, self.path), StorageError):
                raise
            write.error = error
            tx.connection.execute("ROLLBACK TO one")
        tx.connection.execute("RELEASE one")

    @asynccontextmanager
    async def exclusive(self, key: str) -> AsyncIterator[bool]:
        """Only one `run` can use a SQLite file, so any other holder is in this process."""
        if key in self._held:
            yield False
            return
        self._held.add(key)
        try:
            yield True
        finally:
            self._held.remove(key)

    async def scrub(self) -> bool:
        def empty_the_log(tx: SqliteTx) -> bool:
            tx.connection.execute("PRAGMA busy_timeout = 100")  # Writers queue behind this, so it waits only briefly.
            try:
                return not tx.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                tx.connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

        return await self._call(self._writer, empty_the_log)

    async def close(self) -> None:
        if self._sample_owed:
            await self._writer.call(self._sample)
        for connection in (*self._idle, self._writer):
            await connection.close()
