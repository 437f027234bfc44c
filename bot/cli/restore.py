"""`backscroll restore`: puts a backup in the database's place, and applies to it all that must outlast a restore."""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bot.cli import signals
from bot.cli.backup import core_on, file_named
from bot.core import Core
from bot.domain.errors import BackscrollError, InputError, StorageError
from bot.domain.messages import Clock
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.domain.text.strings import counted, printable
from bot.domain.turns import UNSENT
from bot.forgetting.erase import erase, erase_passages, erase_removed_sources, erase_title
from bot.forgetting.retention import expire_everywhere
from bot.settings.environment import Config
from storage.admin.replace_file import drafting, export, seal, settle, swap, verify, working_key
from storage.admin.restore import Replay, replaying
from storage.admin.salvage import Present
from storage.engine.sqlite.file import DAMAGED, check_writable, journal_file, side_files
from storage.engine.sqlite.locks import holding, take_owner
from storage.store import is_postgres, sqlite_path

_POSTGRES = (
    "restore replaces a SQLite file. For PostgreSQL, stop the bots, `backscroll copy` the database to a SQLite file, "
    "restore onto that file so that its erasures and settings hold, and `backscroll copy` it to an empty database. "
    "If the database is lost, `backscroll copy` the backup itself"
)
_UNREADABLE = "was damaged or under another key"
_UNOPENED = (
    "no key that is set opens {}, so its erasures could not be applied again. Put its key in "
    "BACKSCROLL_NEW_DATABASE_KEY; or, if it is past saving, move it away. Nothing was changed"
)


@dataclass(frozen=True)
class Restored:
    key: str
    erased: int
    edited: int
    doubt: str  # This says why erased text may be back. It is empty if none is.
    set_aside: list[Path]


async def main(arguments: argparse.Namespace, config: Config) -> int:
    signals.unwind()
    done = await restore(config, backup := file_named(arguments.file).resolve())
    print(printable(f"Restored {sqlite_path(config.database)} from {backup}."))
    if done.erased or done.edited or not done.doubt:
        applied = f"{counted(done.erased, 'erased message')}, {counted(done.edited, 'edit')}"
        print(f"Applied again: {applied}, the opt-outs and the settings.")
    if done.key != config.database_key:
        print("The database has the key in BACKSCROLL_NEW_DATABASE_KEY: put that in BACKSCROLL_DATABASE_KEY.")
    for file in done.set_aside:
        print(printable(f"The old file is kept as {file}. No erasure reaches it, so delete it when you can."))
    if done.doubt:
        print(
            f"Warning: {done.doubt}, so the erasures, opt-outs and settings since the backup were applied only as far "
            "as they could be read. Erased text may be back: ask members and admins to repeat them.",
            file=sys.stderr,
        )
    return 0


async def restore(config: Config, backup: Path, clock: Clock = time.time) -> Restored:
    if not (path := sqlite_path(config.database)):
        raise InputError(_POSTGRES if is_postgres(config.database) else "set BACKSCROLL_DATABASE to a file first")
    keys = [key for key in (config.database_key, config.new_database_key) if key] + [""]
    backup_key = _verified(backup, path, keys)
    check_writable(path)
    with holding(path, "replace"):
        present, journal = _examine(path, keys), _examine(journal_file(path), keys, is_journal=True)
        unopened = [file.path for file in (present, journal) if file.problem == _UNREADABLE]
        if backup_key and unopened and present.key is None and journal.key is None:  # Most likely the key has changed.
            raise InputError(_UNOPENED.format(unopened[0]))
        key = present.key or config.new_database_key or config.database_key or backup_key
        _refuse_if_open(present)
        with drafting(path) as draft:
            export(backup, backup_key, draft, key)
            async with core_on(draft, key, config, clock) as core:
                with replaying(draft, key, present, journal) as replay:
                    erased, edited = await _apply(core, replay)
                await expire_everywhere(core)
                await core.store.backfills.after_restore(core.clock())
                for channel in await core.store.digests.channels():  # A digest may have been posted since the backup.
                    await core.store.digests.mark_done(channel, core.clock())
            seal(draft, key)
            seal(journal_file(draft), key)
            _refuse_if_open(present)
            aside = [  # The database goes first, because a journal that is newer than its database stops a start.
                swap(new, old, keep_old=bool(problem) and any(map(_has_bytes, (old, *side_files(old)))))
                for new, old, problem in (
                    (draft, path, present.problem),
                    (journal_file(draft), journal.path, replay.journal_problem),
                )
            ]
            take_owner(journal.path, path)
    doubt = f"the database {present.problem} and its journal {replay.journal_problem}"
    in_doubt = present.problem and replay.journal_problem
    return Restored(key, erased, edited, doubt if in_doubt else "", [file for file in aside if file])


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


def _examine(path: Path, keys: list[str], *, is_journal: bool = False) -> Present:
    if not _has_bytes(path):
        return Present(path, problem="was missing or empty")
    key = None
    try:
        if (key := working_key(path, keys)) is not None and not is_journal:
            verify(path, key)
    except StorageError as error:
        if DAMAGED not in str(error):  # A lock or a failing disk may be temporary.
            raise
        return Present(path, key, "was damaged")
    except InputError:
        return Present(path, key, "was empty, another program's, or from a newer Backscroll")
    return Present(path, key, _UNREADABLE if key is None else "")


def _refuse_if_open(present: Present) -> None:
    try:
        if present.key is not None:
            settle(present.path, present.key)
    except StorageError:
        if not present.problem:
            raise


async def _apply(core: Core, replay: Replay) -> tuple[int, int]:
    """Returns how many messages were erased, and how many edited."""
    store, erased = core.store, 0
    replay.delete_again()
    for moves in (replay.moved_channels, replay.channels_moved_before_journal):
        for old, new in moves():
            await store.sessions.move_channel(old, new)
    for server in replay.dropped_servers():
        erased += len((await erase(core, Selection(server), thorough=True)).ids)
        await store.servers.drop(server)
    unsent = []
    for place, request_id, posts in replay.closed_turns():  # Open turns would be answered twice.
        await store.turns.close(place, request_id, posts)
        unsent.append(Selection(place.server, sessions=(place.session,), external_ids=(UNSENT + request_id,)))
    for selection in replay.write_again():
        erased += len((await erase(core, selection, thorough=True)).ids)
    await store.documents.remove_again()
    await erase_removed_sources(core)
    for server, member in replay.opt_outs():
        await erase_passages(core, server, member)
    for thread in replay.deleted_threads():  # Their roots would otherwise be taken for edits whose text is lost.
        await erase_title(core, thread)
    # Replies that went with a message have tombstones of their own, so none of these needs to be thorough.
    tombstoned = replay.tombstoned()
    for selection in (*tombstoned, *unsent):
        erased += len((await erase(core, selection, thorough=False)).ids)
    await store.page_eraser.trim([home for one in tombstoned for home in one.sessions if Place(home).is_knowledge])
    edited = 0
    for edits in (replay.edits, replay.lost_edits):
        for selection, said in edits():
            await erase(core, selection, thorough=False, new=said)
            edited += 1
    return erased, edited
