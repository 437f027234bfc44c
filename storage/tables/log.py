"""Adds to the log. Whatever was erased, or belongs to a member who opted out, is refused here."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.domain.messages import Count, Entry, Message, Origin, Role, Said
from bot.domain.places import Place
from bot.domain.records import JobsDue
from bot.domain.transcript import line
from bot.domain.turns import REFUSED
from storage.engine.database import Tables, Tx, reads, writes, writes_to_server
from storage.search import keywords
from storage.tables import edits_and_wipes, jobs, members, passages, sessions, speakers, text_slots

STORED, KNOWN, ERASED, WITHHELD = "stored", "already stored", "erased earlier", "by a member who opted out or left"
OUTDATED = "edited since"
_STEP = 2**-18  # A double tells Unix times apart down to a sixteenth of this many seconds.
_ROOM = 0.0005  # seconds on either side of a time


def _rank(message_id: str) -> float:
    """An id that is no number tells nothing, so its message goes last."""
    return int(message_id) if message_id.isdecimal() and len(message_id) <= 20 else float("inf")


async def _positions(tx: Tx, session: str, messages: Sequence[Said]) -> list[float]:
    """Orders messages of the same time by id. A reply takes its question's position, so none may be shared."""
    taken: dict[float, list[tuple[float, float]]] = defaultdict(list)
    for time in {said.time for said in messages}:
        found = await tx.rows(
            "SELECT external_id, position FROM log WHERE session = $1 AND position BETWEEN $2 AND $3 AND time = $4 "
            "AND origin <> 'own' AND external_id IS NOT NULL",
            session, time - _ROOM, time + _ROOM, time,
        )  # fmt: skip
        taken[time] = [(_rank(message_id), position) for message_id, position in found]
    positions = []
    for said in messages:
        rank = _rank(said.id)
        before = max((position for other, position in taken[said.time] if other <= rank), default=None)
        after = min((position for other, position in taken[said.time] if other > rank), default=None)
        if before is None:
            position = said.time if after is None else after - _STEP
        else:
            position = before + _STEP if after is None else (before + after) / 2
        taken[said.time].append((rank, position))
        positions.append(position)
    return positions


async def append(
    tx: Tx,
    place: Place,
    items: Sequence[tuple[Said, Role]],
    origin: Origin,
    count: Count,
    *,
    position: float | list[float] | None = None,
    chunk: int | None = None,
) -> list[Message]:
    """The caller must first take the server's lock and `ensure` the session."""
    if not items:
        return []
    server, authors = place.server, dict.fromkeys(said.author for said, _ in items)
    known = {author: await speakers.enrol(tx, server, author) for author in authors}
    stored = [await passages.as_stored(tx, place, said) for said, _ in items]
    bodies = [said.full_text() for said in stored]
    if isinstance(position, list):
        spots = position
    elif position is not None or origin == "imported":  # A file has its own order, and may give all its lines one time.
        spots = [said.time if position is None else position for said, _ in items]
    else:
        spots = await _positions(tx, place.session, [said for said, _ in items])
    drafts, rows = [], []
    for (said, role), text, slot, at in zip(items, bodies, await text_slots.put_many(tx, bodies), spots, strict=True):
        speaker = known[said.author]
        tokens = count(line(speaker.label, text) + "\n")
        head = (place.session, said.id, role, origin, said.author.id)
        tail = (tokens, said.time, at, said.reply_to, chunk)
        drafts.append((*head, speaker.label, text, *tail))
        rows.append((*head, *tail, server, place.pool, speaker.author_slot, speaker.speaker_slot, slot, said.edited))
    ids = await tx.insert_many(
        "INSERT INTO log (session, external_id, role, origin, author_id, tokens, time, position, reply_to, chunk, "
        "server, pool, author_slot, speaker_slot, text_slot, edited) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
        rows,
    )
    added = [Message(number, *draft) for number, draft in zip(ids, drafts, strict=True)]
    await passages.record(tx, server, list(zip(ids, stored, strict=True)))
    await keywords.index(tx, server, [(message.id, message.text) for message in added if message.role != "note"])
    return added


async def obstacles(tx: Tx, place: Place, ids: Sequence[str]) -> dict[str, str]:
    """Returns the ids that cannot be stored here, each as KNOWN or ERASED."""
    here = await tx.rows(
        "SELECT external_id, hidden FROM log WHERE session = $1 AND external_id IN [$2] "
        "UNION ALL SELECT external_id, 0 FROM parts WHERE session = $1 AND external_id IN [$2] "
        "UNION ALL SELECT external_id, 1 FROM tombstones WHERE session = $1 AND external_id IN [$2]",
        place.session,
        list(ids),
    )
    found = {message_id: ERASED if erased else KNOWN for message_id, erased in here}
    # A thread's root that was erased from the channel stays out of the thread, and the other way round.
    sql = (
        "SELECT 1 FROM tombstones WHERE session = $1 AND external_id = $2 "
        "UNION ALL SELECT 1 FROM log WHERE session = $1 AND external_id = $2 AND hidden = 1"
    )
    for message_id in ids:
        _, *others = place.homes(message_id)
        may_be_root = others and (place.parent is None or others == [place.parent]) and ":" not in message_id
        if may_be_root and message_id not in found and await tx.value(sql, others[0], message_id):
            found[message_id] = ERASED
    return found


