"""Sessions: where each sits, and what the bot knows of it besides its messages."""

import json
from collections.abc import Sequence

from bot.domain.places import DOCUMENTS, KNOWLEDGE, Place, knowledge_pool
from storage.engine.database import Tables, Tx, as_method, reads, reads_briefly, writes, writes_to_server
from storage.tables import rows, sweeps
from storage.tables.rows import ON_A_PLATFORM, PLACE

_ACTIVITY_STEP = 60  # Activity is recorded only this often, which saves a write on most turns.
_KEPT_ERASURES = 64
_NOTICE_HERE, _NOTICE_IN_A_THREAD = 1, 2  # `told` says where the bot has announced that it stores everything.
_CLOCK_ERROR = 8 * 86_400  # A mark further ahead comes from a wrong clock, and must not stop later digests.


async def locate(tx: Tx, place: Place) -> Place:
    """Completes a place from its row. A parent that was once known stays, and so does being private."""
    found = await rows.places(tx, "session = $1", place.session)
    return _merged(found[0], place) if found else place


def _merged(known: Place, given: Place) -> Place:
    return Place(known.session, known.parent or given.parent, known.private or given.private)


async def ensure(tx: Tx, place: Place, active: float = 0.0) -> Place:
    found = await tx.rows(f"SELECT {PLACE}, active FROM sessions s WHERE session = $1", place.session)
    if not found:
        sql = "INSERT INTO sessions (session, server, channel, pool, active) VALUES ($1, $2, $3, $4, $5)"
        await tx.run(sql, place.session, place.server, place.channel, place.pool, active)
        return place
    known = rows.place(found[0])
    place = _merged(known, place)
    if place != known:
        sql = "UPDATE sessions SET channel = $2, pool = $3 WHERE session = $1"
        await tx.run(sql, place.session, place.channel, place.pool)
        await tx.run("UPDATE log SET pool = $2 WHERE session = $1", place.session, place.pool)
        for pool in {known.pool, place.pool}:
            await record_erasure(tx, pool, None)
    if active > found[0][3] + _ACTIVITY_STEP:
        await tx.run("UPDATE sessions SET active = $2 WHERE session = $1", place.session, active)
    return place


async def has_listen_notice(tx: Tx, place: Place) -> bool:
    """One notice serves all of a channel's public threads, or a forum would get one in each post."""
    sql = "SELECT session, told FROM sessions WHERE session IN ($1, $2)"
    told = dict(await tx.rows(sql, place.session, place.channel))
    in_public_thread = place.pool != place.session
    return _NOTICE_HERE in told.values() or (in_public_thread and told.get(place.channel) == _NOTICE_IN_A_THREAD)


async def mark_unread(tx: Tx, session: str, time: float) -> None:
    await tx.run("UPDATE sessions SET unread = $2 WHERE session = $1 AND unread < $2", session, time)


async def record_erasure(tx: Tx, pool: str, ids: Sequence[int] | None) -> None:
    """Tells caches which messages left a pool. With `ids` None, they read the whole pool again."""
    number = 1 + (await tx.value("SELECT max(number) FROM erasures WHERE pool = $1", pool) or 0)
    await tx.run("INSERT INTO erasures VALUES ($1, $2, $3)", pool, number, json.dumps(ids))
    await tx.run("DELETE FROM erasures WHERE pool = $1 AND number <= $2", pool, number - _KEPT_ERASURES)


