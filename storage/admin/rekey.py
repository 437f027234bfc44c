"""Encrypts a SQLite file and its journal, changes their key or decrypts them. A kill leaves each whole, old or new."""

from pathlib import Path

from bot.domain.errors import InputError, StorageError
from storage.admin.replace_file import drafting, export, seal, settle, swap
from storage.engine.sqlite.checks import row_counts, verify, working_key
from storage.engine.sqlite.file import DAMAGED, check_writable, journal_file
from storage.engine.sqlite.locks import holding, take_owner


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
