"""What members made of the bot's replies in a period, and how far history reaches."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.domain.audience import Reach
from bot.domain.outbox import CALL
from storage.engine.database import Tables, Tx, reads

_IN_REACH = (
    "CROSS JOIN log m WHERE r.server = $1 AND m.session = r.session AND m.hidden = 0 AND m.role = 'assistant' "
    "AND m.pool || '' IN [$2]"
)
_REACTED = f"{_IN_REACH} AND m.external_id = r.external_id AND r.time >= $3 AND r.time < $4"


class Feedback(NamedTuple):
    up: dict[int, int]  # Each reply's id has its number of ratings.
    down: dict[int, int]
    solved: int
    hand_offs: int


class StoredFeedback(Tables):
    @reads
    async def during(self, tx: Tx, reach: Reach, since: float, until: float) -> Feedback:
        """The newest reply comes first."""
        where = reach.server, list(reach.pools), since, until
        sql = f"SELECT r.kind, m.id, count(*) FROM ratings r {_REACTED} GROUP BY r.kind, m.id ORDER BY m.id DESC"
        rated = await tx.rows(sql, *where)
        up, down = ({reply: number for kind, reply, number in rated if kind == one} for one in ("up", "down"))
        solved = await tx.value(
            f"SELECT count(DISTINCT m.id) FROM reactions r {_REACTED} AND r.kind = 'solved'", *where
        )
        called = await tx.value(
            "SELECT count(*) FROM outbox r CROSS JOIN sessions s WHERE r.server = $1 AND r.kind = $5 "
            "AND r.created >= $3 AND r.created < $4 AND s.session = r.session AND s.pool IN [$2]",
            *where, CALL,
        )  # fmt: skip
        return Feedback(up, down, solved, called)

    @reads
    async def spans(self, tx: Tx, pools: Sequence[str]) -> dict[str, tuple[float, float]]:
        """Returns the times of each pool's first and last message, if it has any."""
        times = "SELECT position FROM log WHERE pool = $1 AND origin <> 'own' ORDER BY position"
        found = {pool: (await tx.rows(f"SELECT ({times} LIMIT 1), ({times} DESC LIMIT 1)", pool))[0] for pool in pools}
        return {pool: (first, last) for pool, (first, last) in found.items() if first is not None}
