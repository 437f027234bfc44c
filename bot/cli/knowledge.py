"""`backscroll knowledge`: the operator's way to add, list, refresh and remove a server's documents."""

import argparse
import asyncio
import os
import re
import sys
from collections.abc import Sequence

from bot.app import open_app
from bot.cli.input_files import progress
from bot.commands.addresses import number_in
from bot.commands.source_text import at_address, status
from bot.core import Core
from bot.documents import sources
from bot.documents.job import read_now
from bot.domain.documents import Source
from bot.domain.errors import InputError
from bot.domain.places import Place, parse_session
from bot.domain.text.strings import counted, printable
from bot.settings.environment import Config

_OPERATOR = "operator"  # `audit` shows this in place of a member.
_FAULTS = 50
_BAR_SECONDS = 0.5


async def main(arguments: argparse.Namespace, config: Config) -> int:
    place = parse_session(arguments.session)
    if not config.allows(place) and arguments.action == "add":
        raise InputError(f"the bot is not allowed in {place.session}, so it would never use these documents")
    async with open_app(config, wait_for_tokenizer=True, exact_tokens=arguments.action in ("add", "refresh")) as app:
        core, place = app.core, await app.core.store.sessions.locate(place)
        if arguments.action == "add":
            source = await _add(core, place, arguments)
            return await _read(core, place, source, is_new=not source.read_at)
        chosen = await core.store.documents.sources(place.server)
        if arguments.source is not None:
            chosen = [_named(chosen, arguments.source)]
        elif not chosen:
            print(printable(f"{place.server} has no documents. `backscroll knowledge add` reads some."))
        failed = 0
        for source in chosen:
            if arguments.action == "list":
                await _describe(core, place, source)
            elif arguments.action == "remove":
                await sources.remove(core, source, _OPERATOR)
                _print(f"Erased source {source.number}, {source.address}.")
            elif source.kind == "file":
                _print(f"{source.number}. {source.address}: an attached file, which is never read again")
            else:
                await sources.refresh(core, source)
                failed |= await _read(core, place, source)
    return failed


async def _add(core: Core, place: Place, arguments: argparse.Namespace) -> Source:
    owner, given = place.pool if arguments.scope == "channel" else place.server, arguments.source
    if os.path.lexists(given):
        if (base := arguments.url or "") and not re.fullmatch(r"(?i)https?://[^\s/@]+(/\S*)?", base):
            raise InputError("--url must be an http or https address, such as https://docs.example.org/")
        return await sources.add(core, owner, os.path.abspath(given), _OPERATOR, local=True, base=base)
    if not re.match("https?://", given, re.IGNORECASE):
        raise InputError(f"there is no file or folder {given[:200]!r}, and an address begins with http:// or https://")
    if arguments.url:
        raise InputError("--url says where a folder or file is published, so it does not go with an address")
    return await sources.add(core, owner, given, _OPERATOR)


def _named(known: Sequence[Source], text: str) -> Source:
    number, path = number_in(text), os.path.abspath(text)
    found = [one for one in known if one.number == number] or [one for one in known if text and one.address == path]
    if len(found) > 1:
        raise InputError(f"{len(found)} sources have that path, so name one by its number")
    if not (source := found[0] if found else at_address(known, text)):
        raise InputError(f"this server has no source {text[:200]!r}; `backscroll knowledge list` shows them")
    return source


async def _read(core: Core, place: Place, source: Source, *, is_new: bool = False) -> int:
    """Returns the exit status. Single pages that could not be read are named, and are no failure."""
    reading = asyncio.create_task(read_now(core, source))
    try:
        await _show_progress(core, source, reading)
    finally:
        reading.cancel()
        await asyncio.wait([reading])
    if not (read := reading.result()):
        print("backscroll: the source was removed while it was being read", file=sys.stderr)
        return 1
    await _describe(core, place, read)
    if read.pages and await core.store.jobs.pending(read.pool, ["vectors"]):
        print("Some pages are found only by keywords until the running bot has indexed them.", file=sys.stderr)
    if read.fault and is_new and not read.pages:
        await sources.remove(core, read, _OPERATOR)
        print("backscroll: no page could be read, so nothing was added", file=sys.stderr)
    elif read.fault:
        print(f"backscroll: source {read.number} could not be read whole", file=sys.stderr)
    return int(bool(read.fault))


async def _show_progress(core: Core, source: Source, reading: asyncio.Task[Source | None]) -> None:
    with progress("Reading", None, unit=" pages", leave=False, miniters=0) as bar:
        while not (await asyncio.wait([reading], timeout=_BAR_SECONDS))[0]:
            if not (now := await core.store.documents.source(source.id)):
                continue
            # In a refresh, the pages that wait are among those that are stored.
            bar.total = max(bar.total or 0, now.waiting, now.pages + now.failed + now.waiting * (not source.pages))
            if not now.reading:
                bar.set_description(f"Indexing {counted(now.pieces, 'piece')} by meaning", refresh=False)
                bar.bar_format = "{desc}{elapsed}"
            bar.update(bar.total - now.waiting - bar.n)


async def _describe(core: Core, place: Place, source: Source) -> None:
    published = f", published at {source.base}" * bool(source.base)
    scope = f", for {source.owner}" * (source.owner != source.server)
    timezone = (await core.policy_at(place)).timezone
    _print(f"{source.number}. {source.address}{published}{scope}: {status(source, timezone)}")
    if source.fault:
        _print(f"   The last reading failed: {source.fault}")
    for address, cause in await core.store.documents.faults(source, _FAULTS):
        _print(f"   {address}: {cause}")
    if source.failed > _FAULTS:
        _print(f"   and {source.failed - _FAULTS:,} more")


def _print(line: str) -> None:
    print(printable(line).replace("\n", " "), flush=True)
