"""Channels and private threads that the bot lost access to, until what it holds of them has been checked again."""

from collections.abc import Collection

from storage.engine.database import Tables, Tx, as_method, reads, writes


async def of_server(tx: Tx, server: str) -> dict[str, float | None]:
    """By pool, when the bot came back. None while it is still out."""
    found = await tx.rows("SELECT pool, returned FROM absences WHERE server = $1", server)
    return {pool: returned for pool, returned in found}


class Absences(Tables):
    of_server = reads(as_method(of_server))

    @writes
    async def mark(self, tx: Tx, server: str, pools: Collection[str] | None, returned: float | None) -> None:
        """`pools` None: all of the server's channels. Those of which the bot holds nothing need no mark."""
        await tx.lock(server)
        held = await tx.rows("SELECT DISTINCT channel, pool FROM sessions WHERE server = $1", server)
        chosen = {row[0] for row in held} if pools is None else {name for row in held for name in row} & set(pools)
        await tx.run_many(
            "INSERT INTO absences VALUES ($1, $2, $3) ON CONFLICT (server, pool) DO UPDATE SET returned = $3",
            [(server, pool, returned) for pool in sorted(chosen)],
        )

    @reads
    async def all(self, tx: Tx) -> dict[str, float | None]:
        return {pool: returned for pool, returned in await tx.rows("SELECT pool, returned FROM absences")}

    @writes
    async def clear(self, tx: Tx, server: str, pool: str, returned: float, *, still_out: bool = False) -> None:
        """Ends the check of one return. Nothing changes if the bot has left or come back again meanwhile."""
        change = "UPDATE absences SET returned = NULL" if still_out else "DELETE FROM absences"
        await tx.run(f"{change} WHERE server = $1 AND pool = $2 AND returned = $3", server, pool, returned)
