"""`doctor`'s checks of the database. They create, upgrade and mend nothing."""

import os
import shutil
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from bot.domain.errors import BackscrollError, InputError
from bot.domain.ports import Check
from storage.engine.database import Dialect
from storage.engine.migrate import migrations, version
from storage.engine.sqlite.database import schema_version
from storage.engine.sqlite.file import DAMAGED, check_writable, connect_unlocked, damage, data_files, journal_file
from storage.engine.sqlite.locks import holding, lock_file
from storage.store import open_database

_LEAST_FREE = 50_000_000  # bytes


def check_file(path: Path, key: str) -> list[Check]:
    try:
        check_writable(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder; set BACKSCROLL_DATABASE to a file in it")
        if not path.exists():
            return [Check("database", True, f"{path} will be created at the first start"), _space(path)]
        contents = _contents(path, key)
        # Beside a damaged database, the journal is what a restore needs, so nobody may be told to delete it.
        return [_permissions(path), _space(path), contents, *(_journal(journal_file(path), key) if contents.ok else ())]
    except BackscrollError as error:
        return [Check("database", False, str(error))]


async def check_server(url: str, key: str) -> list[Check]:
    database = await open_database(url, key)
    try:
        found = await database.read(version)
        vector = await database.read(lambda tx: tx.value("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"))
        standby = await database.read(lambda tx: tx.value("SELECT pg_is_in_recovery()"))
    finally:
        await database.close()
    if standby:
        return [Check("database", False, "the PostgreSQL server is a read-only standby; name the primary")]
    if not vector:
        return [Check("database", False, "the PostgreSQL server lacks the pgvector extension; install it there")]
    return [Check("database", True, f"PostgreSQL answers; {_schema(found, 'postgres')}")]


def _schema(found: int, dialect: Dialect) -> str:
    known = max(migrations(dialect))
    return f"schema version {found}" + (f", which the next start raises to {known}" if found < known else "")


def _contents(path: Path, key: str) -> Check:
    lock = holding(path, "open") if lock_file(path).exists() else nullcontext()
    with lock, closing(connect_unlocked(path, key, untouched=True)) as connection:
        found = schema_version(connection, path)
        if problem := damage(connection):
            return Check("database", False, f"{path} {problem}")
    return Check("database", True, f"{path} is sound and {'' if key else 'not '}encrypted; {_schema(found, 'sqlite')}")


def _journal(file: Path, key: str) -> list[Check]:
    """Says nothing of a sound or missing journal, since the next start makes one."""
    if not file.exists():
        return []
    with suppress(BackscrollError), closing(connect_unlocked(file, key, untouched=True)) as connection:
        if damage(connection) != DAMAGED:
            return []
    advice = "stop the bot and delete that file, which the next start makes anew"
    return [Check("journal of erasures", False, f"{file} is damaged or has another key; {advice}")]


def _permissions(path: Path) -> Check:
    files = [file for file in data_files(path) if file.exists()]
    if os.name == "posix" and (loose := [str(file) for file in files if file.stat().st_mode & 0o077]):
        return Check("database permissions", False, f"other users have access; run chmod 600 {' '.join(loose)}")
    return Check("database permissions", True, "its owner's alone" if os.name == "posix" else "not checked here")


def _space(path: Path) -> Check:
    free = shutil.disk_usage(next(parent for parent in path.parents if parent.exists())).free
    enough = free >= _LEAST_FREE
    return Check("disk", enough, f"{free / 1e6:,.0f} MB free" + ("" if enough else "; free some space"))
