"""The queue of background work. A lease that is not renewed runs out, so a dead process's jobs are taken over."""

from collections.abc import Collection, Sequence

from bot.domain.places import DOCUMENTS, KNOWLEDGE, Place
from bot.domain.records import Claim, JobsDue, Settings
from storage.engine.database import Tables, Tx, as_method, reads, writes, writes_unsynced
from storage.tables.settings import settings_at

_SKIP_LOCKED = {"sqlite": "", "postgres": "FOR UPDATE SKIP LOCKED"}
_OF_DOCUMENTS = f"session LIKE '%{KNOWLEDGE}{DOCUMENTS}%'"


async def wake(tx: Tx, sessions: Sequence[str], jobs_due: JobsDue) -> None:
    """A job that is already there keeps its time, so that traffic does not undo a back-off."""
    if jobs_due:
        await tx.run_many(
            "INSERT INTO jobs (session, kind, server, due) VALUES ($1, $2, $3, $4) "
            "ON CONFLICT (session, kind) DO UPDATE SET wakes = jobs.wakes + 1",
            [(session, kind, Place(session).server, due) for session in sorted(sessions) for kind, due in jobs_due],
        )


async def wake_places(tx: Tx, places: Collection[Place], jobs_due: JobsDue) -> None:
    """A channel may have thousands of threads, and one job makes the vectors of its whole pool."""
    sessions = {place.session: place.pool for place in places}
    firsts = {sessions[session]: session for session in sorted(sessions, reverse=True)}
    for kind, due in jobs_due:
        await wake(tx, [*(firsts.values() if kind == "vectors" else sessions)], ((kind, due),))


class Jobs(Tables):
    wake = writes(as_method(wake))
    wake_places = writes(as_method(wake_places))

    @reads
    async def due(self, tx: Tx, now: float) -> list[tuple[str, bool, int]]:
        """Counts the jobs that wait for a worker, by their kind and by whether they are of documents."""
        sql = f"SELECT kind, {_OF_DOCUMENTS}, count(*) FROM jobs WHERE due <= $1 AND leased <= $1 GROUP BY 1, 2"
        return await tx.rows(sql, now)

    @writes_unsynced
    async def claim(
        self, tx: Tx, kinds: Sequence[str], due: float, now: float, lease: float, only: str, avoid: Sequence[str],
        documents: bool | None = None,
    ) -> Claim | None:  # fmt: skip
        """Leases the oldest job outside the servers in `avoid`. `only` narrows it to one server or session."""
        of = "" if documents is None else f"AND {'' if documents else 'NOT'} {_OF_DOCUMENTS}"
        found = await tx.rows(
            "SELECT session, kind, server, wakes, failures FROM jobs "
            "WHERE due <= $1 AND leased <= $2 AND kind IN [$3] AND $4 IN ('', server, session) "
            f"AND NOT (server IN [$5]) {of} "
            f"AND server NOT IN (SELECT server FROM removals) ORDER BY due LIMIT 1 {_SKIP_LOCKED[tx.dialect]}",
            due, now, list(kinds), only, list(avoid),
        )  # fmt: skip
        if not found:
            return None
        claim = Claim(*found[0])
        await tx.run("UPDATE jobs SET leased = $3 WHERE session = $1 AND kind = $2", *claim[:2], now + lease)
        return claim

    @writes_unsynced
    async def renew(self, tx: Tx, claim: Claim, until: float) -> None:
        await tx.run("UPDATE jobs SET leased = $3 WHERE session = $1 AND kind = $2", *claim[:2], until)

    @writes_unsynced
    async def release(self, tx: Tx, claim: Claim, due: float, *, done: bool = False, error: str = "") -> None:
        if done and await tx.run(
            "DELETE FROM jobs WHERE session = $1 AND kind = $2 AND wakes = $3", *claim[:2], claim.wakes
        ):
            return
        await tx.run(
            "UPDATE jobs SET leased = 0, due = $3, failures = $4, error = $5 WHERE session = $1 AND kind = $2",
            *claim[:2], due, claim.failures + 1 if error else 0, error,
        )  # fmt: skip

    @writes_unsynced
    async def drop_in_channel(self, tx: Tx, place: Place, kind: str, settings: Settings) -> None:
        """Drops the waiting jobs of a channel and its threads, unless `settings` have changed since."""
        await tx.lock(place.server)
        if await settings_at(tx, place) == settings:
            sessions = "SELECT session FROM sessions WHERE server = $1 AND channel = $2"
            sql = f"DELETE FROM jobs WHERE session IN ({sessions}) AND kind = $3 AND leased = 0"
            await tx.run(sql, place.server, place.channel, kind)

    @writes
    async def hurry(self, tx: Tx, server: str, now: float) -> None:
        """Ends a server's back-offs, since an admin may just have mended their cause."""
        await tx.run("UPDATE jobs SET due = $2 WHERE server = $1 AND failures > 0", server, now)

    @writes
    async def break_leases(self, tx: Tx) -> None:
        await tx.run("UPDATE jobs SET leased = 0")

    @reads
    async def servers(self, tx: Tx, kind: str) -> list[str]:
        return await tx.column("SELECT DISTINCT server FROM jobs WHERE kind = $1", kind)

    @reads
    async def pending(self, tx: Tx, only: str, kinds: Sequence[str]) -> int:
        sql = "SELECT count(*) FROM jobs WHERE $1 IN (server, session) AND kind IN [$2] AND failures = 0"
        return int(await tx.value(f"{sql} AND server NOT IN (SELECT server FROM removals)", only, list(kinds)))

    @reads
    async def failing(self, tx: Tx, server: str, sessions: Sequence[str]) -> list[tuple[str, int, str]]:
        """Returns each kind of work that fails in these sessions, with its most failures in a row and a cause."""
        sql = (
            "SELECT kind, max(failures), max(error) FROM jobs "
            "WHERE server = $1 AND session IN [$2] AND failures > 0 GROUP BY kind ORDER BY kind"
        )
        return await tx.rows(sql, server, list(sessions))
