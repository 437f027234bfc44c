"""Looks at a SQLite file without changing it."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from bot.domain.errors import InputError, StorageError
from storage.engine.sqlite.database import schema_version
from storage.engine.sqlite.file import connect_unlocked, damage


def verify(path: Path, key: str, *, every_page: bool = True) -> None:
    """Raises unless the file is a database of ours that this version can use."""
    if not path.is_file():
        raise InputError(f"there is no database at {path}")
    with closing(connect_unlocked(path, key, untouched=True)) as connection:
        if not schema_version(connection, path):
            raise InputError(f"the database {path} is empty")
        if every_page and (problem := damage(connection)):
            raise StorageError(f"the database {path} {problem}")


def working_key(path: Path, keys: Iterable[str]) -> str | None:
    """Returns the first key that opens the file. An empty key stands for no encryption."""
    for key in dict.fromkeys(keys):
        try:
            connect_unlocked(path, key, untouched=True).close()
        except InputError:
            continue
        return key
    return None


def row_counts(path: Path, key: str) -> dict[str, int]:
    with closing(connect_unlocked(path, key, untouched=True)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: connection.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for (name,) in tables}
