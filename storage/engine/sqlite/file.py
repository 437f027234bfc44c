"""Opens SQLite files, plain or encrypted, and puts their failures into words."""

import os
import shutil
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlcipher3

from bot.domain.errors import BackscrollError, InputError, StorageError
from storage.engine.sqlite.locks import acquire, lock_file

MEMORY = ":memory:"
BUSY_SECONDS = 10
_PLAIN_HEADER = b"SQLite format 3\0"
DAMAGED = "is damaged; stop the bot, then put a backup in its place with `backscroll restore`"
# These errors have no code that shows damage.
_SIGNS_OF_DAMAGE = ("Could not decode to UTF-8", "unsupported file format")
_CAUSES = {
    "SQLITE_FULL": "cannot grow, because the disk is full; free some space",
    "SQLITE_READONLY": "is read-only; check the disk, and the permissions of the file and its folder",
    "SQLITE_BUSY": "is locked by another program; close that program or wait for it",
    "SQLITE_LOCKED": "is locked by another program; close that program or wait for it",
    "SQLITE_CORRUPT": DAMAGED,
    "SQLITE_NOTADB": DAMAGED,
    "SQLITE_CANTOPEN": "cannot be opened; check that the file and its folder are writable",
    "SQLITE_IOERR": "cannot be read or written; the disk may be full or failing",
}


def fault_code(error: Exception) -> str:
    """Returns SQLite's primary result code, such as SQLITE_FULL."""
    if isinstance(error, sqlcipher3.Error) and str(error).startswith(_SIGNS_OF_DAMAGE):
        return "SQLITE_CORRUPT"
    return "_".join((getattr(error, "sqlite_errorname", None) or "").split("_")[:2])


def is_damage(error: Exception) -> bool:
    return _CAUSES.get(fault_code(error)) == DAMAGED


def explain(error: Exception, path: str) -> Exception:
    """Makes a StorageError of a fault of the file or the disk. Any other error is a bug, and stays as it is."""
    code = fault_code(error)
    return StorageError(f"the database {path} {_CAUSES[code]}") if code in _CAUSES else error


def damage(connection: Any, schema: str = "main") -> str:
    """Reads every page. Returns what is wrong in words that follow the file's name, or nothing."""
    try:
        return "" if connection.execute(f"PRAGMA {schema}.integrity_check(1)").fetchall() == [("ok",)] else DAMAGED
    except (sqlcipher3.Error, MemoryError) as error:  # SQLCipher reports some bad pages as MemoryError.
        return "is locked by another program" if fault_code(error) == "SQLITE_BUSY" else DAMAGED


def side_files(path: Path) -> list[Path]:
    return [Path(f"{path}-{suffix}") for suffix in ("wal", "shm", "journal")]


def journal_file(path: Path) -> Path:
    """Names the journal of erasures. SQLite's own rollback journal is one of the side files."""
    return Path(f"{path}.erasures")


def data_files(path: Path) -> list[Path]:
    return [file for main in (path, journal_file(path)) for file in (main, *side_files(main))]


