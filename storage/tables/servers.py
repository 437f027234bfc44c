"""Servers that the bot has been removed from."""

from collections.abc import Collection

from storage.engine.database import Tables, Tx, reads, writes


class Servers(Tables):
    @reads
    async def all(self, tx: Tx) -> list[str]:
        return await tx.column("SELECT server FROM sessions UNION SELECT server FROM settings")

    @reads
    async def once_live(self, tx: Tx, servers: Collection[str]) -> list[str]:
        """Leaves out those whose history was only imported: the bot may be about to be invited there."""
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

    @writes
    async def drop(self, tx: Tx, server: str) -> None:
        """Deletes what a wipe leaves. Opt-outs and tombstones stay, in case the bot is invited again."""
        await tx.lock(server)
        in_server = "session IN (SELECT session FROM sessions WHERE server = $1)"
        for table in ("partners", "turns"):
            await tx.run(f"DELETE FROM {table} WHERE {in_server}", server)
        for table in ("settings", "usage", "audit", "jobs", "wipes", "absences", "sessions", "removals"):
            await tx.run(f"DELETE FROM {table} WHERE server = $1", server)