async def tombstone(tx: Tx, session: str, ids: Sequence[str]) -> None:
    await tx.run_many("INSERT INTO tombstones VALUES ($1, $2) ON CONFLICT DO NOTHING", [(session, id) for id in ids])


async def backfill(
    tx: Tx, place: Place, items: Sequence[tuple[Said, Role]], origin: Origin, count: Count, chunk: int | None = None
) -> Counter[str]:
    messages = [said for said, _ in items]
    blocked = await obstacles(tx, place, [said.id for said in messages])
    blocked = dict.fromkeys(await edits_and_wipes.outdated(tx, place, messages), OUTDATED) | blocked
    silenced = {said.id for said in await members.withheld(tx, place.server, messages)}
    fresh, outcomes, withheld = [], Counter[str](), []
    for said, role in items:
        outcome = blocked.get(said.id, STORED)
        if outcome == STORED and said.id in silenced:
            outcome = blocked[said.id] = WITHHELD
            withheld.append(said.id)
        elif outcome == STORED and role == "assistant" and said.reply_to:  # A reply may repeat its question.
            cause = blocked.get(said.reply_to) or (await obstacles(tx, place, [said.reply_to])).get(said.reply_to)
            outcome = cause if cause in (ERASED, WITHHELD, OUTDATED) else STORED
        if outcome == STORED:
            fresh.append((said, role))
            blocked[said.id] = KNOWN
        outcomes[outcome] += 1
    await tombstone(tx, place.session, withheld)
    await append(tx, place, fresh, origin, count, chunk=chunk)
    return outcomes


class Log(Tables):
    @writes
    async def seed(self, tx: Tx, entries: Sequence[Entry], count: Count, now: float) -> Counter[str]:
        by_place: dict[Place, list[tuple[Said, Role]]] = defaultdict(list)
        for entry in entries:
            role: Role = "note" if entry.note else "assistant" if entry.said.author.is_self else "user"
            by_place[entry.place].append((entry.said, role))
        for server in sorted({place.server for place in by_place}):
            await tx.lock(server)
        outcomes, grown = Counter[str](), dict[str, Place]()
        for place, items in by_place.items():
            place = await sessions.ensure(tx, place)
            outcomes.update(added := await backfill(tx, place, items, "imported", count))
            if added[STORED]:
                grown[place.session] = place
        # A session's first summary waits for its first turn: most imported sessions never get one.
        summarised = await tx.column("SELECT DISTINCT session FROM summaries WHERE session IN [$1]", list(grown))
        # The bot's strategy may differ from the importer's, so both kinds are woken.
        await jobs.wake_places(tx, grown.values(), (("vectors", now), ("facts", now)))
        await jobs.wake(tx, summarised, (("summary", now),))
        return outcomes

    @reads
    async def lacking(self, tx: Tx, place: Place, messages: Sequence[Said], *, since_wipe: bool) -> list[Said]:
        """Returns the messages that are neither stored nor erased, so that only their files are downloaded."""
        blocked = await obstacles(tx, place, [said.id for said in messages])
        since = await edits_and_wipes.wiped_at(tx, place) if since_wipe else float("-inf")
        return [said for said in messages if said.id not in blocked and said.time > since]

    @reads
    async def unstored(self, tx: Tx, place: Place, messages: Sequence[Said]) -> list[Said]:
        """Returns the messages that the log lacks and would take, in the form in which it would hold them."""
        barred = {*await obstacles(tx, place, [said.id for said in messages])}
        barred |= await edits_and_wipes.outdated(tx, place, messages)
        barred |= {said.id for said in await members.withheld(tx, place.server, messages)}
        since = await edits_and_wipes.wiped_at(tx, place)
        return [
            Said(said.id, said.author, text, said.time, said.edited, said.reply_to)
            for said in messages
            if said.id not in barred
            and said.time > since
            and (text := (await passages.as_stored(tx, place, said)).full_text())
        ]

    @writes_to_server
    async def fetched(
        self, tx: Tx, place: Place, said: Sequence[Said], count: Count, jobs_due: JobsDue, *, joined: bool = False,
        read_until: float = 0,
    ) -> None:  # fmt: skip
        place = await sessions.ensure(tx, place)
        await backfill(tx, place, [(one, "user") for one in said], "fetched", count)
        await jobs.wake(tx, [place.session], jobs_due)
        if joined:
            await tx.run(
                "UPDATE sessions SET joined = 1, unread = CASE WHEN unread > $2 THEN unread ELSE 0 END "
                "WHERE session = $1",
                place.session, read_until,
            )  # fmt: skip

    @writes_to_server
    async def mark_seen_live(self, tx: Tx, place: Place, ids: Sequence[str]) -> None:
        """An imported message that the platform has shown is checked for edits and deletes from then on."""
        await tx.run(
            "UPDATE log SET origin = 'fetched' WHERE session = $1 AND external_id IN [$2] AND origin = 'imported' "
            "AND role = 'user'",
            place.session, list(ids),
        )  # fmt: skip

    @writes_to_server
    async def first_sight(self, tx: Tx, place: Place, message_id: str, *, refused: bool = False) -> bool:
        """Marks a message that is answered or refused but never stored. Returns False if it was seen before."""
        mark = REFUSED + message_id if refused else message_id
        if await obstacles(tx, place, [message_id, mark]):
            return False
        await tombstone(tx, place.session, [mark])
        return True