class Sessions(Tables):
    locate = reads(as_method(locate))
    mark_unread = writes(as_method(mark_unread))

    @reads
    async def within(self, tx: Tx, server: str, channel: str = "") -> list[Place]:
        """Leaves out knowledge, as `channels` does."""
        return await rows.places(tx, f"server = $1 AND ($2 = '' OR channel = $2) AND {ON_A_PLATFORM}", server, channel)

    @reads
    async def all(self, tx: Tx) -> list[Place]:
        """Leaves out knowledge, and the sessions of servers that the bot was removed from."""
        return await rows.places(
            tx, f"server NOT IN (SELECT server FROM removals) AND {ON_A_PLATFORM} ORDER BY session"
        )

    @reads_briefly
    async def channels(self, tx: Tx, server: str) -> list[str]:
        """Skips from channel to channel in an index, past their threads. A knowledge place's channel is its pool."""
        first = "SELECT min(channel) FROM sessions WHERE server = $1"
        found = await tx.column(
            f"WITH RECURSIVE c (name) AS ({first} UNION ALL SELECT ({first} AND channel > name) FROM c "
            "WHERE name IS NOT NULL) SELECT name FROM c",
            server,
        )
        return [channel for channel in found if channel and KNOWLEDGE not in channel]

    @reads
    async def drawn_on(self, tx: Tx, reply: int, except_kinds: Sequence[str]) -> tuple[dict[int, str], bool]:
        """Returns the session of each stored source of a reply, and whether the reply was shown a summary."""
        found = await tx.rows("SELECT kind, ids, last_id FROM sources WHERE reply = $1", reply)
        wanted = [row for row in found if row[0] not in ("summary", *except_kinds)]
        ids = [number for _, listed, last in wanted for number in (json.loads(listed) if listed else [last])]
        held = await tx.rows("SELECT id, session FROM log WHERE id IN [$1] AND hidden = 0", ids)
        return dict(held), any(row[0] == "summary" for row in found)

    @reads
    async def active_since(self, tx: Tx, platform: str, since: float) -> list[Place]:
        where = f"session LIKE $1 AND active > $2 AND {ON_A_PLATFORM} ORDER BY active DESC"
        return await rows.places(tx, where, f"{platform}:%", since)

    @reads
    async def active_in(self, tx: Tx, server: str, since: float) -> dict[Place, float]:
        sql = f"SELECT {PLACE}, active FROM sessions s WHERE server = $1 AND active > $2 AND {ON_A_PLATFORM}"
        return {rows.place(row): row[3] for row in await tx.rows(sql, server, since)}

    @writes_to_server
    async def mute(self, tx: Tx, place: Place, muted: bool) -> None:
        await ensure(tx, place)
        await tx.run(
            "UPDATE sessions SET muted = $2, called_back = person_wrote WHERE session = $1", place.session, int(muted)
        )

    @writes
    async def leave_to_people(self, tx: Tx, session: str, time: float) -> None:
        await tx.run("UPDATE sessions SET person_wrote = $2 WHERE session = $1 AND person_wrote < $2", session, time)

    @writes
    async def call_back(self, tx: Tx, session: str, time: float) -> None:
        await tx.run("UPDATE sessions SET called_back = $2 WHERE session = $1 AND called_back < $2", session, time)

    @writes_to_server
    async def mark_listen_notice(self, tx: Tx, place: Place) -> bool:
        if await has_listen_notice(tx, place := await locate(tx, place)):
            return False
        home = await ensure(tx, place if place.pool == place.session else Place(place.channel))
        where = _NOTICE_HERE if home == place else _NOTICE_IN_A_THREAD
        await tx.run("UPDATE sessions SET told = $2 WHERE session = $1", home.session, where)
        return True

    @writes
    async def mark_threads_unread(self, tx: Tx, platform: str, now: float) -> None:
        """After a gap, anybody may have written in any thread."""
        sql = "UPDATE sessions SET unread = $2 WHERE session LIKE $1 AND joined = 1 AND unread = 0"
        await tx.run(sql, f"{platform}:%", now)

    @writes_to_server
    async def require_listen_notice(self, tx: Tx, server: str, channel: str) -> None:
        await tx.run("UPDATE sessions SET told = 0 WHERE server = $1 AND $2 IN ('', channel)", server, channel)

    @writes
    async def move_channel(self, tx: Tx, old: str, new: str) -> None:
        """Renames a channel, and its threads and knowledge, whose ids begin with its own."""
        server = Place(old).server
        await tx.lock(server)
        sql = "SELECT session, channel FROM sessions WHERE server = $1 AND (channel = $2 OR channel LIKE $3)"
        found = await tx.rows(sql, server, old, f"%{KNOWLEDGE}%")
        moving = [(session, channel) for session, channel in found if old in (channel, Place(channel).owner)]
        for session, channel in moving:
            await _rename(tx, session, new + session.removeprefix(old), new + channel.removeprefix(old))
        await tx.run(
            "UPDATE settings SET channel = $3 WHERE server = $1 AND channel = $2 "
            "AND name NOT IN (SELECT name FROM settings WHERE server = $1 AND channel = $3)",
            server, old, new,
        )  # fmt: skip
        for table, column in (("wipes", "channel"), ("absences", "pool")):
            await tx.run(
                f"UPDATE {table} SET {column} = $3 WHERE server = $1 AND {column} = $2 "
                f"AND NOT EXISTS (SELECT 1 FROM {table} WHERE server = $1 AND {column} = $3)",
                server, old, new,
            )  # fmt: skip
        await tx.run("DELETE FROM backfills WHERE server = $1 AND channel = $2", server, new)
        await tx.run(
            "UPDATE backfills SET session = $3 || substr(session, length($2) + 1), channel = $3, pool = $3 "
            "WHERE server = $1 AND channel = $2",
            server, old, new,
        )  # fmt: skip
        pools = [knowledge_pool(channel, DOCUMENTS) for channel in (old, new)]
        if await tx.run("UPDATE document_sources SET pool = $3 WHERE server = $1 AND pool = $2", server, *pools):
            await tx.run(  # A page that has left has no session to rename, but a restore needs its tombstones.
                "INSERT INTO tombstones SELECT $2 || substr(session, length($1) + 1), external_id FROM tombstones "
                "WHERE substr(session, 1, length($1)) = $1 ON CONFLICT DO NOTHING",
                *pools,
            )
        await sweeps.begin(tx, 0, "server = $1 AND channel = $2", server, new)
        for pool in {old, *(channel for _, channel in moving)}:
            await record_erasure(tx, pool, None)
            await record_erasure(tx, new + pool.removeprefix(old), None)


