"""Checks and replaces SQLite files. A new one is drafted beside its place, and gets its name only once checked."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlcipher3

from bot.domain.errors import InputError, StorageError
from storage.engine.sqlite import file as sqlite_file
from storage.engine.sqlite.database import schema_version
from storage.engine.sqlite.file import attach, connect_unlocked, damage, explain, fault_code, set_aside, side_files
from storage.engine.sqlite.locks import REFUSALS, acquire, lock_file, take_owner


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


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Yields the path for a draft. Its remains are removed at the end or, after a kill, at the next attempt."""
    folder = sqlite_file.draft_folder(target)
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        take_owner(folder, target)
        try:
            lock = acquire(folder / "maker", "serve")
        except InputError:
            raise InputError(f"another backscroll command is writing {target}; wait for it to end") from None
        try:
            with closing(lock):
                for leftover in set(folder.iterdir()) - {lock_file(folder / "maker")}:
                    leftover.unlink()
                yield folder / "draft"
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise StorageError(f"{target} cannot be written: {error.strerror}") from None


def export(source: Path, source_key: str, draft: Path, key: str) -> None:
    """Copies one snapshot row by row, so that nothing in the source's free pages comes along."""
    sqlite_file.create_private(draft)
    with closing(connect_unlocked(draft, key)) as connection:
        try:
            connection.execute("PRAGMA journal_mode = MEMORY")
            attach(connection, "source", source, source_key, untouched=True)
            connection.execute("BEGIN")
            connection.execute("SELECT sqlcipher_export('main', 'source')").fetchall()
            connection.execute("COMMIT")
        except (sqlcipher3.Error, MemoryError) as error:
            with closing(connect_unlocked(source, source_key, untouched=True)) as original:
                if problem := damage(original):  # The export's own error does not say which file failed.
                    raise StorageError(f"the database {source} {problem}") from None
            if fault_code(error) == "SQLITE_BUSY":
                raise explain(error, str(source)) from None
            raise StorageError(
                f"the copy in {draft.parent.parent} cannot be written; the disk may be full. Nothing was changed"
            ) from None


def seal(draft: Path, key: str) -> None:
    with closing(connect_unlocked(draft, key)) as connection:
        try:
            connection.execute("PRAGMA journal_mode = DELETE").fetchall()
        except sqlcipher3.Error as error:
            raise explain(error, str(draft)) from None
        if damage(connection):
            raise StorageError("the copy did not pass its check, so the database or the disk is damaged")
    with draft.open("rb+") as file:
        os.fsync(file.fileno())


def settle(path: Path, key: str) -> None:
    """Moves the write-ahead log into the file. Fails if any program has it open, even one that ignores our lock."""
    with closing(connect_unlocked(path, key)) as connection:
        try:
            for step in ("PRAGMA busy_timeout = 500", "PRAGMA locking_mode = EXCLUSIVE", "BEGIN EXCLUSIVE", "COMMIT"):
                connection.execute(step).fetchall()
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except sqlcipher3.Error as error:
            busy = fault_code(error) == "SQLITE_BUSY"
            raise (InputError(REFUSALS["replace"].format(path)) if busy else explain(error, str(path))) from None


def swap(draft: Path, path: Path, *, keep_old: bool = False) -> Path | None:
    """Unless the old file is kept, `settle` it first, because its log would corrupt the new file."""
    take_owner(draft, path)
    aside = set_aside(path) if keep_old else None
    for file in side_files(path):
        file.unlink(missing_ok=True)
    _sync_folder(path)
    draft.replace(path)
    _sync_folder(path)
    return aside


def refuse_to_overwrite(target: Path) -> None:
    if os.path.lexists(target):
        advice = "is a folder; name a new file in it" if target.is_dir() else "exists; name a new file, or delete it"
        raise InputError(f"{target} {advice}")


def publish(draft: Path, target: Path) -> None:
    try:
        os.link(draft, target)  # Unlike a rename, a link never overwrites.
    except OSError:  # The target exists, or the file system has no links.
        refuse_to_overwrite(target)
        draft.rename(target)
    _sync_folder(target)


def _sync_folder(path: Path) -> None:
    with suppress(OSError):  # Windows cannot sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
