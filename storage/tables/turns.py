"""A turn's transactions admit the question, keep the reply, and close the turn once the reply is delivered."""

from collections import defaultdict
from collections.abc import Sequence

from bot.domain.messages import Count, Incoming, Message, Said
from bot.domain.places import Place
from bot.domain.records import CallUsage, JobsDue
from bot.domain.turns import DIGEST, REFUSED, UNSENT, Admission, IntakeState, SessionState, Source, Turn
from storage.engine.database import Tables, Tx, as_method, reads, reads_briefly, writes, writes_to_server
from storage.erasure import hiding
from storage.tables import (
    edits_and_wipes,
    history,
    jobs,
    ledger,
    log,
    lost_access,
    members,
    reply_sources,
    rows,
    sessions,
    speakers,
)
from storage.tables.rows import PLACE
from storage.tables.settings import settings_at

_FEW = 500  # So many rows are looked up in about a millisecond.
# One query serves all of these, so that a server pays nothing for those that it does not use.
# A pool of documents is not read while one of its sources is being erased, which can take some seconds.
_OF_SERVER = """
    SELECT 'absent', pool FROM absences WHERE server = $1
    UNION ALL SELECT DISTINCT 'knowledge', pool FROM official_answers WHERE server = $1
    UNION ALL SELECT 'knowledge', pool FROM document_sources WHERE server = $1 GROUP BY pool HAVING max(removed) = 0
    UNION ALL SELECT 'ignored', author_id FROM ignored_members WHERE server = $1
    UNION ALL SELECT 'solutions', '' WHERE EXISTS (SELECT 1 FROM reactions WHERE server = $1 AND kind = 'solution')
"""


async def _session_state(tx: Tx, place: Place) -> SessionState:
    found = await tx.rows(f"SELECT {PLACE}, joined, epoch, unread FROM sessions s WHERE session = $1", place.session)
    place = rows.place(found[0]) if found else place
    joined, epoch, unread = found[0][3:] if found else (0, 0, 0)
    settings, notes = await settings_at(tx, place), await history.notes_in(tx, [place.pool, place.channel])
    listed = defaultdict(set)
    for kind, name in await tx.rows(_OF_SERVER, place.server):
        listed[kind].add(name)
    unchecked = frozenset(listed["absent"])
    lost = unchecked | {place.pool} if place.channel in unchecked else unchecked
    return SessionState(
        place, settings, notes, bool(joined), epoch, unread=bool(unread), unchecked=unchecked,
        knowledge=tuple(sorted(pool for pool in listed["knowledge"] if Place(pool).owner not in lost)),
        ignored=frozenset(listed["ignored"]), has_solutions=bool(listed["solutions"]),
    )  # fmt: skip


async def _next(tx: Tx, session: str, only: str = "") -> Turn | None:
    """Returns the session's oldest open turn, or the turn of the question whose id is `only`."""
    found = await tx.rows(
        "SELECT external_id, position, created, owner, unasked FROM turns "
        "WHERE session = $1 AND $2 IN ('', external_id) ORDER BY position, created LIMIT 1",
        session,
        only,
    )
    if not found:
        return None
    request_id, position, created, owner, unasked = found[0]
    question, reply = await history.find(tx, session, request_id), await history.find(tx, session, UNSENT + request_id)
    if question and question.origin == "overheard" and not unasked:  # An edit took the mention back.
        question = None
    state = await _session_state(tx, Place(session))
    return Turn(state, request_id, position, created, owner, question, reply, bool(unasked))


async def open_unasked(tx: Tx, turn: Turn) -> bool:
    """Returns False if another process has posted this digest, or if the question has a turn of its own."""
    place, request_id = turn.state.place, turn.request_id
    if request_id.startswith(DIGEST) and not await sessions.mark_digest(
        tx, place, int(request_id.removeprefix(DIGEST))
    ):
        return False
    sql = "INSERT INTO turns VALUES ($1, $2, $3, $4, $5, 1, 0) ON CONFLICT DO NOTHING"
    return bool(await tx.run(sql, place.session, request_id, turn.position, turn.created, turn.owner))


async def unchanged(tx: Tx, state: SessionState, ids: Sequence[int], summarised: bool) -> bool:
    epoch = "SELECT epoch FROM sessions WHERE session = $1"
    if summarised and await tx.value(epoch, state.place.session) != state.epoch:
        return False
    return await rows.all_visible(tx, ids, rows.not_removed())


