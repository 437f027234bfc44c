"""Reads what can still be read of the files that a restore replaces."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import sqlcipher3

from storage.engine.sqlite.file import attach


class Present(NamedTuple):
    """A file that the restore replaces: the database or its journal."""

    path: Path
    key: str | None = None  # None means that nothing in the file can be read.
    problem: str = ""


class Salvage:
    """A query that meets a bad page ends with the rows that it has given. If `strict` is set, it raises instead."""

    def __init__(self, connect: Callable[[], Any], *, strict: bool, beside: Present | None = None) -> None:
        self._connect, self._strict, self._beside = connect, strict, beside
        self._connection: Any = None
        self.whole = True

    def rows(self, sql: str) -> Iterator[Any]:
        try:
            if not self._connection:
                self._connection = self._connect()
                if self._beside:
                    attach(self._connection, "present", self._beside.path, self._beside.key or "", untouched=True)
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
