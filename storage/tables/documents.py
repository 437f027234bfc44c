"""Sources of documentation, and what is known of their pages. The pages' words are rows of the log."""

import json
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple

from bot.domain.documents import Kind, Page, Source, link_hash
from bot.domain.errors import InputError
from bot.domain.places import DOCUMENTS, Place, knowledge_pool
from bot.domain.records import AuditEntry, Selection
from bot.domain.text.strings import counted, storable
from storage.engine.database import Tables, Tx, as_method, reads, writes, writes_to_server
from storage.tables import jobs, ledger, official_answers, sessions, text_slots

_REMOVED = "source:"  # With a source's id, this is a tombstone, so that its removal outlasts a restore.
_PRESENT = "removed = 0 AND server NOT IN (SELECT server FROM removals)"


def text(slot: str) -> str:
    return f"coalesce((SELECT body FROM texts WHERE texts.id = {slot}), '')"


_AT_FAULT = f"state = 'done' AND run = $2 AND fault_slot IS NOT NULL AND {text('fault_slot')} <> ''"


async def set_text(tx: Tx, table: str, column: str, key: str, value: str, body: str) -> None:
    """Replaces the text in a row's slot."""
    ((slot, old),) = await tx.rows(f"SELECT {column}, {text(column)} FROM {table} WHERE {key} = $1", value)
    if (body := storable(body)) != old:
        await text_slots.drop(tx, [slot])
        await tx.run(f"UPDATE {table} SET {column} = $2 WHERE {key} = $1", value, await text_slots.put(tx, body))


async def select(tx: Tx, condition: str, *parameters: object) -> list[Source]:
    found = await tx.rows(
        f"SELECT id, server, pool, number, kind, {text('address_slot')}, {text('base_slot')}, {text('fault_slot')}, "
        f"run, stage, read_at FROM document_sources WHERE {condition} ORDER BY number",
        *parameters,
    )
    sql = (
        "SELECT count(*) FILTER (WHERE pieces > 0), coalesce(sum(pieces), 0), count(*) FILTER (WHERE state <> 'done'), "
        f"count(*) FILTER (WHERE {_AT_FAULT}) FROM document_pages WHERE source = $1"
    )
    return [Source._make((*row, *map(int, (await tx.rows(sql, row[0], row[8]))[0]))) for row in found]


def has_original(pool: str, name: str, seen_hash: str, canonical: str) -> str:
    """Builds the test of whether another page of the pool holds this text, or is the canonical one."""
    holder = f"""EXISTS (SELECT 1 FROM document_pages h WHERE h.{{}} AND h.name <> {name} AND h.pieces + 0 > 0
        AND (SELECT pool FROM document_sources WHERE id = h.source AND removed = 0) = {pool})"""
    return f"({holder.format(f'text_hash = {seen_hash}')} OR {holder.format(f'name = {canonical}')})"


def is_lone_copy(page: str, pool: str) -> str:
    """Builds the test of whether a page is a copy of one that has changed or left."""
    original = has_original(pool, f"{page}.name", f"{page}.seen_hash", f"{page}.canonical")
    return f"{page}.pieces = 0 AND {page}.seen_hash <> '' AND {page}.outcome <> 'failed' AND NOT {original}"


async def hurry_neighbours(tx: Tx, source: Source) -> None:
    """Other sources of the pool may have left it to this one to hold a page."""
    await tx.run(
        "UPDATE document_sources SET due = 0 WHERE server = $1 AND pool = $2 AND id <> $3 AND EXISTS "
        f"(SELECT 1 FROM document_pages p WHERE p.source = document_sources.id AND {is_lone_copy('p', '$2')})",
        source.server, source.pool, source.id,
    )  # fmt: skip


async def begin(tx: Tx, source: Source, due: float, tell: Place | None = None, batch: str = "") -> None:
    """Begins a reading, in place of any that is under way. Whoever waits for that one is told of this one.

    The readings of one `batch` share a notice.
    """
    await tx.run("UPDATE document_pages SET state = 'done' WHERE source = $1 AND state <> 'done'", source.id)
    begun = await tx.run(
        "UPDATE document_sources SET run = run + 1, stage = 'listing', bytes = 0, seconds = 0, "
        "held = (SELECT count(*) FROM document_pages WHERE source = $1 AND pieces > 0), "
        "tell = CASE WHEN $2 = '' THEN tell ELSE $2 END WHERE id = $1 AND removed = 0",
        source.id, json.dumps([*astuple(tell), batch or source.id]) if tell else "",
    )  # fmt: skip
    if begun:
        await set_text(tx, "document_sources", "fault_slot", "id", source.id, "")
        await jobs.wake(tx, [source.job], (("documents", due),))
        await tx.run("UPDATE jobs SET due = $2 WHERE session = $1 AND kind = 'documents'", source.job, due)


