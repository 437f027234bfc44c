"""The state of a source's reading: which pages it has reached, and what came of each."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from bot.concurrency.locks import KeyedLock
from bot.domain import limits
from bot.domain.documents import Allowance, Page, Source, Stage, Visit, Waiting, link_hash
from bot.domain.errors import InputError, StaleError
from bot.domain.messages import RECALL_ONLY, Count, Message, Said
from bot.domain.text.strings import storable
from storage.engine.database import Database, Tables, Tx, reads, writes
from storage.tables import documents, jobs, log, rows, sessions, text_slots
from storage.tables.documents import set_text, text

_OF_SERVER = "FROM document_sources WHERE server = $1 AND removed = 0"
_FEWEST_REPEATS, _SAMPLE = 3, 200  # Repeated paragraphs are sought in so many pages.


class Held(NamedTuple):
    pieces: list[Message]
    page: Page | None
    is_copy: bool  # Another page of the pool already holds the text that was fetched.


class Tally(NamedTuple):
    before: int  # The source had so many pages when the reading began.
    found: int  # The reading found so many different texts.
    familiar: int  # So many pages are like what was stored.


async def _check(tx: Tx, source: Source) -> None:
    """Takes the server's lock. Raises StaleError if the source was removed or moved, or the reading has moved on."""
    await tx.lock(source.server)
    sql = "SELECT 1 FROM document_sources WHERE id = $1 AND run = $2 AND stage = $3 AND pool = $4 AND removed = 0"
    if not await tx.value(sql, source.id, source.run, source.stage, source.pool):
        raise StaleError


async def _set_fault(tx: Tx, source: Source, fault: str) -> None:
    await set_text(tx, "document_sources", "fault_slot", "id", source.id, fault)


async def _enter(tx: Tx, source: Source, addresses: Sequence[str], allowed: Allowance) -> list[int]:
    """Returns the ids of these pages, and adds those that are new as far as the limits allow."""
    names = {source.page_name(address): address for address in addresses}
    known = dict(await tx.rows("SELECT name, id FROM document_pages WHERE name IN [$1]", list(names)))
    if not (new := [name for name in names if name not in known]):
        return list(known.values())
    here = await tx.value("SELECT addresses FROM document_sources WHERE id = $1", source.id)
    on_server = int(await tx.value(f"SELECT sum(addresses) {_OF_SERVER}", source.server))
    room, limit = min(
        (limits.SOURCE_PAGES - here, f"a source may have {limits.SOURCE_PAGES:,} pages"),
        (allowed.pages - on_server, f"this server may have {allowed.pages:,} pages"),
    )
    if len(new) > room:  # Dead links and other versions of pages hold no text, so they have room of their own.
        sql = "SELECT count(*) FROM document_pages WHERE source = $1 AND outcome = 'gone'"
        room += min(await tx.value(sql, source.id), allowed.pages)
    if len(new) > room:
        new = new[: max(room, 0)]
        await _set_fault(tx, source, f"{limit}, so the rest was left out; add a narrower address")
    await tx.run("UPDATE document_sources SET addresses = addresses + $2 WHERE id = $1", source.id, len(new))
    slots = await text_slots.put_many(tx, [storable(names[name]) for name in new])
    sql = "INSERT INTO document_pages (name, source, address_slot, run) VALUES ($1, $2, $3, $4)"
    added = [(name, source.id, slot, source.run) for name, slot in zip(new, slots, strict=True)]
    return [*known.values(), *(await tx.insert_many(sql, added) if added else ())]


async def _reach(tx: Tx, source: Source, ids: Collection[int]) -> None:
    sql = "UPDATE document_pages SET run = $2, state = 'waiting' WHERE id IN [$1] AND run < $2"
    await tx.run(sql, list(ids), source.run)


async def _record(tx: Tx, source: Source, visit: Visit, allowed: Allowance) -> list[int]:
    """Returns the ids of the pages that it leads to."""
    sql = "UPDATE document_pages SET state = $2, outcome = $3, version = $4, data_hash = $5 WHERE name = $1"
    state = "later" if visit.later else "done"
    page = await tx.value(f"{sql} RETURNING id", visit.name, state, visit.outcome, visit.version, visit.data_hash)
    if visit.outcome != "unchanged":
        await set_text(tx, "document_pages", "fault_slot", "name", visit.name, visit.fault)
    if visit.outcome in ("unchanged", "failed"):
        return list(json.loads(await tx.value("SELECT links FROM document_lists WHERE page = $1", page) or "[]"))
    sql = "UPDATE document_pages SET seen_hash = $2, canonical = $3 WHERE id = $1"
    await tx.run(sql, page, visit.seen_hash, visit.canonical)
    links = await _enter(tx, source, visit.links, allowed)
    if not visit.later:
        await tx.run(
            "INSERT INTO document_lists VALUES ($1, $2, $3) "
            "ON CONFLICT (page) DO UPDATE SET links = $2, paragraphs = $3",
            page, json.dumps(links, separators=(",", ":")), " ".join(visit.paragraphs),
        )  # fmt: skip
    if len(links) < len(visit.links):  # Once there is room, the links that were left out must be found again.
        await documents.forget(tx, [visit.name])
    return links