def set_aside(path: Path) -> Path:
    """Keeps a file, with its log, under a name that nothing else has."""
    aside = Path(f"{path}.aside-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    for old, new in zip((*side_files(path), path), (*side_files(aside), aside), strict=True):
        with suppress(FileNotFoundError):
            old.rename(new)
    return aside


def draft_folder(path: Path) -> Path:
    return path.with_name(f".{path.name}.backscroll-draft")


def address(path: Path, *, untouched: bool = False) -> str:
    """Returns a URI that never creates the file. `untouched` leaves alone even the log of a killed process."""
    logged = untouched and all(file.exists() for file in side_files(path)[:2])
    return f"{path.as_uri()}?{'mode=ro&readonly_shm=1' if logged else 'mode=rw'}"


def attach(connection: Any, name: str, path: Path, key: str, *, untouched: bool = False) -> None:
    connection.execute(f"ATTACH ? AS {name} KEY ?", (address(path, untouched=untouched), key))


def use_log(connection: Any, schema: str = "main") -> None:
    """Turns the write-ahead log on. If two processes do so at once, SQLite refuses one of them without waiting."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute(f"PRAGMA {schema}.journal_mode = WAL").fetchall()
            return
        except sqlcipher3.Error as error:
            if fault_code(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


class _Connection(sqlcipher3.Connection):  # type: ignore[misc]
    lock: Any = None

    def close(self) -> None:
        _open_here.pop(self, None)
        super().close()
        if self.lock:
            self.lock.close()


_open_here: dict[_Connection, tuple[str, str]] = {}


def _key_is_proven(path: str, key: str) -> bool:
    return (path, key) in list(_open_here.values())


def connect(path: str, key: str) -> Any:
    """Connects without writing anything. While the connection is open, it keeps `restore` and `rekey` away."""
    if path == MEMORY:
        return _open(MEMORY, path, key)
    with ExitStack() as on_failure:
        lock = on_failure.enter_context(closing(acquire(file := Path(path).resolve(), "open")))
        connection = connect_unlocked(file, key)
        connection.lock = lock
        on_failure.pop_all()
    # No erasure would reach the draft of a killed restore or rekey.
    shutil.rmtree(draft_folder(file), ignore_errors=True)
    return connection


def connect_unlocked(path: Path, key: str, *, untouched: bool = False) -> Any:
    """Connects to a backup or a draft, or to a database whose lock the caller already holds."""
    if not untouched and address(path, untouched=True) != address(path) and not _key_is_proven(str(path), key):
        with suppress(StorageError):  # With a wrong key, closing would still fold the log into the file.
            _open(address(path, untouched=True), str(path), key).close()
    return _open(address(path, untouched=untouched), str(path), key)


def _open(uri: str, path: str, key: str) -> Any:
    connection = None
    try:
        connection = _Connection(
            uri, timeout=BUSY_SECONDS, isolation_level=None, cached_statements=256, uri=True, check_same_thread=False
        )
        connection.execute("PRAGMA cipher_log_level = NONE")
        if key:  # A PRAGMA takes no parameters.
            connection.execute("PRAGMA key = '" + key.replace("'", "''") + "'")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = FULL")
    except (sqlcipher3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote a garbled schema.
        if connection:
            connection.close()
        if fault_code(error) == "SQLITE_NOTADB" and not _key_is_proven(path, key):
            raise _key_problem(path, key) from None
        raise StorageError(f"the database {path} {_CAUSES.get(fault_code(error), DAMAGED)}") from None
    _open_here[connection] = (path, key)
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
        return StorageError(f"the database {path} {DAMAGED}")
    if key:
        return InputError(f"BACKSCROLL_DATABASE_KEY is not the key of the database {path}, or the file is damaged")
    return InputError(
        f"the database {path} is encrypted or damaged; if it is encrypted, set BACKSCROLL_DATABASE_KEY, "
        "which `backscroll setup` saves in the .env of the folder where it runs"
    )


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


def check_writable(path: Path) -> None:
    """Call this before connecting. SQLite gives a read-only file a read-only log, which outlasts a fix of the file."""
    folder = next(parent for parent in path.parents if os.path.exists(parent))
    if not os.path.isdir(folder):
        raise InputError(f"the database {path} cannot be created: {folder} is not a folder")
    for file in (folder, lock_file(path), *data_files(path)):
        if os.path.exists(file) and not os.access(file, os.R_OK | os.W_OK):
            raise StorageError(
                f"the database {path} cannot be written: {file} is read-only for this user; "
                "check the disk, the owner and the permissions"
            )


def make_private(path: Path) -> None:
    for file in (path, *side_files(path)):
        with suppress(OSError):  # The file may be missing, or somebody else's.
            if (mode := file.stat().st_mode) & 0o077:
                file.chmod(mode & 0o700)
