"""Serves `/healthz` and `/metrics`."""

import errno
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.domain.errors import InputError
from bot.monitoring.health import Health

log = logging.getLogger(__name__)
_CAUSES = {
    errno.EADDRINUSE: "the port is taken; stop the program that has it, or choose another port",
    errno.EACCES: "this user may not use that port; choose one above 1023",
}


@asynccontextmanager
async def serving(address: tuple[str, int], health: Health) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        report = await health.report()
        return web.json_response(report, status=200 if report["ok"] else 503)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(health.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address).start()
        except (OSError, UnicodeError) as error:
            cause = _CAUSES.get(getattr(error, "errno", 0), "name an address of this machine, as in 127.0.0.1:8080")
            raise InputError(f"BACKSCROLL_HTTP={address[0]}:{address[1]} cannot be served: {cause}") from None
        log.info("Serving /healthz and /metrics on %s:%d", *runner.addresses[0][:2])
        yield
    finally:
        await runner.cleanup()
