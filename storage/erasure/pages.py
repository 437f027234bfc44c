"""Erases documents. Most pieces have fed no reply, so nothing needs to be followed from them."""

import json
from collections.abc import Sequence

from bot.domain.documents import Source
from bot.domain.places import Place
from storage.engine.database import Tables, Tx, reads, writes, writes_to_server
from storage.erasure.hiding import hide
from storage.tables import documents, text_slots

_TOTALS = "SELECT source, count(*), sum(pieces) FROM document_pages WHERE name IN [$1] GROUP BY source"
_OUTDATED = "it was replaced after the backup that was restored; attach it again"
_SHOWN = "EXISTS (SELECT 1 FROM sources s WHERE s.session = m.session AND s.last_id >= m.id AND s.first_id <= m.id)"


class PageEraser(Tables):
    @reads
    async def names(self, tx: Tx, source: Source) -> list[str]:
        return await tx.column("SELECT name FROM document_pages WHERE source = $1", source.id)

    @reads
    async def pieces(self, tx: Tx, homes: Sequence[str]) -> list[int]:
        return await tx.column("SELECT id FROM log WHERE session IN [$1] AND hidden = 0", list(homes))

    @writes_to_server
    async def blank_unused(self, tx: Tx, server: str, ids: Sequence[int]) -> list[int]:
        """Overwrites pieces of a removed source, and returns those left since replies must be compared with them."""
        found = await tx.rows(f"SELECT id, text_slot, {_SHOWN} FROM log m WHERE id IN [$1] AND hidden = 0", list(ids))
        await text_slots.blank(tx, [slot for _, slot, shown in found if not shown])
        return [id for id, _, shown in found if shown]

    @writes_to_server
    async def blank_names(self, tx: Tx, server: str, source: Source, names: Sequence[str]) -> None:
        """Overwrites the addresses, titles and faults of a removed source and of these pages of it."""
        found = await tx.rows(
            "SELECT address_slot, about_slot, fault_slot FROM document_pages WHERE name IN [$1] "
            "UNION ALL SELECT address_slot, base_slot, fault_slot FROM document_sources WHERE id = $2",
            list(names), source.id,
        )  # fmt: skip
        await text_slots.blank(tx, [slot for row in found for slot in row])

    @writes_to_server
    async def hide_unused(
        self, tx: Tx, server: str, ids: Sequence[int], *, tombstones: bool
    ) -> tuple[dict[int, str], list[tuple[str, str]]]:
        """Returns the sessions of the hidden pieces by id, and the session and external id of each that is left."""
        sql = f"SELECT id, session, external_id, {_SHOWN} FROM log m WHERE id IN [$1] AND hidden = 0"
        found = await tx.rows(sql, list(ids))
        hidden = await hide(tx, server, [row[0] for row in found if not row[3]], tombstones=tombstones)
        return hidden, [(row[1], row[2]) for row in found if row[3]]

    @writes_to_server
    async def forget(self, tx: Tx, server: str, homes: Sequence[str], *, keep_address: bool) -> None:
        """Drops what is known of pages whose pieces have been erased."""
        names = [session.rpartition(":")[2] for session in homes]
        await tx.run_many(
            "UPDATE document_sources SET addresses = addresses - $2, pieces = pieces - $3 WHERE id = $1",
            [
                (source, 0 if keep_address else pages, int(pieces))
                for source, pages, pieces in await tx.rows(_TOTALS, names)
            ],
        )
        if keep_address:
            slots = await tx.column("SELECT about_slot FROM document_pages WHERE name IN [$1]", names)
            sql = "UPDATE document_pages SET about_slot = NULL, text_hash = '', pieces = 0 WHERE name IN [$1]"
            await tx.run(sql, names)
        else:
            sql = "DELETE FROM document_pages WHERE name IN [$1] RETURNING id, address_slot, about_slot, fault_slot"
            gone = await tx.rows(sql, names)
            await tx.run("DELETE FROM document_lists WHERE page IN [$1]", [row[0] for row in gone])
            slots = [slot for row in gone for slot in row[1:]]
        await text_slots.drop(tx, slots)
        # A later wipe finds the replies that drew on a page through its session.
        used = "SELECT 1 FROM sources WHERE sources.session = sessions.session"
        await tx.run(f"DELETE FROM sessions WHERE session IN [$1] AND NOT EXISTS ({used})", list(homes))

    @writes
    async def trim(self, tx: Tx, homes: Sequence[str]) -> None:
        """After a restore has erased pieces of these pages, drops their anchors and has the sources read soon.

        An emptied page loses its title. It keeps its address, since unchanged pages link to it by its id.
        """
        for session, page in (await documents.pages(tx, homes)).items():
            name = Place(session).root_id
            left = set(await tx.column("SELECT external_id FROM log WHERE session = $1 AND hidden = 0", session))
            anchors = {id: anchor for id, anchor in page.anchors.items() if id in left}
            about = json.dumps(page._replace(anchors=anchors), ensure_ascii=False) if anchors else ""
            await documents.set_text(tx, "document_pages", "about_slot", "name", name, about)
            sql = "UPDATE document_pages SET pieces = $2, text_hash = CASE WHEN $2 > 0 THEN text_hash ELSE '' END"
            source = await tx.value(f"{sql} WHERE name = $1 RETURNING source", name, len(anchors))
            sql = "UPDATE document_sources SET pieces = pieces - $2, due = 0 WHERE id = $1 RETURNING kind"
            if await tx.value(sql, source, len(page.anchors) - len(anchors)) == "file":
                await documents.set_text(tx, "document_sources", "fault_slot", "id", source, _OUTDATED)
