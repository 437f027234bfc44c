"""Where a message stands in its session: at its time, and among those of the same time in the order of their ids.

Discord's times end at the millisecond. A reply has its request's position, so no two requests may share one.
"""

from collections import defaultdict
from collections.abc import Sequence

from bot.domain.messages import Said
from storage.engine.database import Tx

_STEP = 2**-18  # A double tells Unix times apart down to a sixteenth of this many seconds.
_ROOM = 0.0005  # seconds on either side of a time


def _rank(message_id: str) -> float:
    """An id that is no number tells nothing, so its message goes last."""
    return int(message_id) if message_id.isdecimal() and len(message_id) <= 20 else float("inf")


async def assign(tx: Tx, session: str, messages: Sequence[Said]) -> list[float]:
    taken: dict[float, list[tuple[float, float]]] = defaultdict(list)
    for time in {said.time for said in messages}:
        found = await tx.rows(
            "SELECT external_id, position FROM log WHERE session = $1 AND position BETWEEN $2 AND $3 AND time = $4 "
            "AND origin <> 'own' AND external_id IS NOT NULL",
            session, time - _ROOM, time + _ROOM, time,
        )  # fmt: skip
        taken[time] = [(_rank(message_id), position) for message_id, position in found]
    positions = []
    for said in messages:
        rank = _rank(said.id)
        before = max((position for other, position in taken[said.time] if other <= rank), default=None)
        after = min((position for other, position in taken[said.time] if other > rank), default=None)
        if before is None:
            position = said.time if after is None else after - _STEP
        else:
            position = before + _STEP if after is None else (before + after) / 2
        taken[said.time].append((rank, position))
        positions.append(position)
    return positions
