"""Erasure: blank the words and drop all that was derived from them at once, then purge the rows in small batches."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial

from bot.concurrency.locks import KeyedLock
from bot.domain.messages import Count, Said
from bot.domain.official_answers import ANSWER
from bot.domain.places import Place
from bot.domain.records import AuditEntry, Erased, JobsDue, Selection
from storage.engine.database import Database, Tables, Tx, reads, writes_to_server
from storage.erasure.dependents import Dependents, condition
from storage.erasure.hiding import NO_SLOT, derived_from, drop_text, hide
from storage.search import unindexing
from storage.tables import (
    corrections,
    drafts,
    erased_messages,
    erased_sources,
    jobs,
    ledger,
    log,
    members,
    official_answers,
    passages,
    reactions,
    reply_sources,
    sessions,
)
from storage.tables.rows import ON_A_PLATFORM

_SLICE = 500  # One transaction hides only this many messages, since every other writer waits for it.
_BATCH, _BULK_BATCH, _BULK_FROM = 5, 1000, 200  # Purges take larger batches once many rows are waiting.


async def _rewrite(tx: Tx, ids: Sequence[int], said: Said, count: Count) -> None:
    """Puts the new text where the old stood, in the same chunk. With no text, only a later edit can store it again."""
    for old, session, origin, time, position, chunk, reply_to, was_edited in await tx.rows(
        "UPDATE log SET external_id = NULL WHERE id IN [$1] AND hidden = 0 "
        "RETURNING id, session, origin, time, position, chunk, reply_to, edited",
        list(ids),
    ):
        place = await sessions.locate(tx, Place(session))
        if said.edited > was_edited and await members.opted_out(tx, place.server, said.author.id):
            await log.tombstone(tx, session, [said.id])
        elif said.full_text():
            edited = replace(said, time=time, reply_to=reply_to)
            (new,) = await log.append(tx, place, [(edited, "user")], origin, count, position=position, chunk=chunk)
            await erased_sources.keep_version(tx, session, old, new.id)
            await corrections.follow_edit(tx, old, new)
            await drafts.follow_title(tx, old, new.id, edited)
            continue
        await reactions.drop(tx, [(session, said.id)])


async def _keep_links_since(tx: Tx, dependents: Dependents) -> float:
    """Returns the position from which an erased reply may still link a message that stays to a reply that stays."""
    selection = dependents.selection
    if dependents.thorough or selection.before is None:
        return float("inf") if dependents.thorough else float("-inf")
    older_stays = await tx.value(
        "SELECT 1 FROM log WHERE pool IN (SELECT channel FROM sessions WHERE server = $1 AND NOT (channel IN [$2])) "
        "AND position < $3 AND origin <> 'own' AND hidden = 0 LIMIT 1",
        selection.server, list(selection.pools), selection.before,
    )  # fmt: skip
    return float("-inf") if older_stays else selection.before


class Eraser(Tables):
    _merging = False  # True once this process has begun the pending merge of the keyword index.

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.under_way = KeyedLock()  # A server's lock is held while a member or a whole place is erased.

    async def settled(self, server: str) -> None:
        """Waits while an erasure is under way, so that a job does not send a model what is about to go."""
        async with self.under_way.hold(server):
            pass

    async def erase(
        self,
        selection: Selection,
        *,
        thorough: bool,
        jobs_due: JobsDue,
        audit_entry: AuditEntry | None = None,
        rewrite: tuple[Said, Count] | None = None,
        limit: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
    ) -> Erased:
        """`thorough` takes every reply that drew on the selection, and not only those that repeat its rare words.

        A large erasure goes in slices, newest first. So if the process dies, asking again finds all that is left.
        A job of `jobs_due` is woken only where the erasure drops what that job had made.
        `limit` is held for the plan and for each slice.
        """
        server, dependents = selection.server, Dependents(selection, thorough, rewrite[0] if rewrite else None)
        last_id = await self._last_id(server)
        async with limit():
            await self.database.read(dependents.extend)
        since = await self.database.read(partial(_keep_links_since, dependents=dependents))
        planned, hidden = sorted(dependents.ids), dict[int, str]()
        stop = _SLICE if not rewrite else len(planned)  # An edit is one change, however many replies go with it.

        derived: set[tuple[str, str]] = set()

        async def hide_slice(tx: Tx, ids: Sequence[int], first: bool, last: bool) -> dict[int, str]:
            await tx.lock(server)
            if first and audit_entry:
                await ledger.record(tx, server, audit_entry)
            if last:
                await dependents.extend(tx, last_id)
                ids = [*ids, *(number for number in dependents.ids if number > last_id)]
                await reply_sources.drop_prompts(tx, dependents.touched)
                await erased_sources.drop(tx, dependents.passed if thorough else ())
            await erased_sources.keep_erased(tx, ids, since)
            if not thorough:
                await erased_messages.keep(tx, ids)
            elif last:
                for part in (selection, *await official_answers.going_with(tx, selection)):
                    await erased_messages.drop(tx, part)
            derived.update(await derived_from(tx, ids))
            if rewrite:
                await _rewrite(tx, sorted(dependents.selected - dependents.knowledge.keys()), *rewrite)
            gone = await hide(tx, server, ids)
            if rewrite:
                derived.update((session, "vectors") for session in gone.values())
            for kind, due in jobs_due if last else ():
                await jobs.wake(tx, [session for session, lost in derived if lost == kind], ((kind, due),))
            return gone

        slices = [planned[:stop], *(planned[at : at + _SLICE] for at in range(stop, len(planned), _SLICE))]
        for number, ids in enumerate(reversed(slices), 1):
            step = partial(hide_slice, ids=ids, first=number == 1, last=number == len(slices))
            async with limit():
                hidden |= await self.database.write(step)
        knowledge = [part for number, part in dependents.knowledge.items() if number in hidden]
        selected = len(dependents.selected.intersection(hidden))
        return Erased(
            frozenset(hidden), frozenset(hidden.values()), selected - len(knowledge), len(hidden) - selected,
            knowledge.count(ANSWER),
        )  # fmt: skip

    @writes_to_server
    async def _last_id(self, tx: Tx, server: str) -> int:
        """Returns an id that is below those of all the server's later messages."""
        return int(await tx.value("SELECT max(id) FROM log") or 0)

    @writes_to_server
    async def tombstone(self, tx: Tx, place: Place, external_ids: Sequence[str]) -> Selection | None:
        """Keeps these ids out from now on, and selects whatever is stored under them."""
        place = await sessions.locate(tx, place)
        await log.tombstone(tx, place.session, external_ids)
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
        return int(await tx.value(f"SELECT count(*) FROM log m WHERE {where} AND {ON_A_PLATFORM}", *parameters))

    @reads
    async def count_answers(self, tx: Tx, selection: Selection) -> int:
        """Counts the official answers that would go with the selection."""
        found = set[int]()
        for part in (selection, *await official_answers.going_with(tx, selection)):
            where, parameters = condition(part)
            sql = f"SELECT id FROM log m WHERE {where} AND external_id = '{ANSWER}' AND NOT ({ON_A_PLATFORM})"
            found.update(await tx.column(sql, *parameters))
        return len(found)

    async def purge(self) -> int:
        """Deletes one batch of hidden rows, or tidies the index after them. Returns 0 if nothing was left to do."""
        server, waiting, merge_owed = await self._backlog()
        self._merging &= merge_owed and waiting < _BULK_FROM
        if server:
            return await self._purge(server, waiting == _BULK_FROM or (merge_owed and not self._merging))
        if merge_owed:
            await self.database.write(partial(unindexing.merge, begin=not self._merging))
            self._merging = True
        return int(merge_owed)

    @reads
    async def _backlog(self, tx: Tx) -> tuple[str | None, int, bool]:
        waiting = await tx.rows("SELECT server FROM log WHERE hidden = 1 LIMIT $1", _BULK_FROM)
        return waiting[0][0] if waiting else None, len(waiting), await unindexing.merge_owed(tx)

    @writes_to_server
    async def _purge(self, tx: Tx, server: str, in_bulk: bool) -> int:
        sql = "SELECT id, text_slot, chunk, session, external_id FROM log WHERE hidden = 1 AND server || '' = $1"
        gone = await tx.rows(f"{sql} LIMIT $2", server, _BULK_BATCH if in_bulk else _BATCH)
        ids = [row[0] for row in gone]
        # The duplicates that were hidden when a channel's two ids were merged still have their text.
        if duplicates := [row for row in gone if row[1] != NO_SLOT]:
            await drop_text(tx, duplicates)
            await passages.drop(tx, [row[0] for row in duplicates])
        await tx.run("DELETE FROM log WHERE id IN [$1]", ids)
        await corrections.drop(tx, ids)
        parts = await tx.rows("DELETE FROM parts WHERE message IN [$1] RETURNING session, external_id", ids)
        posts = [row[3:] for row in gone if row[4]]
        await tx.run_many("INSERT INTO tombstones VALUES ($1, $2) ON CONFLICT DO NOTHING", [*posts, *parts])
        marked = await tx.column("SELECT reply FROM sources WHERE reply IN [$1] AND kind = 'erased'", ids)
        await erased_sources.drop(tx, set(ids) - set(marked))
        await unindexing.remove(tx, ids, in_bulk)
        return len(gone) or 1  # Another process may have been quicker, and there may be more.
