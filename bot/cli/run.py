"""`backscroll run`: serves every platform whose tokens are set, until it is told to stop."""

import argparse
import asyncio
import logging

from adapters.models import prepare
from bot.app import add_platforms, check_platform_tokens, open_app
from bot.cli.signals import stop_event
from bot.config import Config
from bot.errors import ModelError
from bot.service import Service

log = logging.getLogger(__name__)
GRACE = 7  # seconds for turns under way: Docker kills after ten


async def main(_: argparse.Namespace, config: Config) -> int:
    check_platform_tokens(config)
    stop = stop_event()
    async with open_app(config) as app:
        if app.core.store.database.dialect == "sqlite":  # whoever held them is dead
            await app.core.store.jobs.break_leases()
        await _serve(app, stop)
    return 0


async def _serve(app: Service, stop: asyncio.Event) -> None:
    platforms = add_platforms(app)
    log.info("Starting on %s with the model %s", " and ".join(p.name for p in platforms), app.core.config.model)
    app.start()
    tasks = [asyncio.create_task(work) for work in (stop.wait(), _warm_up(app), *(p.run() for p in platforms))]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
    finally:
        log.info("Stopping")
        await app.stop(GRACE)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)


async def _warm_up(app: Service) -> None:
    """Ends only by raising, for a model that can never work."""
    try:
        await prepare(app.core.model)
    except ModelError as error:
        log.warning("The model is not ready: %s", error)
    await asyncio.Event().wait()
