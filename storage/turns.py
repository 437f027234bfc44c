"""A turn's transactions: admit the request, keep the reply, close the turn once that is delivered."""

from collections.abc import Sequence

from bot.meter import Tab
from bot.places import Place
from bot.records import REFUSED, UNSENT, Admission, Scene, Situation, Source, Turn, Wakes
from bot.types import Author, Count, Incoming, Message, Said
from storage import erase, history, jobs, ledger, log, members, policies, rows, sessions, speakers, traces
from storage.database import Tables, Tx, reads, writes
from storage.rows import PLACE


async def _scene(tx: Tx, place: Place) -> Scene:
    found = await tx.rows(f"SELECT {PLACE}, joined, epoch FROM sessions s WHERE session = $1", place.session)
    place, joined, epoch = (rows.place(found[0]), found[0][3], found[0][4]) if found else (place, 0, 0)
    return Scene(place, await policies.settings(tx, place), await history.notes(tx, place), bool(joined), epoch)


async def _next(tx: Tx, session: str, only: str = "") -> Turn | None:
    found = await tx.rows(
        "SELECT external_id, position, created, owner FROM turns WHERE session = $1 AND $2 IN ('', external_id) "
        "ORDER BY position, created LIMIT 1",
        session,
        only,
    )
    if not found:
        return None
    request_id, position, created, owner = found[0]
    request, reply = await history.find(tx, session, request_id), await history.find(tx, session, UNSENT + request_id)
    return Turn(await _scene(tx, Place(session)), request_id, position, created, owner, request, reply)


async def _unchanged(tx: Tx, scene: Scene, ids: Sequence[int], summarised: bool) -> bool:
    epoch = "SELECT epoch FROM sessions WHERE session = $1"
    if summarised and await tx.value(epoch, scene.place.session) != scene.epoch:
        return False
    return await rows.all_visible(tx, ids)


async def _admit(
    tx: Tx, incoming: Incoming, count: Count, now: float, wakes: Wakes, rate: int | None, owner: str
) -> Admission:
    place, said, addressed = incoming.place, incoming.said, incoming.addressed
    await tx.lock(place.server)
    obstacles = await log.obstacles(tx, place, [said.id, REFUSED + said.id])
    obstacle = obstacles.get(REFUSED + said.id) or obstacles.get(said.id)
    # A turn may have read the message back from the platform before its own event came.
    claim = "UPDATE log SET origin = 'addressed' WHERE session = $1 AND external_id = $2 AND origin = 'fetched'"
    if obstacle and not (obstacle == log.KNOWN and addressed and await tx.run(claim, place.session, said.id)):
        return "repeat"
    if addressed and rate and (refusal := await members.throttle(tx, place.server, said.author.id, rate, now)):
        await log.bury(tx, place.session, [REFUSED + said.id])
        return refusal
    place = await sessions.ensure(tx, place, now)
    if addressed and place.parent:
        await tx.run("INSERT INTO partners VALUES ($1, $2) ON CONFLICT DO NOTHING", place.session, said.author.id)
    if incoming.quoted and not incoming.quoted.author.is_self:
        await log.backfill(tx, place, [(incoming.quoted, "user")], "fetched", count)
    if not obstacle:
        if await members.opted_out(tx, place.server, said.author.id):
            await log.bury(tx, place.session, [said.id])
            return "unstored"
        await log.append(tx, place, [(said, "user")], "addressed" if addressed else "overheard", count)
    await jobs.wake(tx, [place.session], wakes)
    if addressed:
        await tx.run("INSERT INTO turns VALUES ($1, $2, $3, $4, $5)", place.session, said.id, said.time, now, owner)
    return "stored"


