"""The servers that are known to be the operator's. A removal leaves them, since the bot may be invited again."""

from collections.abc import Collection

from storage.engine.database import Tables, Tx, reads, writes


class OwnServers(Tables):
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
