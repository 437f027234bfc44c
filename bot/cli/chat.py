"""`backscroll chat`: the same bot in a terminal."""

import argparse
import asyncio
import re
import sys
from collections.abc import Callable
from contextlib import suppress

from adapters.models import prepare
from adapters.terminal import TerminalPlatform, input_lines, typed_command
from bot.app import open_app
from bot.background.worker import drain
from bot.cli.signals import stop_event
from bot.compare.stand_ins import Relay
from bot.domain.errors import InputError
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place, parse_session
from bot.domain.text.strings import printable
from bot.service import Service
from bot.settings.environment import Config

_LAST_SUMMARY = 3  # The exit waits this many seconds for a summary. The rest is done at the next start.


class _Verbose(Relay):
    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if not request.background:
            for message in request.messages:
                print(printable(f"--- {message.role} ---\n{message.content}"), file=sys.stderr)
        return await self.model.complete(request, on_text)


async def main(arguments: argparse.Namespace, config: Config) -> int:
    place = parse_session(arguments.session)
    if not place.kind.local:
        raise InputError(f"chat takes a NAME or terminal:<server>:<name>; to look into {place.session}, use `context`")
    if not arguments.user.strip():
        raise InputError("--user must be a name")
    stop = stop_event()
    async with open_app(config) as app:
        talking = asyncio.create_task(_talk(app, place, arguments.user.strip(), arguments.verbose))
        stopping = asyncio.create_task(stop.wait())
        await asyncio.wait([talking, stopping], return_when=asyncio.FIRST_COMPLETED)
        for task in (talking, stopping):
            task.cancel()
        await app.stop(0)
        with suppress(asyncio.CancelledError):
            await talking
    return 0


async def _talk(app: Service, place: Place, user: str, verbose: bool) -> None:
    core, model = app.core, app.core.model
    terminal = core.platforms["terminal"] = TerminalPlatform(app, place, user)
    core.model = _Verbose(model) if verbose else model
    app.start(only_server=place.server)
    if sys.stdin.isatty():
        await prepare(model)
        print(f"Talking to {core.config.model}. /memory help lists the commands; Ctrl-D ends.", file=sys.stderr)
    app.scheduler.resume(place)
    await app.idle()
    terminal.end_reply()
    async for line in input_lines("> "):
        if re.match(r"\s*[/!]memory\s+facts\b", line):  # Piped input arrives before any fact is extracted.
            await drain(core, place.server, ["facts"])
        elif line.strip() and typed_command(line) is None:
            await prepare(model)
        if line.strip():
            await terminal.say(line)
            await app.idle()
            terminal.end_reply()
    with suppress(TimeoutError):
        async with asyncio.timeout(_LAST_SUMMARY):
            await drain(core, place.server, ["summary"])