async def mark_removed(tx: Tx, condition: str, *parameters: object) -> None:
    sql = f"UPDATE document_sources SET removed = 1 WHERE removed = 0 AND {condition} RETURNING server, id"
    gone = [(server, _REMOVED + id) for server, id in await tx.rows(sql, *parameters)]
    await tx.run_many("INSERT INTO tombstones VALUES ($1, $2) ON CONFLICT DO NOTHING", gone)


async def wipe(tx: Tx, selection: Selection) -> None:
    """Marks the sources that go with whole places."""
    if selection.sessions or selection.channel:
        pools = [knowledge_pool(owner, DOCUMENTS) for owner in await official_answers.places_in(tx, selection)]
        await mark_removed(tx, "server = $1 AND pool IN [$2]", selection.server, pools)
    else:
        await mark_removed(tx, "server = $1", selection.server)


async def forget(tx: Tx, homes: Sequence[str]) -> None:
    """These pages have lost pieces, so the next reading must not take them for unchanged."""
    names = [Place(session).root_id for session in homes]
    await tx.run("UPDATE document_pages SET version = '', data_hash = '' WHERE name IN [$1]", names)


async def pages(tx: Tx, homes: Sequence[str]) -> dict[str, Page]:
    """Returns the title, link and anchors of those of these sessions that are pages."""
    names = {Place(session).root_id: session for session in homes}
    found = await tx.rows(f"SELECT name, {text('about_slot')} FROM document_pages WHERE name IN [$1]", list(names))
    return {names[name]: Page(*json.loads(about)) for name, about in found if about}


