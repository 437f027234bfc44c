"""Opens SQLite files, plain or encrypted, and puts their failures into words."""

import os
from pathlib import Path
from typing import Any

import sqlcipher3

from bot.errors import BackscrollError, InputError, StorageError

MEMORY = ":memory:"
BUSY_SECONDS = 10
_PLAIN_HEADER = b"SQLite format 3\0"
_CAUSES = {
    "SQLITE_FULL": "cannot grow, because the disk is full; free some space",
    "SQLITE_READONLY": "is read-only; check the disk, and the permissions of the file and its folder",
    "SQLITE_BUSY": "is locked by another program; close that program or wait for it",
    "SQLITE_LOCKED": "is locked by another program; close that program or wait for it",
    "SQLITE_CORRUPT": "is damaged; keep a copy of it, then put a backup in its place with `backscroll restore`",
    "SQLITE_NOTADB": "is damaged; keep a copy of it, then put a backup in its place with `backscroll restore`",
    "SQLITE_CANTOPEN": "cannot be opened; check that the file and its folder are writable",
    "SQLITE_IOERR": "cannot be read or written; the disk may be full or failing",
}


def explain(error: Exception, path: str) -> Exception:
    """A StorageError for a fault of the file or the disk. Any other error is a bug, and stays as it is."""
    code = "_".join((getattr(error, "sqlite_errorname", None) or "").split("_")[:2])
    return StorageError(f"the database {path} {_CAUSES[code]}") if code in _CAUSES else error


def quoted(key: str) -> str:
    """A PRAGMA takes no parameters."""
    return "'" + key.replace("'", "''") + "'"


def connect(path: str, key: str) -> Any:
    """A connection that has read the schema and written nothing."""
    connection = None
    try:
        connection = sqlcipher3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, cached_statements=256)
        connection.execute("PRAGMA cipher_log_level = NONE")
        if key:
            connection.execute(f"PRAGMA key = {quoted(key)}")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = FULL")
    except sqlcipher3.Error as error:
        if connection:
            connection.close()
        unreadable = getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB"
        raise (_key_problem(path, key) if unreadable else explain(error, path)) from None
    return connection


def _key_problem(path: str, key: str) -> BackscrollError:
    with open(path, "rb") as file:
        plain = file.read(len(_PLAIN_HEADER)) == _PLAIN_HEADER
    if plain and key:
        return InputError(
            f"the database {path} is not encrypted, but BACKSCROLL_DATABASE_KEY is set; to encrypt it, "
            "put the key in BACKSCROLL_NEW_DATABASE_KEY instead and run `backscroll rekey`"
        )
    if plain:
        return StorageError(f"the database {path} {_CAUSES['SQLITE_CORRUPT']}")
    if key:
        return InputError(f"BACKSCROLL_DATABASE_KEY is not the key of the database {path}, or the file is damaged")
    return InputError(f"the database {path} is encrypted or damaged; if it is encrypted, set BACKSCROLL_DATABASE_KEY")


def create_private(path: Path) -> None:
    """Makes the file, readable by its owner alone, unless it is there. SQLite gives its log the same mode."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file in it")
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StorageError(f"the database {path} cannot be created: {error.strerror}") from None


def make_private(path: Path) -> None:
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        try:
            if (mode := file.stat().st_mode) & 0o077:
                file.chmod(mode & 0o700)
        except OSError:  # it is not there, or it is somebody else's
            continue