class Turns(Tables):
    @reads
    async def situation(self, tx: Tx, place: Place, author_id: str) -> Situation:
        place = await sessions.locate(tx, place)
        partner = place.parent and await tx.value(
            "SELECT 1 FROM partners p JOIN sessions s ON s.session = p.session "
            "WHERE p.session = $1 AND p.author_id = $2 AND s.muted = 0",
            place.session,
            author_id,
        )
        settings = await policies.settings(tx, place)
        told = "SELECT 1 FROM sessions WHERE session IN ($1, $2) AND told = 1"
        untold = "listen" in dict(settings.here) and not await tx.value(told, place.session, place.channel)
        return Situation(place, settings, bool(partner), untold)

    @writes
    async def admit(
        self, tx: Tx, incoming: Incoming, count: Count, now: float, wakes: Wakes, rate: int | None, owner: str
    ) -> tuple[Admission, Turn | None]:
        """Stores a message, and opens its turn if it is addressed.

        Where no other process can take it, the session's next turn comes along, which spares the scheduler a read.
        """
        admission = await _admit(tx, incoming, count, now, wakes, rate, owner)
        ready = admission == "stored" and incoming.addressed and tx.dialect == "sqlite"
        return admission, await _next(tx, incoming.place.session) if ready else None

    @reads
    async def scene(self, tx: Tx, place: Place) -> Scene:
        return await _scene(tx, place)

    @reads
    async def speaker(self, tx: Tx, server: str, author: Author) -> str:
        return await speakers.label(tx, server, author)

    @reads
    async def next(self, tx: Tx, session: str, only: str = "") -> Turn | None:
        """The session's oldest open turn, or the one for the request `only`."""
        return await _next(tx, session, only)

    @reads
    async def open_sessions(self, tx: Tx, before: float) -> list[str]:
        return [row[0] for row in await tx.rows("SELECT DISTINCT session FROM turns WHERE created <= $1", before)]

    @writes
    async def take_over(self, tx: Tx, session: str, request_id: str, owner: str) -> None:
        await tx.run("UPDATE turns SET owner = $3 WHERE session = $1 AND external_id = $2", session, request_id, owner)

    @reads
    async def unchanged(self, tx: Tx, scene: Scene, ids: Sequence[int], summarised: bool) -> bool:
        return await _unchanged(tx, scene, ids, summarised)

    @writes
    async def keep_reply(
        self, tx: Tx, turn: Turn, reply: Said, count: Count, ids: Sequence[int], sources: Sequence[Source],
        prompt: str, tab: Tab, wakes: Wakes,
    ) -> Message | None:  # fmt: skip
        """Charges for the reply, and stores it unless one of `ids` was erased or another process took the turn."""
        place, unsent = turn.scene.place, UNSENT + turn.request_id
        await tx.lock(place.server)
        await ledger.charge(tx, tab)
        owner = await tx.value(
            "SELECT owner FROM turns WHERE session = $1 AND external_id = $2", place.session, turn.request_id
        )
        summarised = any(source.kind == "summary" for source in sources)
        if owner != turn.owner or not await _unchanged(tx, turn.scene, ids, summarised):
            return None
        sql = "UPDATE log SET external_id = NULL WHERE session = $1 AND external_id = $2 AND hidden = 1"
        await tx.run(sql, place.session, unsent)
        said = Said(unsent, reply.author, reply.text, reply.time, reply_to=turn.request_id)
        (kept,) = await log.append(tx, place, [(said, "assistant")], "own", count, position=turn.position)
        await traces.keep(tx, kept, sources, prompt)
        await jobs.wake(tx, [place.session], wakes)
        return kept

    @writes
    async def close(self, tx: Tx, place: Place, request_id: str, post_ids: Sequence[str]) -> Turn | None:
        """Ends a turn, names its reply after its posts, and returns the session's next turn."""
        session = place.session
        await tx.lock(place.server)
        await tx.run("DELETE FROM turns WHERE session = $1 AND external_id = $2", session, request_id)
        if post_ids:
            reply = await tx.value(
                "UPDATE log SET external_id = $3 WHERE session = $1 AND external_id = $2 "
                "AND NOT EXISTS (SELECT 1 FROM log WHERE session = $1 AND external_id = $3) RETURNING id",
                session, UNSENT + request_id, post_ids[0],
            )  # fmt: skip
            if reply is None:
                await log.bury(tx, session, post_ids)
            else:
                if post_ids[1:]:
                    sql = "INSERT INTO parts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
                    await tx.run_many(sql, [(session, post_id, reply) for post_id in post_ids[1:]])
                await erase.withdraw(tx, place, reply, post_ids)
        return await _next(tx, session)
