"""`backscroll backup`: a consistent copy, even while the bot runs, without anything that is already erased."""

import argparse
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from adapters.models import make_model
from adapters.tokens.estimate import estimate
from bot.cli import signals
from bot.core import Core
from bot.domain.errors import InputError
from bot.domain.messages import Clock
from bot.domain.text.strings import printable
from bot.forgetting.erase import erase_removed_servers, scrub
from bot.forgetting.retention import expire_everywhere
from bot.settings.environment import Config
from storage.admin.copy import copy
from storage.admin.replace_file import drafting, export, publish, refuse_to_overwrite, seal, verify
from storage.engine.migrate import migrate
from storage.engine.sqlite.file import data_files
from storage.engine.sqlite.locks import holding, lock_file
from storage.store import Store, is_postgres, open_database, sqlite_path


async def main(arguments: argparse.Namespace, config: Config) -> int:
    signals.unwind()
    key = await back_up(config, target := file_named(arguments.file))
    size, kind = target.stat().st_size / 1e6, "encrypted" if key else "not encrypted"
    print(printable(f"Backed up to {target} ({size:,.1f} MB, {kind})."))
    return 0


async def back_up(config: Config, target: Path, clock: Clock = time.time) -> str:
    """Returns the backup's key."""
    source, key = sqlite_path(config.database), config.database_key
    if not (is_postgres(config.database) or (source and source.is_file())):
        raise InputError(f"there is no database at {source or config.database} to back up; check BACKSCROLL_DATABASE")
    refuse_to_overwrite(target)
    if source and target in (lock_file(source), *data_files(source)):
        raise InputError(f"the database needs the name {target} for itself; choose another")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder {target.parent}; make it first")
    with drafting(target) as draft:
        if source:
            with holding(source, "open"):
                verify(source, key, every_page=False)
                export(source, key, draft, key)
        else:
            key = config.new_database_key or key
            signals.unwind_at_next_await()
            await copy(config.database, str(draft), target_key=key)
            signals.unwind()
        async with core_on(draft, key, config, clock) as core:
            await erase_removed_servers(core)
            await expire_everywhere(core)
        seal(draft, key)
        publish(draft, target)
    return key


def file_named(name: str) -> Path:
    if not name.strip() or name == "-":
        raise InputError("FILE must be the path of a file")
    path = Path(name).expanduser()
    return path.parent.resolve() / path.name


@asynccontextmanager
async def core_on(draft: Path, key: str, config: Config, clock: Clock) -> AsyncIterator[Core]:
    """Opens enough of the bot to erase from a draft. It calls no model, and leaves no hidden text behind."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback((database := await open_database(str(draft), key)).close)
        await migrate(database, journal=False)
        stack.push_async_callback((model := make_model(config)).close)
        yield (core := Core(config, Store(database), model, None, estimate, lambda _: None, clock))
        await scrub(core, always=True)
