"""Erasure: hide messages and drop all that was derived from them at once, then purge the rows in small batches."""

from collections import defaultdict
from collections.abc import Sequence

from bot.places import Place
from bot.records import UNSENT, Deed, Erased, Selection, Wakes
from bot.types import Count, Said
from storage import facts, jobs, ledger, log, members, search, sessions, speakers, summaries, texts, traces
from storage.database import Tables, Tx, reads, writes
from storage.fallout import Fallout, condition

_PURGE_BATCH = 100
_LONGEST_LIST = 5_000  # past this, a cache does better to start again


async def _hide(tx: Tx, fallout: Fallout, wakes: Wakes) -> Erased:
    hidden = await tx.rows(
        "UPDATE log SET hidden = 1 WHERE id IN [$1] AND hidden = 0 RETURNING id, session, pool, chunk",
        sorted(fallout.ids),
    )
    by_pool = defaultdict(list)
    for number, _, pool, _ in hidden:
        by_pool[pool].append(number)
    for pool, numbers in by_pool.items():
        await sessions.note_erasure(tx, pool, numbers if len(numbers) <= _LONGEST_LIST else None)
    ids, homes = frozenset(row[0] for row in hidden), sorted({row[1] for row in hidden})
    await tx.run("UPDATE sessions SET epoch = epoch + 1 WHERE session IN [$1]", homes)
    await summaries.forget(tx, {row[3] for row in hidden if row[3] is not None})
    await facts.forget(tx, sorted(ids))
    await traces.drop_prompts(tx, ids | fallout.touched)
    await jobs.wake(tx, homes, wakes)
    return Erased(ids, frozenset(homes), len(ids & fallout.selected))


async def _rewrite(tx: Tx, ids: Sequence[int], said: Said, count: Count) -> None:
    """Puts the new text where the old stood, in the same chunk."""
    for session, origin, position, chunk, reply_to in await tx.rows(
        "UPDATE log SET external_id = NULL WHERE id IN [$1] AND hidden = 0 "
        "RETURNING session, origin, position, chunk, reply_to",
        list(ids),
    ):
        place = await sessions.locate(tx, Place(session))
        if await members.opted_out(tx, place.server, said.author.id):
            await log.bury(tx, session, [said.id])
        else:
            new = Said(said.id, said.author, said.text, position, said.edited, reply_to)
            await log.append(tx, place, [(new, "user")], origin, count, chunk=chunk)


class Eraser(Tables):
    async def erase(
        self,
        selection: Selection,
        *,
        thorough: bool,
        wakes: Wakes,
        deed: Deed | None = None,
        rewrite: tuple[Said, Count] | None = None,
    ) -> Erased:
        """`thorough` takes every reply that drew on the selection, and not only those that repeat its rare words."""
        fallout = Fallout(selection, thorough, rewrite[0].text if rewrite else None)
        mark = await self._mark(selection.server)
        await self.database.read(fallout.extend)

        async def finish(tx: Tx) -> Erased:
            await tx.lock(selection.server)
            await fallout.extend(tx, mark)
            if rewrite:
                await _rewrite(tx, sorted(fallout.selected), *rewrite)
            if deed:
                await ledger.record(tx, selection.server, deed)
            return await _hide(tx, fallout, wakes) if fallout.ids else Erased()

        return await self.database.write(finish)

    @writes
    async def _mark(self, tx: Tx, server: str) -> int:
        """An id above which all of the server's later messages will be."""
        await tx.lock(server)
        return int(await tx.value("SELECT max(id) FROM log") or 0)

    @writes
    async def bury(self, tx: Tx, place: Place, external_ids: Sequence[str]) -> Selection | None:
        """Keeps these ids out from now on, and selects whatever is stored under them."""
        await tx.lock(place.server)
        place = await sessions.locate(tx, place)
        await log.bury(tx, place.session, external_ids)
        found = await tx.rows(
            "SELECT session, external_id FROM log WHERE session IN [$1] AND external_id IN [$2] AND hidden = 0 "
            "UNION SELECT m.session, m.external_id FROM parts p JOIN log m ON m.id = p.message "
            "WHERE p.session = $3 AND p.external_id IN [$2] AND m.hidden = 0",
            list({home for external_id in external_ids for home in place.homes(external_id)}),
            list(external_ids),
            place.session,
        )
        homes, ids = (tuple({row[column] for row in found}) for column in (0, 1))
        return Selection(place.server, sessions=homes, external_ids=ids) if found else None

    @reads
    async def count(self, tx: Tx, selection: Selection) -> int:
        where, parameters = condition(selection)
        return int(await tx.value(f"SELECT count(*) FROM log m WHERE {where}", *parameters))

    async def purge(self) -> int:
        """Deletes one batch of hidden rows, and says how many."""
        server = await self.database.read(lambda tx: tx.value("SELECT server FROM log WHERE hidden = 1 LIMIT 1"))
        return await self._purge(server) if server else 0

    @writes
    async def _purge(self, tx: Tx, server: str) -> int:
        await tx.lock(server)
        gone = await tx.rows(
            "DELETE FROM log WHERE id IN (SELECT id FROM log WHERE hidden = 1 AND server || '' = $1 LIMIT $2) "
            "RETURNING id, session, external_id, text_slot, author_id",
            server,
            _PURGE_BATCH,
        )
        ids = [row[0] for row in gone]
        parts = await tx.rows("DELETE FROM parts WHERE message IN [$1] RETURNING session, external_id", ids)
        graves = [(row[1], row[2]) for row in gone if row[2] and not row[2].startswith(UNSENT)]
        await tx.run_many("INSERT INTO tombstones VALUES ($1, $2) ON CONFLICT DO NOTHING", [*graves, *parts])
        await tx.run("DELETE FROM sources WHERE reply IN [$1]", ids)
        await texts.drop(tx, [row[3] for row in gone])
        await search.unindex(tx, ids)
        await speakers.release(tx, server, {row[4] for row in gone})
        return len(gone) or 1  # another process was quicker, and there may be more
