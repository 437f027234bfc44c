"""Which channels want a digest, and up to when each has had its own."""

from bot.domain.places import Place
from storage.engine.database import Tables, Tx, as_method, reads, writes
from storage.tables import sessions

_CLOCK_ERROR = 8 * 86_400  # A mark further ahead comes from a wrong clock, and must not stop later digests.


async def is_done(tx: Tx, channel: str, due: float) -> bool:
    through = await tx.value("SELECT digested FROM sessions WHERE session = $1", channel) or 0
    return due <= through <= due + _CLOCK_ERROR


async def mark_done(tx: Tx, channel: Place, through: float) -> bool:
    await tx.lock(channel.server)
    if await is_done(tx, channel.session, through):
        return False
    await sessions.ensure(tx, channel)
    await tx.run("UPDATE sessions SET digested = $2 WHERE session = $1", channel.session, through)
    return True


class Digests(Tables):
    is_done = reads(as_method(is_done))
    mark_done = writes(as_method(mark_done))

    @reads
    async def channels(self, tx: Tx) -> list[Place]:
        sql = "SELECT channel FROM settings WHERE name = 'digest' AND channel <> ''"
        return list(map(Place, await tx.column(f"{sql} AND server NOT IN (SELECT server FROM removals)")))