class Documents(Tables):
    pages = reads(as_method(pages))
    wipe = writes_to_server(as_method(wipe))

    @writes_to_server
    async def add(
        self, tx: Tx, home: Place, kind: Kind, address: str, base: str, most: int, entry: AuditEntry, due: float,
        tell: Place | None,
    ) -> Source:  # fmt: skip
        """Begins to read a source for `home`, which is a server or a pool. The same address again is a refresh."""
        server, pool, address = home.server, knowledge_pool(home.session, DOCUMENTS), storable(address)
        held = await select(tx, "server = $1 AND removed = 0", server)
        source = next((one for one in held if (one.pool, one.kind, one.address) == (pool, kind, address)), None)
        if not source:
            if len(held) >= most:
                raise InputError(f"this server may have {counted(most, 'source')}; remove one first")
            if home.session != server:  # Only a place that has a row can feed others, or go with its channel.
                await sessions.ensure(tx, home)
            await tx.run(
                "INSERT INTO document_sources (id, server, pool, number, kind, address_slot, base_slot) "
                "VALUES ($1, $2, $3, $4, $5, $6, $7)",
                id := secrets.token_hex(8), server, pool, await official_answers.next_number(tx, server), kind,
                *await text_slots.put_many(tx, [address, storable(base)]),
            )  # fmt: skip
            (source,) = await select(tx, "id = $1", id)
        elif base != source.base:
            await set_text(tx, "document_sources", "base_slot", "id", source.id, base)
            await tx.run("UPDATE document_pages SET version = '', data_hash = '' WHERE source = $1", source.id)
        await begin(tx, source, due, tell)
        await ledger.record(tx, server, entry._replace(action=f"{entry.action} (number {source.number})"))
        return (await select(tx, "id = $1", source.id))[0]

    @writes
    async def refresh(self, tx: Tx, sources: Sequence[Source], due: float, tell: Place | None) -> None:
        await tx.lock(sources[0].server)
        batch = secrets.token_hex(8)
        for source in sources:
            await begin(tx, source, due, tell, batch)

    @writes_to_server
    async def begin_due(self, tx: Tx, server: str, now: float) -> None:
        for source in await select(tx, "server = $1 AND stage = '' AND kind <> 'file' AND due <= $2", server, now):
            await begin(tx, source, now)

    @reads
    async def needing_work(self, tx: Tx, now: float) -> list[str]:
        """Returns the servers with a source that is due for a reading, or whose notice is still to be posted."""
        sql = f"SELECT DISTINCT server FROM document_sources WHERE {_PRESENT} AND stage = ''"
        return await tx.column(f"{sql} AND (tell <> '' OR kind <> 'file' AND due <= $1)", now)

    @reads
    async def untold(self, tx: Tx, server: str) -> list[tuple[list[Source], Place]]:
        """Returns the batches whose readings have all ended, each with the place that waits for its notice."""
        where, batches = "server = $1 AND removed = 0 AND tell <> ''", defaultdict[str, list[Source]](list)
        tells = dict(await tx.rows(f"SELECT id, tell FROM document_sources WHERE {where}", server))
        for source in await select(tx, "id IN [$1]", list(tells)):
            batches[tells[source.id]].append(source)
        ended = {tell: batch for tell, batch in batches.items() if not any(one.reading for one in batch)}
        return [(batch, Place(*json.loads(tell)[:-1])) for tell, batch in ended.items()]

    @writes
    async def mark_told(self, tx: Tx, batch: Sequence[Source]) -> None:
        sql = "UPDATE document_sources SET tell = '' WHERE id = $1 AND run = $2"
        await tx.run_many(sql, [(source.id, source.run) for source in batch])

    @reads
    async def sources(self, tx: Tx, server: str, pools: Sequence[str] | None = None) -> list[Source]:
        found = await select(tx, "server = $1 AND removed = 0", server)
        return [source for source in found if pools is None or source.pool in pools]

    @reads
    async def all(self, tx: Tx) -> list[Source]:
        return await select(tx, _PRESENT)

    @reads
    async def source(self, tx: Tx, id: str) -> Source | None:
        return next(iter(await select(tx, "id = $1 AND removed = 0", id)), None)

    @reads
    async def faults(self, tx: Tx, source: Source, limit: int) -> list[tuple[str, str]]:
        """Returns the address and the cause for pages that the last reading could not read, or read only in part."""
        return await tx.rows(
            f"SELECT {text('address_slot')}, {text('fault_slot')} FROM document_pages WHERE source = $1 "
            f"AND {_AT_FAULT} ORDER BY id LIMIT $3",
            source.id, source.run, limit,
        )  # fmt: skip

    @reads
    async def at(self, tx: Tx, pools: Sequence[str], links: Sequence[str]) -> list[str]:
        """Returns the sessions of the pages with these links or addresses, or of those that they are copies of."""
        return await tx.column(
            "SELECT DISTINCT s.pool || ':' || h.name FROM document_pages p CROSS JOIN document_sources own "
            "CROSS JOIN document_pages h CROSS JOIN document_sources s WHERE p.link_hash IN [$2] "
            "AND own.id = p.source AND own.pool IN [$1] AND (h.name = p.name OR p.pieces = 0 AND p.seen_hash <> '') "
            "AND (h.text_hash = p.seen_hash OR h.name = p.name OR h.name = p.canonical) AND h.pieces > 0 "
            "AND s.id = h.source AND s.pool = own.pool AND s.removed = 0",
            list(pools), [link_hash(link) for link in links if link],
        )  # fmt: skip

    @writes_to_server
    async def remove(self, tx: Tx, server: str, id: str, entry: AuditEntry | None) -> None:
        """Stops the source's reading. The caller then erases it."""
        await mark_removed(tx, "id = $1", id)
        if entry:
            await ledger.record(tx, server, entry)

    @writes
    async def remove_again(self, tx: Tx) -> None:
        """After a restore, marks the sources that were removed since the backup."""
        buried = f"t.session = document_sources.server AND t.external_id = '{_REMOVED}' || document_sources.id"
        await mark_removed(tx, f"EXISTS (SELECT 1 FROM tombstones t WHERE {buried})")

    @reads
    async def removed(self, tx: Tx, server: str) -> list[Source]:
        return await select(tx, "removed = 1 AND $1 IN ('', server)", server)

    @writes
    async def drop(self, tx: Tx, source: Source) -> None:
        """Deletes a source that has no pages left."""
        await tx.lock(source.server)
        sql = "DELETE FROM document_sources WHERE id = $1 RETURNING address_slot, base_slot, fault_slot"
        await text_slots.drop(tx, [slot for row in await tx.rows(sql, source.id) for slot in row])
        await tx.run("DELETE FROM jobs WHERE session = $1", source.job)
        await hurry_neighbours(tx, source)
