"""`doctor`'s checks of the database. They create, upgrade and mend nothing."""

import os
import shutil
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from bot.domain.errors import BackscrollError, InputError
from bot.domain.ports import Check
from bot.domain.text.strings import counted
from storage.engine.database import Dialect
from storage.engine.migrate import migrations, version
from storage.engine.sqlite.database import schema_version
from storage.engine.sqlite.file import DAMAGED, check_writable, connect_unlocked, damage, data_files, journal_file
from storage.engine.sqlite.locks import holding, lock_file
from storage.store import open_database

_LEAST_FREE = 50_000_000  # bytes
_DOCUMENTS_SCHEMA = 20
_SOURCES = (
    "SELECT server, number, coalesce((SELECT body FROM texts WHERE texts.id = fault_slot), '') FROM document_sources "
    "WHERE removed = 0 AND server NOT IN (SELECT server FROM removals) ORDER BY server, number"
)


def check_file(path: Path, key: str) -> list[Check]:
    try:
        check_writable(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder; set BACKSCROLL_DATABASE to a file in it")
        if not path.exists():
            return [Check("database", True, f"{path} will be created at the first start"), _space(path)]
        contents, *documents = _contents(path, key)
        # Beside a damaged database, the journal is what a restore needs, so nobody may be told to delete it.
        journal = _journal(journal_file(path), key) if contents.ok else []
        return [_permissions(path), _space(path), contents, *journal, *documents]
    except BackscrollError as error:
        return [Check("database", False, str(error))]


async def check_server(url: str, key: str) -> list[Check]:
    database = await open_database(url, key)
    try:
        found = await database.read(version)
        vector = await database.read(lambda tx: tx.value("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"))
        standby = await database.read(lambda tx: tx.value("SELECT pg_is_in_recovery()"))
        sources = await database.read(lambda tx: tx.rows(_SOURCES)) if found >= _DOCUMENTS_SCHEMA else []
    finally:
        await database.close()
    if standby:
        return [Check("database", False, "the PostgreSQL server is a read-only standby; name the primary")]
    if not vector:
        return [Check("database", False, "the PostgreSQL server lacks the pgvector extension; install it there")]
    return [Check("database", True, f"PostgreSQL answers; {_schema(found, 'postgres')}"), *_documents(sources)]


def _schema(found: int, dialect: Dialect) -> str:
    known = max(migrations(dialect))
    return f"schema version {found}" + (f", which the next start raises to {known}" if found < known else "")


def _contents(path: Path, key: str) -> list[Check]:
    lock = holding(path, "open") if lock_file(path).exists() else nullcontext()
    with lock, closing(connect_unlocked(path, key, untouched=True)) as connection:
        found = schema_version(connection, path)
        if problem := damage(connection):
            return [Check("database", False, f"{path} {problem}")]
        sources = connection.execute(_SOURCES).fetchall() if found >= _DOCUMENTS_SCHEMA else []
    sound = f"{path} is sound and {'' if key else 'not '}encrypted; {_schema(found, 'sqlite')}"
    return [Check("database", True, sound), *_documents(sources)]


def _documents(sources: Sequence[Sequence[Any]]) -> list[Check]:
    """A source that cannot be read is only a warning, since its old pages are kept."""
    faults = [f"source {number} of {server} was not read whole: {fault}" for server, number, fault in sources if fault]
    checks = [Check("documents", True, f"{counted(len(sources), 'source')}, {len(faults):,} with a fault")]
    return checks + [Check("documents", True, fault, warning=True) for fault in faults[:10]] if sources else []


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
