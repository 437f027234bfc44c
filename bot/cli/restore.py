"""`backscroll restore`: puts a backup in the database's place, and erases from it all that was erased since."""

import argparse
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bot.cli import signals
from bot.cli.backup import core_on, file_named
from bot.core import Core
from bot.domain.errors import BackscrollError, InputError, StorageError
from bot.domain.records import Selection
from bot.domain.text.strings import counted, printable
from bot.domain.turns import UNSENT
from bot.forgetting.erase import erase
from bot.settings.environment import Config
from storage.admin.replace_file import drafting, export, seal, settle, swap
from storage.admin.restore import Comparison
from storage.engine.sqlite.checks import verify, working_key
from storage.engine.sqlite.file import DAMAGED, check_writable, side_files
from storage.engine.sqlite.locks import holding
from storage.store import is_postgres, sqlite_path

_POSTGRES = (
    "restore replaces a SQLite file. For PostgreSQL, stop the bots, `backscroll copy` the database to a SQLite file, "
    "restore onto that file so that its erasures are applied again, and `backscroll copy` it to an empty database. "
    "If the database is lost, `backscroll copy` the backup itself"
)
_UNREADABLE = "was damaged or under another key"
_UNOPENED = (
    "no key that is set opens {}, so its erasures could not be applied again. Put its key in "
    "BACKSCROLL_NEW_DATABASE_KEY; or, if it is past saving, move it away. Nothing was changed"
)


@dataclass(frozen=True)
class _CurrentFile:
    key: str | None = None  # None: nothing in it can be read
    problem: str = ""


async def main(arguments: argparse.Namespace, config: Config) -> int:
    signals.unwind()
    if not (path := sqlite_path(config.database)):
        raise InputError(_POSTGRES if is_postgres(config.database) else "set BACKSCROLL_DATABASE to a file first")
    backup = file_named(arguments.file).resolve()
    keys = [key for key in (config.database_key, config.new_database_key) if key] + [""]
    backup_key = _verified(backup, path, keys)
    check_writable(path)
    with holding(path, "replace"):
        present = _examine(path, keys)
        if backup_key and present.problem == _UNREADABLE:  # most likely it is healthy, and its key has changed
            raise InputError(_UNOPENED.format(path))
        key = present.key or config.new_database_key or config.database_key or backup_key
        _refuse_if_open(path, present)
        with drafting(path) as draft:
            export(backup, backup_key, draft, key)
            erased = edited = 0
            async with core_on(draft, key, config) as core:
                if present.key is not None:
                    with closing(Comparison(draft, key, path, present.key, salvage=bool(present.problem))) as since:
                        erased, edited = await _erase_again(core, since)
                await core.store.backfills.drop_all(core.clock())
                for channel in await core.store.digests.channels():  # one may have been posted since the backup
                    await core.store.digests.mark_done(channel, core.clock())
            seal(draft, key)
            _refuse_if_open(path, present)
            keep_old = bool(present.problem) and any(map(_has_bytes, (path, *side_files(path))))
            aside = swap(draft, path, keep_old=keep_old)
    print(printable(f"Restored {path} from {backup}."))
    if erased or edited or not present.problem:
        print(f"Applied again: {counted(erased, 'erased message')}, {counted(edited, 'edit')}, and the opt-outs.")
    if key != config.database_key:
        print("The database has the key in BACKSCROLL_NEW_DATABASE_KEY: put that in BACKSCROLL_DATABASE_KEY.")
    if present.problem:
        _warn(present, aside)
    return 0


def _has_bytes(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def _verified(backup: Path, path: Path, keys: list[str]) -> str:
    """Returns the backup's key."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; set BACKSCROLL_DATABASE to a file in it")
    if not backup.is_file():
        raise InputError(f"there is no backup at {backup}")
    if path.exists() and backup.samefile(path):
        raise InputError(f"{backup} is the database itself; name a backup")
    try:
        if (key := working_key(backup, keys)) is None:
            raise InputError(
                f"{backup} is no backup, is damaged, or is encrypted with another key than BACKSCROLL_DATABASE_KEY. "
                "After a change of key, put the backup's there and the present one in BACKSCROLL_NEW_DATABASE_KEY"
            )
        verify(backup, key)
    except BackscrollError as error:
        cause = str(error).replace(DAMAGED, "is damaged; try an older one").replace("the database", "the backup")
        raise InputError(f"{cause}. Nothing was changed") from None
    return key


def _examine(path: Path, keys: list[str]) -> _CurrentFile:
    if not _has_bytes(path):
        return _CurrentFile(problem="was missing or empty")
    key = None
    try:
        if (key := working_key(path, keys)) is None:
            return _CurrentFile(problem=_UNREADABLE)
        verify(path, key)
    except StorageError as error:
        if DAMAGED not in str(error):  # a lock or a failing disk may be temporary
            raise
        return _CurrentFile(key, "was damaged")
    except InputError:
        return _CurrentFile(key, "was empty, another program's, or from a newer Backscroll")
    return _CurrentFile(key)


def _refuse_if_open(path: Path, present: _CurrentFile) -> None:
    try:
        if present.key is not None:
            settle(path, present.key)
    except StorageError:
        if not present.problem:
            raise


async def _erase_again(core: Core, since: Comparison) -> tuple[int, int]:
    """Returns how many messages were erased, and how many edited."""
    for old, new in since.moved_channels():
        await core.store.sessions.move_channel(old, new)
    unsent = []
    for place, request_id, posts in since.closed_turns():  # or they would be answered twice
        await core.store.turns.close(place, request_id, posts)
        unsent.append(Selection(place.server, sessions=(place.session,), external_ids=(UNSENT + request_id,)))
    wipes, edits, erased = since.wipes(), since.edits(), 0
    since.carry_over()
    for selection in wipes:
        erased += len((await erase(core, selection, thorough=True)).ids)
    for selection, said in edits:
        await erase(core, selection, thorough=False, new=said)
    # Replies that went with a message have tombstones of their own, so none of these needs to be thorough.
    for selection in (*since.tombstoned(), *unsent):
        erased += len((await erase(core, selection, thorough=False)).ids)
    return erased, len(edits)


def _warn(present: _CurrentFile, aside: Path | None) -> None:
    extent = (
        "could not be applied again" if present.key is None else "were applied again only as far as it was readable"
    )
    warning = (
        f"Warning: the database that was replaced {present.problem}, so opt-outs, erasures and edits made since the "
        f"backup {extent}. Erased text may be back: ask members and admins to repeat them."
    )
    if aside:
        warning += f" The old file is kept as {aside}; no erasure reaches it, so delete it once you need it no more."
    print(printable(warning), file=sys.stderr)
