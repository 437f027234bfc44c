"""Channels and private threads that the bot is out of, and in which it therefore hears of no deletes."""

from collections.abc import Collection

from storage.engine.database import Tables, Tx, as_method, reads, writes, writes_to_server
from storage.tables import sweeps


async def of_server(tx: Tx, server: str) -> list[str]:
    return await tx.column("SELECT pool FROM absences WHERE server = $1", server)


class LostAccess(Tables):
    of_server = reads(as_method(of_server))

    @writes_to_server
    async def begin(self, tx: Tx, server: str, pools: Collection[str]) -> None:
        """A pool of which the bot holds nothing needs no mark."""
        held = await tx.rows("SELECT DISTINCT channel, pool FROM sessions WHERE server = $1", server)
        await tx.run_many(
            "INSERT INTO absences (server, pool) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            [(server, pool) for pool in sorted({name for row in held for name in row} & set(pools))],
        )

    @writes_to_server
    async def end(self, tx: Tx, server: str, pools: Collection[str] | None, now: float) -> None:
        """The messages of these pools must now be confirmed. `pools` is None for the whole server."""
        if pools is None:
            pools = await tx.column("SELECT DISTINCT channel FROM sessions WHERE server = $1", server)
        await tx.run("DELETE FROM absences WHERE server = $1 AND pool IN [$2]", server, list(pools))
        await sweeps.begin(tx, now, "server = $1 AND (channel IN [$2] OR pool IN [$2])", server, list(pools))

    @reads
    async def all(self, tx: Tx) -> list[str]:
        return await tx.column("SELECT pool FROM absences WHERE server NOT IN (SELECT server FROM removals)")

    @writes
    async def missing_since(self, tx: Tx, server: str, pool: str, now: float | None) -> float | None:
        """Records since when the platform has denied that the channel exists. A `now` of None clears the record."""
        sql = "UPDATE absences SET missing = CASE WHEN $3 >= 0.0 THEN coalesce(missing, $3) END"
        since: float | None = await tx.value(
            f"{sql} WHERE server = $1 AND pool = $2 RETURNING missing", server, pool, -1.0 if now is None else now
        )
        return since
