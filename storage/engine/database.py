"""One small layer over SQLite and PostgreSQL, so that each query is written once.

Parameters are `$1`, `$2`; a list is written `IN [$1]`. The body of a transaction may await nothing but its `Tx`:
on SQLite the whole of it runs on the connection's thread, in one call.
"""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar

from bot.domain.backfills import Backfill
from bot.domain.places import Place
from bot.domain.records import Selection

T = TypeVar("T")
P = ParamSpec("P")
Row = Sequence[Any]
Dialect = Literal["sqlite", "postgres"]


class Tx(Protocol):
    dialect: Dialect

    async def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    async def value(self, sql: str, *parameters: object) -> Any:
        found = await self.rows(sql, *parameters)
        return found[0][0] if found else None

    async def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in await self.rows(sql, *parameters)]

    async def run(self, sql: str, *parameters: object) -> int:
        """Returns how many rows changed."""

    async def insert(self, sql: str, *parameters: object) -> int:
        """Adds one row to a table with an `id`, and returns that."""
        return (await self.insert_many(sql, [parameters]))[0]

    async def insert_many(self, sql: str, rows: Sequence[Row]) -> list[int]: ...

    async def run_many(self, sql: str, rows: Iterable[Row]) -> None: ...

    async def lock(self, server: str) -> None:
        """Orders this transaction among the server's other writers, so that ids also become visible in order."""


Work = Callable[[Tx], Coroutine[Any, Any, T]]


class Database(Protocol):
    dialect: Dialect

    async def read(self, work: Work[T], *, brief: bool = False) -> T:
        """Runs on one snapshot. `brief` work may run on the event loop, and may run twice. Raises StorageError."""

    async def write(self, work: Work[T], *, synced: bool = True) -> T:
        """Returns once the change is durable, if it is `synced`. On any error nothing changes. Raises StorageError."""

    def exclusive(self, key: str) -> AbstractAsyncContextManager[bool]:
        """Says whether this caller alone now holds the key. It never waits, and a dead process holds nothing."""

    async def keep_journal(self) -> None:
        """From now on, what must outlast a restore is also written outside the database. The schema must be current."""

    async def scrub(self) -> bool:
        """Takes deleted bytes out of the files. Returns False if it must be tried again."""

    async def close(self) -> None: ...


class Tables:
    """Queries on one topic. `@reads` and `@writes` make each method one transaction."""

    def __init__(self, database: Database) -> None:
        self.database = database


S = TypeVar("S", bound=Tables)
Where = TypeVar("Where", bound=str | Place | Selection | Backfill)
_Query = Callable[Concatenate[S, Tx, P], Coroutine[Any, Any, T]]


def reads(method: _Query[S, P, T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return self.database.read(lambda tx: method(self, tx, *args, **kwargs))

    return call


def reads_briefly(method: _Query[S, P, T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """This is for a query that looks up a few rows by an index, however large the database is."""

    @wraps(method)
    def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return self.database.read(lambda tx: method(self, tx, *args, **kwargs), brief=True)

    return call


def writes(method: _Query[S, P, T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return self.database.write(lambda tx: method(self, tx, *args, **kwargs))

    return call


def writes_unsynced(method: _Query[S, P, T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """This is for a change, such as a lease, that a power cut may undo without harm."""

    @wraps(method)
    def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return self.database.write(lambda tx: method(self, tx, *args, **kwargs), synced=False)

    return call


def writes_to_server(
    method: Callable[Concatenate[S, Tx, Where, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[S, Where, P], Coroutine[Any, Any, T]]:
    """The write begins with the lock of the server that the first argument names or belongs to."""

    @wraps(method)
    async def locked(self: S, tx: Tx, where: Where, /, *args: P.args, **kwargs: P.kwargs) -> T:
        await tx.lock(where if isinstance(where, str) else where.server)
        return await method(self, tx, where, *args, **kwargs)

    return writes(locked)


def as_method(query: Callable[Concatenate[Tx, P], Coroutine[Any, Any, T]]) -> _Query[Tables, P, T]:
    """Lets a query run both within other transactions and alone, as in `find = reads(as_method(find))`."""
    return wraps(query)(lambda _, tx, /, *args, **kwargs: query(tx, *args, **kwargs))
