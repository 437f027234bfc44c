"""PostgreSQL through asyncpg: a few connections for transactions, and one for the keys that the process holds."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import lru_cache
from typing import Any, Self

import asyncpg

from bot.concurrency.locks import KeyedLock
from storage.engine.database import Dialect, Row, T, Tx, Work
from storage.engine.postgres.locks import Locks
from storage.engine.postgres.server import FAULTS, connect, explain, lock_number

CONNECTIONS = 8
READ, WRITE = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "BEGIN ISOLATION LEVEL READ COMMITTED"
_DEADLOCK_ATTEMPTS = 4
_VACUUM_PAUSE, _VACUUM_SHARE = 60, 0.05  # Vacuums are this many seconds apart, and take at most this share of the time.


@lru_cache(maxsize=512)
def translate(sql: str) -> str:
    return re.sub(r"(NOT )?IN \[(\$\d+)\]", lambda found: f"{'<> ALL' if found[1] else '= ANY'}({found[2]})", sql)


def without_nul(values: Iterable[object]) -> list[object]:
    """PostgreSQL's text cannot hold a NUL character, even in a comparison."""
    return [
        value.replace("\0", "\ufffd") if isinstance(value, str)
        else without_nul(value) if isinstance(value, list | tuple) and value and isinstance(value[0], str)
        else value
        for value in values
    ]  # fmt: skip


class PostgresTx(Tx):
    """Takes a connection only at its first statement, so that waiting for a busy server's lock ties none up."""

    dialect: Dialect = "postgres"

    def __init__(self, database: "Postgres", begin: str, exits: AsyncExitStack) -> None:
        self._database, self._begin, self._exits = database, begin, exits
        self.connection: Any = None

    async def begin(self, first: str = "") -> Any:
        self.connection = await self._exits.enter_async_context(self._database.borrow(f"{self._begin}; {first}"))
        return self.connection

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        connection = self.connection or await self.begin()
        return list(map(tuple, await connection.fetch(translate(sql), *without_nul(parameters))))

    async def run(self, sql: str, *parameters: object) -> int:
        connection = self.connection or await self.begin()
        changed = (await connection.execute(translate(sql), *without_nul(parameters))).rpartition(" ")[2]
        return int(changed) if changed.isdecimal() else 0

    async def insert_many(self, sql: str, rows: Sequence[Row]) -> list[int]:
        connection = self.connection or await self.begin()
        sending = connection.fetchmany(f"{sql} RETURNING id", list(map(without_nul, rows)))
        return [row[0] for row in await _cancellable(connection, sending)]

    async def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        if batch := [without_nul(row) for row in rows]:
            connection = self.connection or await self.begin()
            await _cancellable(connection, connection.executemany(translate(sql), batch))

    async def lock(self, server: str) -> None:
        sql = f"SELECT pg_advisory_xact_lock({lock_number('server', server)})"
        if self.connection:
            await self.connection.execute(sql)
        else:
            await self._exits.enter_async_context(self._database.writers.hold(server))
            await self.begin(sql)


class Postgres:
    dialect: Dialect = "postgres"

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[Any] = []
        self._free_connections = asyncio.Semaphore(CONNECTIONS)
        self._locks: Locks | None = None
        self._next_vacuum = 0.0
        self.writers = KeyedLock()

    @classmethod
    async def open(cls, url: str) -> Self:
        database = cls(url)
        database._idle.append(await connect(url))
        database._locks = Locks(url)  # It connects at once, so that it notices any outage.
        return database

    @asynccontextmanager
    async def borrow(self, first: str) -> AsyncIterator[Any]:
        """Lends a connection that has run `first`, which must change nothing. Uncommitted work is rolled back."""
        async with self._free_connections:
            connection = await self._started(first)
            try:
                yield connection
            except Exception as error:
                try:
                    await connection.execute("ROLLBACK")
                except FAULTS:
                    connection.terminate()
                if isinstance(error, FAULTS):
                    raise explain(error, self._url, lost=connection.is_closed()) from None
                raise
            except BaseException:  # A cancellation may come in the middle of a statement.
                connection.terminate()
                raise
            finally:
                if connection.is_closed() or connection.is_in_transaction():
                    connection.terminate()
                else:
                    self._idle.append(connection)

    async def _started(self, first: str) -> Any:
        while True:
            fresh = not self._idle
            connection = await connect(self._url) if fresh else self._idle.pop()
            try:
                await connection.execute(first)
                return connection
            except BaseException as error:
                lost = connection.is_closed()
                connection.terminate()
                if not isinstance(error, FAULTS):
                    raise
                if fresh:  # An idle connection may simply have outlived its server.
                    raise explain(error, self._url, lost=lost) from None

    @asynccontextmanager
    async def transaction(self, begin: str) -> AsyncIterator[PostgresTx]:
        async with AsyncExitStack() as exits:
            yield (tx := PostgresTx(self, begin, exits))
            if tx.connection and await tx.connection.execute("COMMIT") != "COMMIT":
                raise RuntimeError("a transaction went on after one of its statements had failed")

    async def read(self, work: Work[T], *, brief: bool = False) -> T:
        async with self.transaction(READ) as tx:
            return await work(tx)

    async def write(self, work: Work[T], *, synced: bool = True) -> T:
        """A deadlock's victim has changed nothing, so it runs again. A disconnected write may have committed."""
        attempts = 0
        while True:
            async with self.transaction(WRITE) as tx:
                try:
                    return await work(tx)
                except asyncpg.DeadlockDetectedError:
                    if (attempts := attempts + 1) == _DEADLOCK_ATTEMPTS or not tx.connection:
                        raise
                    await tx.connection.execute("ROLLBACK; BEGIN")

    def exclusive(self, key: str) -> AbstractAsyncContextManager[bool]:
        """If the connection is lost, the body is interrupted with DisconnectedError."""
        if not self._locks or self._locks.failure:
            self._locks = Locks(self._url, after_outage=self._locks is not None)
        return self._locks.hold(key)

    async def keep_journal(self) -> None:
        """No one process sees all the changes. The server's own archive of its log does this job."""

    async def scrub(self) -> bool:
        """Frees the space of deleted words for reuse. Nothing that a client can do makes PostgreSQL overwrite it."""
        if (began := time.monotonic()) < self._next_vacuum:
            return False
        async with self.borrow("SELECT 1") as connection:
            await connection.execute("VACUUM (SKIP_LOCKED, TRUNCATE false) slots, terms, vectors")
        self._next_vacuum = began + max(_VACUUM_PAUSE, (time.monotonic() - began) / _VACUUM_SHARE)
        return True

    async def close(self) -> None:
        if self._locks:
            await self._locks.close()
        while self._idle:
            self._idle.pop().terminate()


async def _cancellable(connection: Any, batch: Coroutine[Any, Any, T]) -> T:
    """asyncpg swallows a cancellation that comes between two packets of a batch, and then waits for ever."""
    sending = asyncio.create_task(batch)
    try:
        return await asyncio.shield(sending)
    except asyncio.CancelledError:
        connection.terminate()
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
        raise
