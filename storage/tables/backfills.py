"""What is still to be read of each server's past, and the storing of what has been."""

from collections.abc import Sequence
from dataclasses import fields

from bot.domain.backfills import Backfill
from bot.domain.messages import RECALL_ONLY, Count, Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry, JobsDue, Settings
from storage.engine.database import Row, Tables, Tx, reads, writes
from storage.tables import jobs, late_events, ledger, log, policies, rows, servers, sessions

_FIELDS = [field.name for field in fields(Backfill)][2:]
_COLUMNS = ", ".join(["server", "session", "channel", "pool", *_FIELDS])
_THIS = "server = $1 AND session = $2 AND purpose = $3 AND started = $4"
# A newer request for the same place starts again from the top, and goes back as far as either would have.
_ADD = f"""
    INSERT INTO backfills ({_COLUMNS}) VALUES ({", ".join(f"${n}" for n in range(1, len(_FIELDS) + 5))})
    ON CONFLICT (server, session, purpose) DO UPDATE SET
        since = CASE WHEN backfills.since < excluded.since AND backfills.everything >= excluded.everything
            THEN backfills.since ELSE excluded.since END,
        {", ".join(f"{name} = excluded.{name}" for name in _FIELDS if name != "since")}
    WHERE backfills.started < excluded.started"""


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


class Backfills(Tables):
    @writes
    async def begin_gaps(self, tx: Tx, server_ids: Sequence[str], now: float) -> list[str]:
        """For each server that the bot has been in before, from when it last heard it. Returns those."""
        heard = await servers.heard(tx, server_ids)
        await _add(
            tx, [Backfill(server, Place(""), "gap", now, since, priority=now) for server, since in heard.items()]
        )
        await servers.mark_heard(tx, server_ids, now)
        return list(heard)

    @writes
    async def hurry_gap(self, tx: Tx, place: Place) -> bool:
        """Puts what may hold a session's missed messages first. False if nothing does."""
        await tx.lock(place.server)
        found = await tx.run(
            "UPDATE backfills SET priority = $4 WHERE server = $1 AND session IN ('', $2, $3) AND purpose = 'gap' "
            "AND failures = 0",
            place.server, place.channel, place.session, float("inf"),
        )  # fmt: skip
        return bool(found)

    @reads
    async def has_gap(self, tx: Tx, server: str) -> bool:
        sql = "SELECT 1 FROM backfills WHERE server = $1 AND purpose = 'gap' AND problem = '' LIMIT 1"
        return bool(await tx.value(sql, server))

    @writes
    async def learn(self, tx: Tx, server: str, channels: Sequence[Backfill], entry: AuditEntry) -> None:
        await tx.lock(server)
        await ledger.record(tx, server, entry)
        await servers.mark_greeted(tx, server, entry.time)  # or each channel that it joins could be told of `learn`
        ids = [one.place.session for one in channels]
        await tx.run("DELETE FROM backfills WHERE server = $1 AND channel IN [$2] AND problem <> ''", server, ids)
        for one in channels:
            await sessions.ensure(tx, one.place)
            sql = "UPDATE sessions SET learned = $2 WHERE session = $1 AND (learned IS NULL OR learned > $2)"
            await tx.run(sql, one.place.session, one.since)
        await _add(tx, channels)

    @writes
    async def drop_all(self, tx: Tx, now: float) -> None:
        """For a restored backup, whose settings may have been turned back since: nothing is read in under them."""
        await tx.run("DELETE FROM backfills WHERE purpose = 'gap'")
        await tx.run("UPDATE backfills SET problem = 'a backup was restored' WHERE problem = ''")
        known = await tx.column("SELECT server FROM sessions UNION SELECT server FROM servers")
        await servers.heard(tx, known)
        await servers.mark_heard(tx, known, now)

    @reads
    async def servers(self, tx: Tx, now: float) -> dict[str, bool]:
        """Those with a job, and whether it can go on now."""
        left = "SELECT 1 FROM backfills b WHERE b.server = jobs.server AND problem = ''"
        sql = f"SELECT server, EXISTS ({left} AND due <= $1) OR NOT EXISTS ({left}) FROM jobs WHERE kind = 'past'"
        return {server: bool(ready) for server, ready in await tx.rows(sql, now)}

    @reads
    async def next(self, tx: Tx, server: str, now: float) -> Backfill | None:
        """Gaps go before `learn`. One that is not due is given only if none is."""
        sql = f"SELECT {_COLUMNS} FROM backfills WHERE server = $1 AND problem = '' AND due <= $2"
        sql += " ORDER BY purpose, priority DESC LIMIT 1"
        found = await tx.rows(sql, server, now) or await tx.rows(sql, server, float("inf"))
        return _backfill(found[0]) if found else None

    @writes
    async def store(
        self, tx: Tx, backfill: Backfill, settings: Settings, messages: Sequence[tuple[Place, Said]], count: Count,
        jobs_due: JobsDue, *, recall_only: bool,
    ) -> bool:  # fmt: skip
        """False if the backfill was stopped or replaced, or `settings` have changed."""
        await tx.lock(backfill.server)
        if not await tx.value(f"SELECT 1 FROM backfills WHERE {_THIS}", *_key(backfill)):
            return False
        if set((await policies.settings(tx, backfill.place)).here) != set(settings.here):
            return False
        for place in dict.fromkeys(place for place, _ in messages):
            # `learn` after a wipe reads what the bot never held. Tombstones keep out what it did hold.
            wiped = await late_events.wiped_at(tx, place)
            since = wiped if backfill.purpose == "gap" or wiped > backfill.started else float("-inf")
            if wanted := [said for home, said in messages if home == place and said.time > since]:
                place = await sessions.ensure(tx, place, max(said.time for said in wanted))
                chunk = RECALL_ONLY if recall_only else None
                await log.backfill(tx, place, [(said, "user") for said in wanted], "fetched", count, chunk)
                await jobs.wake(tx, [place.session], jobs_due)
        return True

    @writes
    async def advance(self, tx: Tx, old: Backfill, new: Backfill | None, found: Sequence[Backfill] = ()) -> None:
        """Puts `new` in its place, with the places `found` on the way, unless it was stopped or replaced."""
        await tx.lock(old.server)
        if await tx.run(f"DELETE FROM backfills WHERE {_THIS}", *_key(old)):
            await _add(tx, [*([new] if new else []), *found])

    @reads
    async def progress(self, tx: Tx, server: str) -> list[tuple[str, str, int]]:
        """For `learn`: how many places of each channel have a problem, or with none are still to be read."""
        sql = (
            "SELECT channel, problem, count(*) FROM backfills WHERE server = $1 AND purpose = 'learn' "
            "GROUP BY channel, problem ORDER BY channel, problem"
        )
        return [(channel, problem, places) for channel, problem, places in await tx.rows(sql, server)]

    @reads
    async def learned(self, tx: Tx, server: str) -> dict[str, float]:
        """By channel, how far back `learn` was asked to read."""
        sql = "SELECT session, learned FROM sessions WHERE server = $1 AND learned IS NOT NULL"
        return {session: since for session, since in await tx.rows(sql, server)}
