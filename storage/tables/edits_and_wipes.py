"""Keeps the times of edits and wipes, for messages that arrive after them: by a retry, a fetch or an older export."""

from collections.abc import Sequence

from bot.domain.messages import Incoming, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from storage.engine.database import Tables, Tx, as_method, reads, writes_to_server


async def outdated(tx: Tx, place: Place, versions: Sequence[Said]) -> set[str]:
    homes = {said.id: place.homes(said.id) for said in versions}
    # A thread's root is in two sessions, so its edit may have been recorded in the other one.
    sql = "SELECT external_id, edited FROM edits WHERE session = $1 AND external_id IN [$2]"
    newest = dict(await tx.rows(sql, place.session, list(homes)))
    sql = "SELECT edited FROM edits WHERE session = $1 AND external_id = $2"
    for message_id, (_, *others) in homes.items():
        if others == [place.parent]:
            newest[message_id] = max(newest.get(message_id, 0), await tx.value(sql, place.parent, message_id) or 0)
    return {said.id for said in versions if said.edited < newest.get(said.id, 0)}


async def wiped_at(tx: Tx, place: Place) -> float:
    sql = "SELECT max(time) FROM wipes WHERE server = $1 AND channel IN ('', $2) AND session IN ('', $3)"
    return await tx.value(sql, place.server, place.channel, place.session) or float("-inf")


class EditsAndWipes(Tables):
    wiped_at = reads(as_method(wiped_at))

    @reads
    async def any_outdated(self, tx: Tx, messages: Sequence[Incoming]) -> bool:
        for place in {one.place for one in messages}:
            if await outdated(tx, place, [one.said for one in messages if one.place == place]):
                return True
        return False

    @writes_to_server
    async def record_edit(self, tx: Tx, place: Place, said: Said) -> bool:
        """Returns False if a newer edit has overtaken this one."""
        if await outdated(tx, place, [said]):
            return False
        if said.edited:
            sql = "INSERT INTO edits VALUES ($1, $2, $3) ON CONFLICT (session, external_id) DO UPDATE SET edited = $3"
            await tx.run(sql, place.session, said.id, said.edited)
        return True

    @writes_to_server
    async def record_wipe(self, tx: Tx, selection: Selection, now: float) -> None:
        await tx.run_many(
            "INSERT INTO wipes VALUES ($1, $2, $3, $4) ON CONFLICT (server, channel, session) DO UPDATE SET time = $4 "
            "WHERE wipes.time < $4",
            [(selection.server, selection.channel, session, now) for session in selection.sessions or ("",)],
        )
        where, which = "server = $1 AND $2 IN ('', channel)", (selection.server, selection.channel)
        # Wiping a channel's own messages stops `learn` in its threads too. A gap goes on, as it may hold an opt-out.
        for session in selection.sessions or ("",):
            stopped = "purpose = 'learn' AND $3 IN ('', session, channel)"
            await tx.run(f"DELETE FROM backfills WHERE {where} AND {stopped}", *which, session)
        if not selection.sessions:
            await tx.run(f"UPDATE sessions SET learned = NULL WHERE {where}", *which)
