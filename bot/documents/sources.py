"""What admins and the operator do with sources. Each function raises InputError with a cause that can be shown."""

import asyncio
from dataclasses import replace

from bot.core import Core
from bot.documents.storing import allowance, cut, store_page
from bot.domain import limits
from bot.domain.documents import Fetched, Kind, Source, Visit
from bot.domain.errors import InputError, StaleError
from bot.domain.messages import Attachment
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from bot.forgetting.erase import erase_removed_sources

# A running bot leaves a reading to the caller for so many seconds. A file is read without a lease, so it needs longer.
_HEAD_START: dict[Kind, float] = {"site": 10, "folder": 10, "file": 600}


async def add(
    core: Core, owner: str, address: str, actor_id: str, *, tell: Place | None = None, local: bool = False,
    base: str = "",
) -> Source:  # fmt: skip
    """`owner` is a server or a pool. Only the operator may name a `local` path. Without `tell`, call `read_now`."""
    address = address if local else core.readers.site_address(address)
    source = await _add(core, _home(owner, tell), "folder" if local else "site", address, base, actor_id, tell)
    core.work_due.set()
    return source


async def add_file(core: Core, owner: str, file: Attachment, actor_id: str, asked_in: Place | None = None) -> Source:
    """Reads the file at once, as a source of one page. It replaces one of the same name, unless it cannot be read."""
    if file.size > limits.DOCUMENT_FILE_BYTES:
        raise InputError(f"an attached document may have {limits.DOCUMENT_FILE_BYTES // 10**6} MB")
    document = await core.readers.convert(Fetched(file.name, await file.read(), file.media_type))
    if not (new := await asyncio.to_thread(cut, replace(document, unmarked=False), frozenset())).anchors:
        raise InputError("it has no text")
    table, allowed = core.store.document_readings, await allowance(core, Place(owner).server, actor_id)
    source = await _add(core, _home(owner, asked_in), "file", file.name, "", actor_id, None)
    try:
        await table.enter(source, [source.address], allowed)
        if not await table.waiting(source, 1):
            raise InputError(f"this server may have {allowed.pages:,} pages; remove a source")
        old = await table.held(source, name := source.page_name(source.address), "", "")
        await store_page(core, source, name, new, old.pieces, "", document.written, allowed)
        await table.record(source, [Visit(name, "new", fault=document.fault, seen_hash=new.text_hash)], allowed)
        await table.finish(source, "", core.clock(), 0)
    except StaleError:
        raise InputError("it was removed or replaced while it was read") from None
    except InputError:
        await (table.finish(source, "", None, 0) if source.pages else remove(core, source, ""))
        raise
    core.work_due.set()
    return await core.store.documents.source(source.id) or source


def _home(owner: str, asked_in: Place | None) -> Place:
    """A private thread's id does not tell its channel."""
    return asked_in if asked_in and asked_in.session == owner else Place(owner)


async def _add(
    core: Core, home: Place, kind: Kind, address: str, base: str, actor_id: str, tell: Place | None
) -> Source:
    entry = AuditEntry(core.clock(), actor_id, "add a source", home.session)
    most = (await allowance(core, home.server, actor_id)).sources
    return await core.store.documents.add(home, kind, address, base, most, entry, _due(core, kind, tell), tell)


async def refresh(core: Core, *chosen: Source, tell: Place | None = None) -> None:
    """Begins new readings of a server's sources, even if some are under way. Without `tell`, call `read_now`."""
    if any(source.kind == "file" for source in chosen):
        raise InputError("an attached file cannot be read again; add the new file under the same name")
    await core.store.documents.refresh(chosen, _due(core, chosen[0].kind, tell), tell)
    core.work_due.set()


async def remove(core: Core, source: Source, actor_id: str) -> None:
    entry = AuditEntry(core.clock(), actor_id, f"remove a source (number {source.number})", source.owner)
    await core.store.documents.remove(source.server, source.id, entry if actor_id else None)
    await erase_removed_sources(core, source.server)


def _due(core: Core, kind: Kind, tell: Place | None) -> float:
    return core.clock() + (0 if tell else _HEAD_START[kind])
