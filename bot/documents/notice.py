"""Says that a source has been read, in the place where somebody asked for that."""

from collections.abc import Sequence
from contextlib import suppress

from bot.concurrency.tasks import report
from bot.core import Core
from bot.documents.next_step import next_step
from bot.domain.documents import Source
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.places import Place
from bot.domain.text.strings import counted, excerpt, literal
from bot.memory.reach import find_reach

_FAULTS_SHOWN = 3


async def _outcome(core: Core, source: Source) -> str:
    name = f"source {source.number} ({literal(source.address)})"
    if source.fault:
        lines = [f"I could not read {'all of ' * bool(source.pages)}{name}: {excerpt(source.fault, 500)}."]
        lines += [f"I answer from {counted(source.pages, 'page')} of it."] * bool(source.pages)
    elif source.pages:
        lines = [f"I have read {name}, and answer from its {counted(source.pages, 'page')}."]
    else:
        lines = [f"I have read {name}. Other sources already have all its pages."]
    if source.failed:
        lines.append(f"{counted(source.failed, 'page')} could not be read:")
        faults = await core.store.documents.faults(source, _FAULTS_SHOWN)
        lines += [f"- {literal(address, 150)}: {excerpt(cause, 150)}" for address, cause in faults]
        lines += [f"`/knowledge list {source.number}` shows more."] * (source.failed > _FAULTS_SHOWN)
    return "\n".join(lines)


async def tell_finished(core: Core, server: str) -> None:
    """A notice stays stored until it is posted, so it outlives a restart."""
    if not (platform := core.connection(Place(server))):
        return
    async with core.store.database.exclusive(f"notices of sources in {server}") as alone:
        for batch, place in await core.store.documents.untold(server) if alone else ():
            try:
                with suppress(CannotPostError):
                    if core.config.allows(place):
                        lines = [await _for_place(core, batch, place), *await _suggestion(core, batch, place)]
                        text = platform.sender.split("\n".join(lines))[0]
                        await platform.sender.post(place, text, f"notice:source:{batch[0].id}:{batch[0].run}", 1)
            except PlatformError as error:
                report(f"Posting a notice in {place.session}", error)
            else:
                await core.store.documents.mark_told(batch)


async def _suggestion(core: Core, batch: Sequence[Source], place: Place) -> list[str]:
    """Only a server's first documents lead to a suggestion, so that it does not nag."""
    read = {source.id for source in await core.store.documents.sources(place.server) if source.pages}
    return await next_step(core, place) if read and read <= {source.id for source in batch} else []


async def _for_place(core: Core, batch: Sequence[Source], place: Place) -> str:
    """All who read the place see the notice, so it names only a source that may be used there."""
    if len(batch) > 1:
        marred = [str(one.number) for one in batch if one.fault or one.failed]
        ending = f", but not all of source{'s' * (len(marred) > 1)} {', '.join(marred)} could be read" * bool(marred)
        return f"I have finished reading {len(batch)} sources{ending}. `/knowledge list` says more."
    (source,) = batch
    reach = await find_reach(core.store, core.platforms, place, "channel", knowledge=[source.pool])
    if reach.knowledge and source.kind == "site":
        return await _outcome(core, source)
    ending = ", but not all could be read" if source.fault or source.failed else ""
    return f"I have finished reading source {source.number}{ending}. `/knowledge list` says more."
