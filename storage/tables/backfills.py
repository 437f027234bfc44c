"""What is still to be read of each server's past, and the storing of what has been."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import fields, replace

from bot.domain.backfills import Backfill, Purpose
from bot.domain.messages import RECALL_ONLY, Count, Said
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.records import AuditEntry, JobsDue, Settings
from storage.engine.database import Row, Tables, Tx, as_method, reads, writes, writes_to_server
from storage.tables import edits_and_wipes, jobs, ledger, log, members, rows, servers, sessions
from storage.tables.settings import settings_at

_FIELDS = [field.name for field in fields(Backfill)][2:]
_COLUMNS = ", ".join(["server", "session", "channel", "pool", *_FIELDS])
_THIS = "server = $1 AND session = $2 AND purpose = $3 AND started = $4"
_IN_GAP = "SELECT 1 FROM backfills WHERE server = $1 AND purpose IN ('commands', 'search', 'gap', 'forget')"
# A newer backfill of the same place starts again from the top, and goes back as far as either would have.
_ADD = f"""
    INSERT INTO backfills ({_COLUMNS}) VALUES ({", ".join(f"${n}" for n in range(1, len(_FIELDS) + 5))})
    ON CONFLICT (server, session, purpose) DO UPDATE SET
        since = CASE WHEN backfills.since < excluded.since THEN backfills.since ELSE excluded.since END,
        {", ".join(f"{name} = excluded.{name}" for name in _FIELDS if name != "since")}
    WHERE backfills.started < excluded.started"""
_DUE = f"""SELECT {_COLUMNS} FROM backfills WHERE server = $1 AND problem = '' AND due <= $2 AND purpose = $3
    ORDER BY priority DESC LIMIT $4"""
_SLOW_SECONDS = 10
_QUIET_SECONDS = 60  # Each DM costs a request, so those that have long been quiet wait for the rest.


def _unread_commands(server: str, now: str) -> str:
    """Builds the test of whether messages must wait for unread commands. A failure or a search delays them briefly."""
    rows = f"SELECT 1 FROM backfills c WHERE c.server = {server} AND c.problem = '' AND c.purpose ="
    return (
        f"(EXISTS ({rows} 'commands' AND (c.failures = 0 OR c.started + {_SLOW_SECONDS} > {now})) "
        f"OR EXISTS ({rows} 'search' AND c.started + {_SLOW_SECONDS} > {now}))"
    )


def _row(one: Backfill) -> tuple[object, ...]:
    values = (int(value) if isinstance(value := getattr(one, name), bool) else value for name in _FIELDS)
    return one.server, one.place.session, one.place.channel, one.place.pool, *values


def _backfill(row: Row) -> Backfill:
    purpose, started, since, everything, archived, must_join = row[4:10]
    flags = bool(everything), bool(archived), bool(must_join)
    return Backfill(row[0], rows.place(row[1:4]), purpose, started, since, *flags, *row[10:])


def _key(one: Backfill) -> tuple[object, ...]:
    return one.server, one.place.session, one.purpose, one.started


async def _add(tx: Tx, backfills: Sequence[Backfill]) -> None:
    await tx.run_many(_ADD, [_row(one) for one in backfills])
    await jobs.wake(tx, list({one.server for one in backfills}), (("past", 0),))


async def _begin_gaps(tx: Tx, server_ids: Sequence[str], now: float, quiet: Container[str] = ()) -> list[str]:
    """Begins a gap for each known server, from when the bot last heard it. Returns those servers."""
    heard = await servers.heard(tx, server_ids)
    gaps = [
        Backfill(server, Place(""), "commands", now, since, archived=False, priority=now)
        for server, since in heard.items()
    ]
    await _add(tx, [replace(gap, due=now + _QUIET_SECONDS) if gap.server in quiet else gap for gap in gaps])
    await servers.mark_heard(tx, server_ids, now)
    return list(heard)


class Backfills(Tables):
    begin_gaps = writes(as_method(_begin_gaps))
    silence = writes(as_method(members.silence))

    @reads
    async def has_unread_commands(self, tx: Tx, server: str, now: float) -> bool:
        return bool(await tx.value(f"SELECT {_unread_commands('$1', '$2')}", server, now))

    @writes_to_server
    async def hurry_gap(self, tx: Tx, place: Place, now: float) -> bool:
        """Puts first the backfills that may change a session. Returns False if none of them will be read soon.

        A search of a whole server for commands may take minutes, so only that of a DM counts as near.
        """
        here = "server = $1 AND session IN ('', $2, $3) AND failures = 0 AND purpose IN ('commands', 'gap')"
        which = place.server, place.channel, place.session
        await tx.run(f"UPDATE backfills SET priority = $4, due = 0 WHERE {here}", *which, float("inf"))
        sql = (
            f"SELECT 1 FROM backfills WHERE (({here}) OR (server = $1 AND failures = 0 AND purpose = 'forget')) "
            f"AND ((purpose = 'commands' AND server = $3) OR NOT {_unread_commands('$1', '$4')}) LIMIT 1"
        )
        return bool(await tx.value(sql, *which, now))

    @reads
    async def has_gap(self, tx: Tx, server: str) -> bool:
        """A search for older threads may go on for long, so it does not count as a gap."""
        return bool(await tx.value(f"{_IN_GAP} AND purpose <> 'search' LIMIT 1", server))

    @writes_to_server
    async def put_off(self, tx: Tx, place: Place, message_id: str) -> bool:
        """Has a command read again once the gap's messages are stored. Returns False if they are stored already."""
        sql = (
            f"SELECT {_COLUMNS} FROM backfills WHERE server = $1 AND purpose IN ('commands', 'gap') AND failures = 0 "
            "ORDER BY since LIMIT 1"
        )
        if found := await tx.rows(sql, place.server):
            await _add(tx, [replace(_backfill(found[0]).of(place, 0), purpose="forget", archived=False)])
            await tx.run("DELETE FROM tombstones WHERE session = $1 AND external_id = $2", place.session, message_id)
        return bool(found)

    @writes_to_server
    async def record_choice(self, tx: Tx, server: str, name: str, target: str, time: float) -> None:
        if await tx.value(f"{_IN_GAP} LIMIT 1", server):
            sql = "INSERT INTO choices VALUES ($1, $2, $3, $4) ON CONFLICT (server, name, target) DO UPDATE"
            await tx.run(f"{sql} SET time = $4 WHERE choices.time < $4", server, name, target, time)

    @reads
    async def chosen_at(self, tx: Tx, server: str, name: str, *targets: str) -> float:
        """Returns the time of the latest such command during the gap, or 0."""
        sql = "SELECT max(time) FROM choices WHERE server = $1 AND name = $2 AND target IN [$3]"
        return await tx.value(sql, server, name, list(targets)) or 0

    @reads
    async def stored_between(
        self, tx: Tx, server: str, since: float, until: float
    ) -> dict[Place, list[tuple[str, str, str]]]:
        """Returns the id, author and origin of each member's message, by place."""
        found = await tx.rows(
            f"SELECT {rows.PLACE}, l.external_id, l.author_id, l.origin FROM sessions s JOIN log l "
            "ON l.session = s.session WHERE s.server = $1 AND l.position > $2 AND l.time > $2 AND l.time < $3 "
            "AND l.role = 'user' AND l.hidden = 0 AND l.pool NOT LIKE $4",
            server, since, until, f"%{KNOWLEDGE}%",
        )  # fmt: skip
        stored = defaultdict(list)
        for row in found:
            stored[rows.place(row)].append((row[3], row[4], row[5]))
        return stored

    @writes_to_server
    async def learn(self, tx: Tx, server: str, channels: Sequence[Backfill], entry: AuditEntry) -> None:
        await ledger.record(tx, server, entry)
        # Otherwise each channel that the bot joins could be told about `learn`.
        await servers.mark_greeted(tx, server, entry.time)
        to_read = [one for one in channels if one.purpose == "learn"]
        ids = [one.place.session for one in to_read]
        await tx.run("DELETE FROM backfills WHERE server = $1 AND channel IN [$2] AND problem <> ''", server, ids)
        for one in to_read:
            await sessions.ensure(tx, one.place)
            sql = "UPDATE sessions SET learned = $2 WHERE session = $1 AND (learned IS NULL OR learned > $2)"
            await tx.run(sql, one.place.session, one.since)
        await _add(tx, channels)

    @writes
    async def after_restore(self, tx: Tx, now: float) -> None:
        """A backup lacks later questions and their replies, so the time until now is read only for commands."""
        await tx.run("UPDATE backfills SET problem = 'a backup was restored' WHERE problem = '' AND purpose = 'learn'")
        await tx.run("DELETE FROM choices WHERE name = 'restore'")
        known = await tx.column("SELECT server FROM sessions UNION SELECT server FROM servers")
        begun = await _begin_gaps(tx, [server for server in known if not Place(server).kind.local], now)
        await tx.run_many("INSERT INTO choices VALUES ($1, 'restore', '', $2)", [(server, now) for server in begun])

    @reads
    async def servers(self, tx: Tx, now: float) -> dict[str, bool]:
        """Returns each server that has a backfill job, and whether the job can go on now."""
        left = "SELECT 1 FROM backfills b WHERE b.server = jobs.server AND problem = '' AND purpose <> 'notice'"
        free = f"(purpose IN ('commands', 'search') OR NOT {_unread_commands('jobs.server', '$1')})"
        ready = f"EXISTS ({left} AND due <= $1 AND {free}) OR NOT EXISTS ({left})"
        found = await tx.rows(f"SELECT server, {ready} FROM jobs WHERE kind = 'past'", now)
        return {server: bool(ready) for server, ready in found}

    @reads
    async def next(self, tx: Tx, server: str, now: float) -> Backfill | None:
        """A gap's passes go in order, before `learn`. A backfill that is not due is returned only if none is due."""
        held = await tx.value(f"SELECT {_unread_commands('$1', '$2')}", server, now)
        ranks: list[list[Purpose]] = [["commands"], ["search"]]
        if not held:
            ranks[1:] = [["gap"], ["forget"], ["search", "learn"]]
        for due in (now, float("inf")):
            for purposes in ranks:
                if found := [_backfill(row) for one in purposes for row in await tx.rows(_DUE, server, due, one, 1)]:
                    return max(found, key=lambda backfill: backfill.priority)
        return None

    @reads
    async def due(self, tx: Tx, server: str, purpose: Purpose, now: float, limit: int) -> list[Backfill]:
        return list(map(_backfill, await tx.rows(_DUE, server, now, purpose, limit)))

    @writes_to_server
    async def store(
        self, tx: Tx, backfill: Backfill, settings: Settings, messages: Sequence[tuple[Place, Said]], count: Count,
        jobs_due: JobsDue, *, recall_only: bool,
    ) -> bool:  # fmt: skip
        """Returns False if the backfill was stopped or replaced, or if `settings` have changed."""
        if not await tx.value(f"SELECT 1 FROM backfills WHERE {_THIS}", *_key(backfill)):
            return False
        if set((await settings_at(tx, backfill.place)).here) != set(settings.here):
            return False
        for place in dict.fromkeys(place for place, _ in messages):
            # `learn` after a wipe reads what the bot never held. Tombstones keep out what it did hold.
            wiped = await edits_and_wipes.wiped_at(tx, place)
            since = wiped if backfill.purpose == "gap" or wiped > backfill.started else float("-inf")
            if wanted := [said for home, said in messages if home == place and said.time > since]:
                place = await sessions.ensure(tx, place, max(said.time for said in wanted))
                chunk = RECALL_ONLY if recall_only else None
                await log.backfill(tx, place, [(said, "user") for said in wanted], "fetched", count, chunk)
                await jobs.wake(tx, [place.session], jobs_due)
        return True

    async def advance(self, old: Backfill, new: Backfill | None, found: Sequence[Backfill] = ()) -> None:
        """Replaces `old` with `new` and the places `found` on the way, unless `old` was stopped or replaced."""
        await self.advance_all(old.server, {old: [*([new] if new else []), *found]})

    @writes_to_server
    async def advance_all(self, tx: Tx, server: str, steps: Mapping[Backfill, Sequence[Backfill]]) -> None:
        done = [old for old in steps if await tx.run(f"DELETE FROM backfills WHERE {_THIS}", *_key(old))]
        await _add(tx, [new for old in done for new in steps[old]])
        if any(old.purpose != "learn" for old in steps):
            await tx.run(f"DELETE FROM choices WHERE server = $1 AND NOT EXISTS ({_IN_GAP})", server)

    @reads
    async def progress(self, tx: Tx, server: str) -> list[tuple[str, str, int]]:
        """Counts the places that `learn` has left, by channel and problem. Those with no problem are still unread."""
        sql = (
            "SELECT channel, problem, count(*) FROM backfills WHERE server = $1 AND purpose = 'learn' "
            "GROUP BY channel, problem ORDER BY channel, problem"
        )
        return await tx.rows(sql, server)

    @reads
    async def notices(self, tx: Tx, server: str) -> list[Backfill]:
        sql = f"SELECT {_COLUMNS} FROM backfills WHERE server = $1 AND purpose = 'notice'"
        return [_backfill(row) for row in await tx.rows(sql, server)]

    @reads
    async def learned(self, tx: Tx, server: str) -> dict[str, float]:
        """Returns how far back `learn` was asked to read each channel."""
        sql = "SELECT session, learned FROM sessions WHERE server = $1 AND learned IS NOT NULL"
        return dict(await tx.rows(sql, server))
