"""Reads what can be read of a SQLite file that may be damaged."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import sqlcipher3


class Salvage:
    """A query that meets a bad page ends with the rows that it has given. If `strict` is set, it raises instead."""

    def __init__(self, connect: Callable[[], Any], *, strict: bool) -> None:
        self._connect, self._strict = connect, strict
        self._connection: Any = None
        self.whole = True

    def rows(self, sql: str) -> Iterator[Any]:
        try:
            self._connection = self._connection or self._connect()
            with closing(self._connection.execute(sql)) as cursor:
                yield from cursor
        except (sqlcipher3.Error, MemoryError):
            self.close()  # After one bad page, SQLCipher reads no other.
            self.whole = False
            if self._strict:
                raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