async def _rename(tx: Tx, old: str, new: str, channel: str) -> None:
    """Messages may have reached the new id first, and the rows that it already has are kept."""
    merging = await tx.value("SELECT 1 FROM sessions WHERE session = $1", new)
    for table, key in (("parts", "external_id"), ("tombstones", "external_id"), ("turns", "external_id"),
                       ("edits", "external_id"), ("partners", "author_id"), ("jobs", "kind"), ("outbox", "subject"),
                       ("sources", "reply")):  # fmt: skip
        others = f"SELECT {key} FROM {table} WHERE session = $2"
        await tx.run(f"UPDATE {table} SET session = $2 WHERE session = $1 AND {key} NOT IN ({others})", old, new)
        if table != "sources":
            await tx.run(f"DELETE FROM {table} WHERE session = $1", old)
    marked = "SELECT external_id FROM reactions WHERE session = $2"
    await tx.run(f"DELETE FROM reactions WHERE session = $1 AND external_id IN ({marked})", old, new)
    await tx.run("UPDATE reactions SET session = $2 WHERE session = $1", old, new)
    await tx.run(
        "UPDATE outbox SET target = $2, parent = CASE parent WHEN '' THEN '' ELSE $3 END "
        "WHERE server = $4 AND target = $1",
        old, new, channel, Place(old).server,
    )  # fmt: skip
    taken = "SELECT external_id FROM log WHERE session = $2 AND external_id IS NOT NULL"
    await tx.run(
        f"UPDATE log SET hidden = 1, external_id = NULL WHERE session = $1 AND external_id IN ({taken})", old, new
    )
    await tx.run("UPDATE log SET session = $2, pool = $3 WHERE session = $1", old, new, channel)
    sql = "UPDATE erased_messages SET session = $2 WHERE server = $3 AND session = $1"
    await tx.run(sql, old, new, Place(old).server)
    await tx.run("DELETE FROM sweeps WHERE session = $1", old)
    await tx.run("UPDATE summaries SET session = $2 WHERE session = $1", old, new)
    await tx.run("UPDATE official_answers SET session = $2, pool = $3 WHERE session = $1", old, new, channel)
    await tx.run("UPDATE drafts SET session = $2 WHERE session = $1", old, new)
    await tx.run("UPDATE official_answers SET asked_in = $2 WHERE asked_in = $1", old, new)
    if merging:
        await tx.run("DELETE FROM sessions WHERE session = $1", old)
    else:
        await tx.run("UPDATE prompts SET session = $2 WHERE session = $1", old, new)
        await tx.run("UPDATE sessions SET session = $2, channel = $3, pool = $3 WHERE session = $1", old, new, channel)


async def has_digest(tx: Tx, channel: str, due: float) -> bool:
    through = await tx.value("SELECT digested FROM sessions WHERE session = $1", channel) or 0
    return due <= through <= due + _CLOCK_ERROR


async def mark_digest(tx: Tx, channel: Place, through: float) -> bool:
    if await has_digest(tx, channel.session, through):
        return False
    await ensure(tx, channel)
    await tx.run("UPDATE sessions SET digested = $2 WHERE session = $1", channel.session, through)
    return True


class Digests(Tables):
    """Says which channels want a digest, and up to when each has had one."""

    is_done = reads(as_method(has_digest))
    mark_done = writes_to_server(as_method(mark_digest))

    @reads
    async def channels(self, tx: Tx) -> list[Place]:
        sql = "SELECT channel FROM settings WHERE name = 'digest' AND channel <> ''"
        return list(map(Place, await tx.column(f"{sql} AND server NOT IN (SELECT server FROM removals)")))