class DocumentReadings(Tables):
    """Each write raises StaleError if `source` no longer describes the present reading."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.storing = KeyedLock()  # A pool's lock keeps two copies of a page from both being taken for the first.

    @writes
    async def enter(self, tx: Tx, source: Source, addresses: Sequence[str], allowed: Allowance) -> None:
        await _check(tx, source)
        await _reach(tx, source, await _enter(tx, source, addresses, allowed))

    @writes
    async def enter_known(self, tx: Tx, source: Source) -> None:
        await _check(tx, source)
        await _reach(tx, source, await tx.column("SELECT id FROM document_pages WHERE source = $1", source.id))

    @writes
    async def advance(self, tx: Tx, source: Source, stage: Stage) -> Source:
        await _check(tx, source)
        await tx.run("UPDATE document_sources SET stage = $2 WHERE id = $1", source.id, stage)
        await tx.run("UPDATE document_pages SET state = 'waiting' WHERE source = $1 AND state = 'later'", source.id)
        return source._replace(stage=stage)

    @reads
    async def waiting(self, tx: Tx, source: Source, limit: int) -> list[Waiting]:
        sql = f"SELECT name, {text('address_slot')}, version, data_hash FROM document_pages WHERE source = $1"
        found = await tx.rows(f"{sql} AND state = 'waiting' ORDER BY id LIMIT $2", source.id, limit)
        return list(map(Waiting._make, found))

    @writes
    async def record(
        self, tx: Tx, source: Source, visits: Sequence[Visit], allowed: Allowance, size: int = 0, seconds: float = 0
    ) -> tuple[int, float]:
        """Returns the bytes and the seconds that the reading has used."""
        await _check(tx, source)
        await _reach(tx, source, {id for visit in visits for id in await _record(tx, source, visit, allowed)})
        sql = "UPDATE document_sources SET bytes = bytes + $2, seconds = seconds + $3 WHERE id = $1"
        ((size, seconds),) = await tx.rows(f"{sql} RETURNING bytes, seconds", source.id, size, float(seconds))
        return size, seconds

    @reads
    async def held(self, tx: Tx, source: Source, name: str, seen_hash: str, canonical: str) -> Held:
        session = source.place(name).session
        sql = f"SELECT {documents.has_original('$1', '$2', '$3', '$4')}"
        return Held(
            await rows.select(tx, "m.session = $1 ORDER BY m.position, m.id", session),
            (await documents.pages(tx, [session])).get(session),
            bool(seen_hash and await tx.value(sql, source.pool, name, seen_hash, canonical)),
        )

    @reads
    async def check_room(self, tx: Tx, server: str, more: int, allowed: Allowance) -> None:
        held = await tx.value(f"SELECT coalesce(sum(pieces), 0) {_OF_SERVER}", server)
        if held + more > allowed.pieces:
            raise InputError(f"this server's documents may have {allowed.pieces:,} pieces of text; remove a source")

    @writes
    async def describe(self, tx: Tx, source: Source, name: str, page: Page, text_hash: str) -> None:
        """Call this before the pieces are added. A copy has no `text_hash`, and only its link is kept."""
        await _check(tx, source)
        link = page.link or await tx.value(f"SELECT {text('address_slot')} FROM document_pages WHERE name = $1", name)
        sql = "UPDATE document_pages SET link_hash = $2, text_hash = $3 WHERE name = $1"
        await tx.run(sql, name, link_hash(link), text_hash)
        if text_hash:
            await set_text(tx, "document_pages", "about_slot", "name", name, json.dumps(page, ensure_ascii=False))
            more = len(page.anchors) - await tx.value("SELECT pieces FROM document_pages WHERE name = $1", name)
            await tx.run("UPDATE document_sources SET pieces = pieces + $2 WHERE id = $1", source.id, more)
            sql = "UPDATE document_pages SET pieces = $2, version = '', data_hash = '' WHERE name = $1"
            await tx.run(sql, name, len(page.anchors))

    @writes
    async def add_pieces(
        self, tx: Tx, source: Source, name: str, pieces: Sequence[tuple[Said, float]], count: Count, now: float
    ) -> None:
        """Each piece comes with its position. Those that the page already has take the time of the new ones."""
        await _check(tx, source)
        home, time = await sessions.ensure(tx, source.place(name)), pieces[0][0].time
        await tx.run("UPDATE log SET time = $2 WHERE session = $1 AND time <> $2", home.session, time)
        # No platform is ever asked about an imported row, and no summary is made of this chunk.
        await log.append(
            tx, home, [(said, "user") for said, _ in pieces], "imported", count,
            position=[position for _, position in pieces], chunk=RECALL_ONLY,
        )  # fmt: skip
        await jobs.wake(tx, [home.pool], (("vectors", now),))  # One job serves all the pages of a pool.

    @reads
    async def repeated(self, tx: Tx, source: Source) -> frozenset[str]:
        listed = await tx.value("SELECT repeated FROM document_sources WHERE id = $1", source.id)
        return frozenset(json.loads(listed or "[]"))

    @writes
    async def find_repeated(self, tx: Tx, source: Source) -> frozenset[str]:
        """Finds the paragraphs that most unmarked pages share, and has the pages that kept one fetched again."""
        await _check(tx, source)
        known = set(json.loads(await tx.value("SELECT repeated FROM document_sources WHERE id = $1", source.id)))
        sql = "SELECT p.id, l.paragraphs FROM document_pages p CROSS JOIN document_lists l WHERE p.source = $1 "
        sql += "AND p.pieces > 0 AND l.page = p.id AND l.paragraphs <> '' ORDER BY p.id LIMIT $2"
        sample = await tx.rows(sql, source.id, _SAMPLE)
        counts = Counter(one for _, listed in sample for one in listed.split())
        if new := {one for one, pages in counts.items() if pages >= _FEWEST_REPEATS and pages > 0.6 * len(sample)}:
            every = await tx.rows(sql, source.id, limits.SOURCE_PAGES)
            again = [id for id, listed in every if not new.isdisjoint(listed.split())]
            await tx.run("UPDATE document_lists SET paragraphs = '' WHERE page IN [$1]", again)
            await tx.run(
                "UPDATE document_pages SET version = '', data_hash = '', "
                "state = CASE WHEN run = $2 THEN 'waiting' ELSE state END WHERE id IN [$1]",
                again, source.run,
            )  # fmt: skip
            sql = "UPDATE document_sources SET repeated = $2 WHERE id = $1"
            await tx.run(sql, source.id, json.dumps(sorted(known | new)))
        return frozenset(known | new)

    @reads
    async def tally(self, tx: Tx, source: Source) -> Tally:
        ((found, familiar),) = await tx.rows(
            "SELECT count(DISTINCT seen_hash), count(*) FILTER (WHERE outcome <> 'new') FROM document_pages "
            "WHERE source = $1 AND run = $2 AND outcome NOT IN ('gone', 'failed') AND seen_hash <> ''",
            source.id, source.run,
        )  # fmt: skip
        return Tally(await tx.value("SELECT held FROM document_sources WHERE id = $1", source.id) or 0, found, familiar)

    @writes
    async def leaving(self, tx: Tx, source: Source) -> tuple[list[str], list[str]]:
        """Returns the names of the pages that nothing leads to, and of those whose text is gone or is a copy."""
        await _check(tx, source)
        sql = "SELECT name FROM document_pages WHERE source = $1"
        emptied = "run = $2 AND pieces > 0 AND state = 'done' AND outcome <> 'failed' "
        emptied += "AND (seen_hash <> text_hash OR text_hash = '')"
        return (
            await tx.column(f"{sql} AND run < $2", source.id, source.run),
            await tx.column(f"{sql} AND {emptied}", source.id, source.run),
        )

    @writes
    async def fetch_lone_copies(self, tx: Tx, source: Source) -> None:
        """Has the copies fetched again whose original has changed or left."""
        await _check(tx, source)
        sql = "UPDATE document_pages SET state = 'waiting', version = '', data_hash = '' WHERE source = $1"
        await tx.run(f"{sql} AND {documents.is_lone_copy('document_pages', '$2')}", source.id, source.pool)

    @writes
    async def finish(self, tx: Tx, source: Source, fault: str, read_at: float | None, due: float) -> None:
        """Without a `fault`, one that came up during the reading stays."""
        await _check(tx, source)
        await (_set_fault(tx, source, fault) if fault else documents.hurry_neighbours(tx, source))
        sql = "UPDATE document_pages SET state = 'done' WHERE source = $1 AND state <> 'done'"
        await tx.run(sql, source.id)
        sql = "UPDATE document_sources SET stage = '', read_at = coalesce($2, read_at), due = $3 WHERE id = $1"
        await tx.run(sql, source.id, read_at, due)

    @reads
    async def others_wait(self, tx: Tx, now: float) -> bool:
        sql = "SELECT 1 FROM jobs WHERE kind = 'documents' AND due <= $1 AND leased <= $1"
        return bool(await tx.value(f"{sql} AND server NOT IN (SELECT server FROM removals) LIMIT 1", now))
