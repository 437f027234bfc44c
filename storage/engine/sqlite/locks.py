"""Says which processes use a SQLite file, by SQLite's own locks on an empty file beside it.

They have the three levels that are needed, work on every system, and end with their process.
"""

import os
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any, Literal

import sqlcipher3

from bot.domain.errors import InputError, StorageError

# Any number of processes may `open` a file, and one of them may `serve`. One that will `replace` it must be alone.
Use = Literal["open", "serve", "replace"]
_BEGIN = {"open": "BEGIN", "serve": "BEGIN IMMEDIATE", "replace": "BEGIN EXCLUSIVE"}
_TIMEOUT_SECONDS = {"open": 1, "serve": 1, "replace": 0}  # A waiting `replace` would keep newcomers out.
REFUSALS = {
    "open": "`backscroll restore` or `backscroll rekey` is working on the database {}; try again when it has ended",
    "serve": "another `backscroll run` is already using the database {}, or a restore or rekey is under way; "
    "stop it first. Several bot processes need PostgreSQL",
    "replace": "the database {} is in use; stop `backscroll run` and every other program that has it open, "
    "then try again. Nothing was changed",
}


def lock_file(path: Path) -> Path:
    return Path(f"{path.resolve()}.lock")


def acquire(path: Path, use: Use) -> Any:
    """Returns the lock. Closing it releases it."""
    file, lock = lock_file(path), None
    try:
        _create(file, path)
        lock = sqlcipher3.connect(file, timeout=_TIMEOUT_SECONDS[use], isolation_level=None, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = MEMORY")
        lock.execute(_BEGIN[use])
        lock.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except OSError as error:
        raise StorageError(
            f"the folder of the database {path} is read-only or full ({error.strerror}); check the disk and permissions"
        ) from None
    except sqlcipher3.Error as error:
        if lock:
            lock.close()
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise InputError(REFUSALS[use].format(path)) from None
        raise StorageError(
            f"the database's lock file {file} is read-only or damaged; check the disk and permissions, "
            "or delete that file while no backscroll command runs"
        ) from None
    return lock


def holding(path: Path, use: Use) -> AbstractContextManager[object]:
    return closing(acquire(path, use))


def _create(file: Path, database: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # An existing file is never opened, since closing it would drop this process's locks.
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        take_owner(file, database)


def take_owner(file: Path, database: Path) -> None:
    """A file that root makes for another user's database must not shut that user out."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        with suppress(OSError):
            model = (database if database.exists() else database.parent).stat()
            os.chown(file, model.st_uid, model.st_gid)
