"""`backscroll rekey`: encrypts the database, changes its key, or decrypts it. A kill leaves each file whole."""

import argparse
from pathlib import Path

from bot.cli import signals
from bot.domain.errors import InputError, StorageError
from bot.domain.text.strings import printable
from bot.settings.environment import Config
from storage.admin.replace_file import drafting, export, row_counts, seal, settle, swap, verify, working_key
from storage.engine.sqlite.file import DAMAGED, check_writable, journal_file
from storage.engine.sqlite.locks import holding, take_owner
from storage.store import sqlite_path


async def main(arguments: argparse.Namespace, config: Config) -> int:
    signals.unwind()
    new = config.new_database_key
    if not (path := sqlite_path(config.database)):
        raise InputError("only a SQLite file has a key; for PostgreSQL, encrypt the server's disk")
    if arguments.decrypt and new:
        raise InputError("--decrypt removes the key, but BACKSCROLL_NEW_DATABASE_KEY is set; choose one of them")
    if not (arguments.decrypt or new):
        raise InputError("put the new key in BACKSCROLL_NEW_DATABASE_KEY, or give --decrypt to remove the encryption")
    state = "encrypted with the new key" if new else "not encrypted"
    changed = rekey(path, config.database_key, new)
    print(printable(f"The database {path} is {'now' if changed else 'already'} {state}."))
    if new:
        print("Put that key in BACKSCROLL_DATABASE_KEY, and unset BACKSCROLL_NEW_DATABASE_KEY.")
    else:
        print("Unset BACKSCROLL_DATABASE_KEY.")
    print("Earlier backups, and files that a restore set aside, stay as they were.")
    return 0


def rekey(path: Path, old: str, new: str) -> bool:
    """Returns False if the file has the new key already, as after a rekey that was killed at its very end."""
    if not path.is_file():
        raise InputError(f"there is no database at {path}; a new one is encrypted with BACKSCROLL_DATABASE_KEY")
    check_writable(path)
    with holding(path, "replace"):
        if changed := not (path.stat().st_size and working_key(path, [new]) is not None):
            verify(path, old)
            _rekey_file(path, path, old, new)
        journal = journal_file(path)
        try:
            if journal.is_file() and old != new and working_key(journal, [old]) is not None:
                _rekey_file(journal, path, old, new)
        except StorageError as error:
            if DAMAGED not in str(error):  # The next start makes a damaged journal anew.
                raise
    return changed


def _rekey_file(file: Path, database: Path, old: str, new: str) -> None:
    settle(file, old)
    with drafting(database) as draft:
        export(file, old, draft, new)
        seal(draft, new)
        if row_counts(draft, new) != row_counts(file, old):
            raise StorageError(f"the copy of {file} lacks rows, so that file was not changed")
        settle(file, old)
        swap(draft, file)
    take_owner(file, database)