async def append_reply(tx: Tx, turn: Turn, reply: Said, count: Count) -> Message:
    place, unsent = turn.state.place, UNSENT + turn.request_id
    sql = "UPDATE log SET external_id = NULL WHERE session = $1 AND external_id = $2 AND hidden = 1"
    await tx.run(sql, place.session, unsent)
    request_id = None if turn.request_id.startswith(DIGEST) else turn.request_id
    said = Said(unsent, reply.author, reply.text, reply.time, reply_to=request_id)
    (kept,) = await log.append(tx, place, [(said, "assistant")], "own", count, position=turn.position)
    return kept


async def _admit(
    tx: Tx, incoming: Incoming, count: Count, now: float, jobs_due: JobsDue, rate: int | None, owner: str
) -> Admission:
    place, said, addressed = incoming.place, incoming.said, incoming.addressed
    await tx.lock(place.server)
    obstacles = await log.obstacles(tx, place, [said.id, REFUSED + said.id])
    obstacle = obstacles.get(REFUSED + said.id) or obstacles.get(said.id)
    position = await _claim(tx, place, said) if obstacle == log.KNOWN and addressed else None
    if obstacle and position is None:
        return Admission.REPEAT
    if not obstacle and await edits_and_wipes.outdated(tx, place, [said]):
        return Admission.OUTDATED
    if addressed and rate and (refusal := await members.throttle(tx, place.server, said.author.id, rate, now)):
        await log.tombstone(tx, place.session, [REFUSED + said.id])
        return refusal
    place = await sessions.ensure(tx, place, now)
    if addressed and place.parent:
        await tx.run("INSERT INTO partners VALUES ($1, $2) ON CONFLICT DO NOTHING", place.session, said.author.id)
    if incoming.quoted and not incoming.quoted.author.is_self:
        await log.backfill(tx, place, [(incoming.quoted, "user")], "fetched", count)
    if not obstacle:
        # A wipe that lies ahead was timed by a clock that has since been set back.
        wiped = said.time <= await edits_and_wipes.wiped_at(tx, place) <= now
        if wiped or await members.withheld(tx, place.server, [said]):
            if addressed:  # The tombstone keeps it from being answered twice.
                await log.tombstone(tx, place.session, [said.id])
            elif place.parent:  # Only the platform now knows that this member wrote in the thread.
                await sessions.mark_unread(tx, place.session, said.time)
            return Admission.UNSTORED
        (stored,) = await log.append(tx, place, [(said, "user")], "addressed" if addressed else "overheard", count)
        position = stored.position
    await jobs.wake(tx, [place.session], jobs_due)
    if addressed:
        await tx.run(
            "INSERT INTO turns VALUES ($1, $2, $3, $4, $5, 0, $6) "
            # An automatic answer may have been on its way.
            "ON CONFLICT (session, external_id) DO UPDATE SET unasked = 0, mentioned = $6",
            place.session, said.id, position, now, owner, int(bool(said.addressed)),
        )  # fmt: skip
    return Admission.STORED


async def _claim(tx: Tx, place: Place, said: Said) -> float | None:
    """Makes a stored message a question, and returns its position. Returns None if it already was one.

    A turn may have read it back from the platform before its own event came, or an edit may have added a mention.
    """
    position: float | None = await tx.value(
        "UPDATE log SET origin = 'addressed' WHERE session = $1 AND external_id = $2 AND origin IN [$3] "
        "RETURNING position",
        place.session, said.id, ["fetched", "overheard"] if said.edited else ["fetched"],
    )  # fmt: skip
    return position


