"""Encrypts a SQLite file, changes its key or decrypts it. A kill leaves the old file or the new one, whole."""

from pathlib import Path

from bot.domain.errors import InputError, StorageError
from storage.admin.replace_file import drafting, export, seal, settle, swap
from storage.engine.sqlite.checks import row_counts, verify, working_key
from storage.engine.sqlite.file import check_writable
from storage.engine.sqlite.locks import holding


def rekey(path: Path, old: str, new: str) -> bool:
    """False if the file has the new key already, as after a rekey that was killed at its very end."""
    if not path.is_file():
        raise InputError(f"there is no database at {path}; a new one is encrypted with BACKSCROLL_DATABASE_KEY")
    check_writable(path)
    with holding(path, "replace"):
        if path.stat().st_size and working_key(path, [new]) is not None:
            return False
        verify(path, old)
        settle(path, old)
        with drafting(path) as draft:
            export(path, old, draft, new)
            seal(draft, new)
            if row_counts(draft, new) != row_counts(path, old):
                raise StorageError(f"the copy of {path} lacks rows; the database was not changed")
            settle(path, old)
            swap(draft, path)
    return True
