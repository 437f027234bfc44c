"""`backscroll run`: serves every platform whose tokens are set, until it is told to stop."""

import argparse
import asyncio
import ctypes
import logging
import platform
import signal
import time
from contextlib import AsyncExitStack, suppress

from adapters.http import serving
from adapters.models import prepare
from bot.app import add_platforms, check_platform_tokens, open_app
from bot.cli import signals
from bot.concurrency.tasks import Tasks
from bot.concurrency.threads import in_daemon_thread
from bot.domain.errors import ModelError
from bot.monitoring.health import Health
from bot.service import Service
from bot.settings import hosted_models
from bot.settings.environment import Config
from storage.engine.last_fault import Watched
from storage.engine.sqlite.file import check_writable
from storage.engine.sqlite.locks import holding
from storage.store import sqlite_path

log = logging.getLogger(__name__)
GRACE = 7  # seconds for turns under way
_DEADLINE = 9  # The whole stop gets this many seconds, since Docker kills after ten.
_OPEN_FILES = 65_536
_M_ARENA_MAX = -8  # from malloc.h
_TRIM_SECONDS = 60
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


async def main(_: argparse.Namespace, config: Config) -> int:
    check_platform_tokens(config)
    _allow_more_open_files()
    use_one_arena()
    async with AsyncExitStack() as stack:
        if path := sqlite_path(config.database):
            check_writable(path)
            stack.enter_context(holding(path, "serve"))
        app = await stack.enter_async_context(open_app(config, wrap=Watched))
        database = app.core.store.database
        assert isinstance(database, Watched)
        if database.dialect == "sqlite":  # Any earlier process on this file is dead.
            await app.core.store.jobs.break_leases()
        await in_daemon_thread(hosted_models.load)  # Otherwise its first use would hold up all servers.
        await app.core.store.reindexing.prepare()
        add_platforms(app)
        health = Health(app.core.platforms, app.core.metrics, database)
        if config.http:
            await stack.enter_async_context(serving(config.http, health))
        await _serve(app, health)
    signals.handle(signal.SIG_IGN)  # Python drops its own handlers before it exits.
    return 0


def _allow_more_open_files() -> None:
    """Each reply under way holds a socket, and many systems start a process with 256 or 1,024."""
    with suppress(ImportError):  # Windows has no such limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (_OPEN_FILES, 10_240):  # macOS may refuse the larger number.
            wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < wanted:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


def use_one_arena() -> None:
    """Call this before any thread starts. A trim cannot shrink other arenas, and the GIL leaves them little use."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def keep_trimming(tasks: Tasks) -> None:
    """Left alone, glibc keeps what each thread has freed, so the process grows."""
    if glibc := _GLIBC:
        tasks.repeat("Giving back freed memory", lambda: asyncio.to_thread(glibc.malloc_trim, 0), _TRIM_SECONDS)


async def _serve(app: Service, health: Health) -> None:
    stop, platforms = signals.stop_event(_DEADLINE), app.core.platforms
    log.info("Starting on %s with the model %s", " and ".join(platforms), app.core.config.model)
    app.start()
    keep_trimming(app.chores.tasks)
    works = (stop.wait(), _warm_up(app), health.watch(), *(one.run() for one in platforms.values()))
    tasks = [asyncio.create_task(work) for work in works]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
    finally:
        log.info("Stopping")
        until = time.monotonic() + GRACE + 1
        await app.stop(GRACE)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=max(until - time.monotonic(), 1))  # Adapters store the events that they hold.


async def _warm_up(app: Service) -> None:
    """Ends only by raising, for a model that can never work."""
    try:
        await prepare(app.core.model)
    except ModelError as error:
        log.warning("The model is not ready: %s", error)
    await asyncio.Event().wait()
