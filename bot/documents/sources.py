"""What admins and the operator do with sources. Each function raises InputError with a cause that can be shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core import Core
from bot.documents.job import read
from bot.documents.storing import allowance
from bot.domain import limits
from bot.domain.documents import Fetched, Kind, Source
from bot.domain.errors import InputError
from bot.domain.messages import Attachment
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from bot.forgetting.erase import erase_removed_sources

_HEAD_START = 600  # A running bot leaves a reading to the caller for so many seconds.


@dataclass(frozen=True, slots=True)
class _File:
    """Loads an attached file, as a source of one page."""

    fetched: Fetched

    async def listed(self) -> Sequence[str]:
        return [self.fetched.address]

    def follows(self, link: str) -> None:
        return None

    async def fetch(self, address: str, version: str) -> Fetched:
        return self.fetched

    def link(self, address: str) -> str:
        return ""

    async def close(self) -> None:
        pass


async def add(
    core: Core, owner: str, address: str, actor_id: str, *, tell: Place | None = None, local: bool = False,
    base: str = "",
) -> Source:  # fmt: skip
    """`owner` is a server or a pool. Only the operator may name a `local` path. Without `tell`, call `read_now`."""
    address = address if local else core.readers.site_address(address)
    source = await _add(core, owner, "folder" if local else "site", address, base, actor_id, tell)
    core.work_due.set()
    return source


async def add_file(core: Core, owner: str, file: Attachment, actor_id: str) -> Source:
    """Reads the file at once. It replaces one of the same name, unless it cannot be read."""
    if file.size > limits.DOCUMENT_FILE_BYTES:
        raise InputError(f"an attached document may have {limits.DOCUMENT_FILE_BYTES // 10**6} MB")
    loader = _File(Fetched(file.name, await file.read(), file.media_type))
    source = await _add(core, owner, "file", file.name, "", actor_id, None)
    await read(core, source, loader)
    core.work_due.set()
    if not (stored := await core.store.documents.source(source.id)):
        raise InputError("the file was removed while it was read")
    if stored.fault:
        causes = await core.store.documents.faults(stored, 1)
        if not stored.pages:
            await remove(core, stored, "")
        raise InputError(f"the file could not be read: {causes[0][1] if causes else stored.fault}")
    return stored


async def _add(
    core: Core, owner: str, kind: Kind, address: str, base: str, actor_id: str, tell: Place | None
) -> Source:
    home, entry = Place(owner), AuditEntry(core.clock(), actor_id, "add a source", owner)
    most = (await allowance(core, home.server, actor_id)).sources
    return await core.store.documents.add(home, kind, address, base, most, entry, _due(core, tell), tell)


async def refresh(core: Core, source: Source, tell: Place | None = None) -> None:
    """Begins a new reading, even if one is under way. Without `tell`, call `read_now`."""
    if source.kind == "file":
        raise InputError("an attached file cannot be read again; add the new file under the same name")
    await core.store.documents.refresh(source, _due(core, tell), tell)
    core.work_due.set()


async def remove(core: Core, source: Source, actor_id: str) -> None:
    entry = AuditEntry(core.clock(), actor_id, f"remove a source (number {source.number})", source.owner)
    await core.store.documents.remove(source.server, source.id, entry if actor_id else None)
    await erase_removed_sources(core, source.server)


def _due(core: Core, tell: Place | None) -> float:
    return core.clock() + (0 if tell else _HEAD_START)
