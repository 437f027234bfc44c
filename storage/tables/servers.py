"""The bot's standing in each server: when it last heard it, whether it has greeted it, and when it was removed."""

from collections.abc import Collection

from bot.domain.outbox import GREETING
from bot.domain.places import Place
from storage.engine.database import Tables, Tx, as_method, reads, writes, writes_to_server
from storage.tables import outbox

_BY_SERVER = (
    "settings", "usage", "audit", "jobs", "backfills", "choices", "wipes", "absences", "sweeps", "sessions", "servers",
    "drafts", "official_answers", "answer_numbers", "reactions", "ignored_members", "ignored_replies", "outbox",
    "removals",
)  # fmt: skip


async def heard(tx: Tx, servers: Collection[str]) -> dict[str, float]:
    """A DM, or a server with no row yet, counts as last heard when a message was last stored."""
    await tx.run(
        "INSERT INTO servers SELECT server, max(active), 1 FROM sessions WHERE server IN [$1] AND active > 0 "
        "GROUP BY server ORDER BY server ON CONFLICT DO NOTHING",
        list(servers),
    )
    sql = "SELECT server, heard FROM servers WHERE server IN [$1] AND server NOT IN (SELECT server FROM removals)"
    return dict(await tx.rows(sql, list(servers)))


async def mark_heard(tx: Tx, servers: Collection[str], time: float) -> None:
    await tx.run_many(
        "INSERT INTO servers VALUES ($1, $2, 0) ON CONFLICT (server) DO UPDATE SET heard = $2 WHERE servers.heard < $2",
        [(server, time) for server in servers],
    )


async def mark_greeted(tx: Tx, server: str, now: float) -> bool:
    sql = "INSERT INTO servers VALUES ($1, $2, 1) ON CONFLICT (server) DO UPDATE SET greeted = 1"
    return bool(await tx.run(f"{sql} WHERE servers.greeted = 0", server, now))


class Servers(Tables):
    mark_heard = writes(as_method(mark_heard))

    @writes
    async def owe_greeting(self, tx: Tx, place: Place, now: float) -> bool:
        """A server is owed one greeting. One that certainly never went up gives way to this one."""
        unsent = "DELETE FROM outbox WHERE server = $1 AND kind = $2 AND state IN ('failed', 'dropped') AND target = ''"
        if not (await mark_greeted(tx, place.server, now) or await tx.run(unsent, place.server, GREETING)):
            return False
        return await outbox.add(tx, place.server, GREETING, place.session, now)

    @reads
    async def all(self, tx: Tx) -> list[str]:
        return await tx.column("SELECT server FROM sessions UNION SELECT server FROM settings")

    @reads
    async def heard_since(self, tx: Tx, server: str, time: float) -> bool:
        return bool(await tx.value("SELECT 1 FROM servers WHERE server = $1 AND heard > $2", server, time))

    @reads
    async def once_live(self, tx: Tx, servers: Collection[str]) -> list[str]:
        """Leaves out the servers whose history was only imported, since the bot may be about to be invited there."""
        sql = "SELECT DISTINCT server FROM sessions WHERE server IN [$1] AND active > 0"
        return await tx.column(sql, list(servers))

    @writes
    async def mark_removed(self, tx: Tx, servers: Collection[str], now: float) -> None:
        await tx.run_many("INSERT INTO removals VALUES ($1, $2) ON CONFLICT DO NOTHING", [(s, now) for s in servers])

    @writes
    async def mark_present(self, tx: Tx, servers: Collection[str]) -> None:
        await tx.run("DELETE FROM removals WHERE server IN [$1]", list(servers))

    @reads
    async def removed_by(self, tx: Tx, time: float) -> list[str]:
        return await tx.column("SELECT server FROM removals WHERE time <= $1", time)

    @writes_to_server
    async def drop(self, tx: Tx, server: str) -> None:
        """Deletes what a wipe leaves. Opt-outs and tombstones stay, in case the bot is invited again."""
        in_server = "session IN (SELECT session FROM sessions WHERE server = $1)"
        for table in ("partners", "turns"):
            await tx.run(f"DELETE FROM {table} WHERE {in_server}", server)
        for table in _BY_SERVER:
            await tx.run(f"DELETE FROM {table} WHERE server = $1", server)


class OwnServers(Tables):
    """Keeps the operator's servers. A removal leaves them, since the bot may be invited again."""

    @reads
    async def since(self, tx: Tx, also: str = "") -> dict[str, float]:
        """Returns when each server became known. DMs can be many, so the only DM included is `also`."""
        sql = "SELECT server, since FROM own_servers WHERE server NOT LIKE '%:dm:%' OR server = $1"
        return dict(await tx.rows(sql, also))

    @writes
    async def add(self, tx: Tx, servers: Collection[str], now: float) -> None:
        await tx.run_many(
            "INSERT INTO own_servers VALUES ($1, $2) "
            "ON CONFLICT (server) DO UPDATE SET since = $2 WHERE own_servers.since = 0",
            [(server, now) for server in sorted(servers)],
        )

    @reads
    async def have_heard(self, tx: Tx, servers: Collection[str], dm: str, member: str) -> bool:
        """Says whether one of the servers holds words of the DM's member. Background work names no member."""
        members = [member] if member else await tx.column("SELECT DISTINCT member FROM usage WHERE server = $1", dm)
        sql = "SELECT 1 FROM speakers WHERE server IN [$1] AND author_id IN [$2] LIMIT 1"
        return bool(await tx.value(sql, list(servers), members))