class Turns(Tables):
    speaker = reads_briefly(as_method(speakers.label))
    session_state = reads_briefly(as_method(_session_state))
    next = reads_briefly(as_method(_next))

    async def unchanged(self, state: SessionState, ids: Sequence[int], summarised: bool) -> bool:
        return await self.database.read(lambda tx: unchanged(tx, state, ids, summarised), brief=len(ids) <= _FEW)

    @reads_briefly
    async def intake_state(self, tx: Tx, place: Place, author_id: str) -> IntakeState:
        place = await sessions.locate(tx, place)
        sql = (
            "SELECT unread, muted, (SELECT 1 FROM partners WHERE session = $1 AND author_id = $2), "
            "person_wrote > called_back, EXISTS (SELECT 1 FROM partners WHERE session = $1) "
            "FROM sessions WHERE session = $1"
        )
        thread = await tx.rows(sql, place.session, author_id) if place.parent else ()
        unread, muted, answered, left, any_answered = thread[0] if thread else (0, 0, None, 0, 0)
        settings = await settings_at(tx, place)
        learned = await tx.value("SELECT learned FROM sessions WHERE session = $1", place.channel) is not None
        notice = (learned or "listen" in dict(settings.here)) and not await sessions.has_listen_notice(tx, place)
        absent = place.channel in await lost_access.of_server(tx, place.server)
        partner = bool(answered and not muted)
        return IntakeState(
            place,
            settings,
            partner,
            notice,
            bool(thread),
            bool(unread),
            absent,
            learned,
            bool(left),
            bool(any_answered and not answered),
        )

    @writes
    async def admit(
        self, tx: Tx, incoming: Incoming, count: Count, now: float, jobs_due: JobsDue, rate: int | None, owner: str
    ) -> tuple[Admission, Turn | None]:
        """Stores a message, and opens its turn if it is addressed.

        Where no other process can take it, the session's next turn comes along, which spares the scheduler a read.
        """
        admission = await _admit(tx, incoming, count, now, jobs_due, rate, owner)
        ready = admission == Admission.STORED and incoming.addressed and tx.dialect == "sqlite"
        return admission, await _next(tx, incoming.place.session) if ready else None

    @reads
    async def open_sessions(self, tx: Tx, before: float) -> list[str]:
        return await tx.column("SELECT DISTINCT session FROM turns WHERE created <= $1", before)

    @writes_to_server
    async def withdraw(self, tx: Tx, place: Place, request_id: str) -> bool:
        """Makes a question an overheard message again, if it mentioned the bot and has no reply yet."""
        found = await tx.rows(
            "UPDATE log SET origin = 'overheard' WHERE external_id = $2 AND session IN (SELECT session FROM turns t "
            "WHERE session IN [$1] AND external_id = $2 AND mentioned = 1 AND NOT EXISTS "
            "(SELECT 1 FROM log r WHERE r.session = t.session AND r.external_id = $3 AND r.hidden = 0)) "
            "RETURNING session, author_id",
            place.homes(request_id), request_id, UNSENT + request_id,
        )  # fmt: skip
        await tx.run_many(  # Otherwise the member's next message in that thread would be a follow-up.
            "DELETE FROM partners WHERE session = $1 AND author_id = $2 AND NOT EXISTS "
            "(SELECT 1 FROM log WHERE session = $1 AND author_id = $2 AND origin = 'addressed')",
            found,
        )
        return bool(found)

    @writes
    async def take_over(self, tx: Tx, session: str, request_id: str, owner: str) -> None:
        await tx.run("UPDATE turns SET owner = $3 WHERE session = $1 AND external_id = $2", session, request_id, owner)

    @writes
    async def keep_reply(
        self, tx: Tx, turn: Turn, reply: Said, count: Count, ids: Sequence[int], sources: Sequence[Source],
        prompt: str, usage: CallUsage, jobs_due: JobsDue,
    ) -> Message | None:  # fmt: skip
        """Charges for the reply, and stores it unless one of `ids` was erased or another process took the turn."""
        place = turn.state.place
        await tx.lock(place.server)
        await ledger.charge(tx, usage)
        if not await unchanged(tx, turn.state, ids, any(source.kind == "summary" for source in sources)):
            return None
        sql = "SELECT 1 FROM turns WHERE session = $1 AND external_id = $2 AND owner = $3"
        own = open_unasked(tx, turn) if turn.unasked else tx.value(sql, place.session, turn.request_id, turn.owner)
        if not await own:
            return None
        kept = await append_reply(tx, turn, reply, count)
        await reply_sources.keep(tx, kept, sources, prompt)
        await jobs.wake(tx, [place.session], jobs_due)
        return kept

    @writes_to_server
    async def close(self, tx: Tx, place: Place, request_id: str, post_ids: Sequence[str]) -> Turn | None:
        """Ends a turn, names its reply after its posts, and returns the session's next turn."""
        session = place.session
        await tx.run("DELETE FROM turns WHERE session = $1 AND external_id = $2", session, request_id)
        if post_ids:
            reply = await tx.value(
                "UPDATE log SET external_id = $3 WHERE session = $1 AND external_id = $2 "
                "AND NOT EXISTS (SELECT 1 FROM log WHERE session = $1 AND external_id = $3) RETURNING id",
                session, UNSENT + request_id, post_ids[0],
            )  # fmt: skip
            if reply is None:
                await log.tombstone(tx, session, post_ids)
            else:
                if post_ids[1:]:
                    sql = "INSERT INTO parts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
                    await tx.run_many(sql, [(session, post_id, reply) for post_id in post_ids[1:]])
                await hiding.withdraw(tx, place, reply, post_ids)
        return await _next(tx, session)
