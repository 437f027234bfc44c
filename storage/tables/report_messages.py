"""Reads the log a page at a time, with what a report needs to tell questions and their answers."""

from typing import NamedTuple

from bot.domain.audience import Reach
from bot.domain.turns import UNSENT
from storage.engine.database import Tables, Tx, reads
from storage.tables.rows import not_from, own_exchange

_CHARACTERS = 4000  # No more of a message is read.


class Posted(NamedTuple):
    id: int
    position: float
    session: str
    channel: str
    external_id: str
    role: str
    origin: str
    author_id: str
    speaker: str
    text: str
    time: float
    reply_to: str | None
    in_channel_too: bool  # It is a thread's copy of a message that the thread's channel holds.
    is_solution: bool
    bot_replied: float | None  # The bot's posted reply to it has this time.


class ReportMessages(Tables):
    @reads
    async def page(self, tx: Tx, reach: Reach, pool: str, after: tuple[float, int], size: int) -> list[Posted]:
        """Returns the messages of a channel and its threads that follow a position and id."""
        marked = """EXISTS (SELECT 1 FROM reactions k WHERE k.session = m.session AND k.external_id = m.external_id
            AND k.kind = 'solution' AND m.edited <= k.edited AND k.member NOT IN [$7])"""
        found = await tx.rows(
            f"""SELECT m.id, m.position, m.session, s.channel, m.external_id, m.role, m.origin, m.author_id, m.speaker,
                substr(m.text, 1, {_CHARACTERS}), m.time, m.reply_to,
                s.channel <> s.session AND EXISTS (SELECT 1 FROM log c
                    WHERE c.session = s.channel AND c.external_id = m.external_id AND c.hidden = 0),
                {marked if reach.has_solutions else "FALSE"},
                (SELECT min(r.time) FROM log r WHERE r.session = m.session AND r.position = m.position
                    AND r.id <> m.id AND r.role = 'assistant' AND r.reply_to || '' = m.external_id AND r.hidden = 0
                    AND r.external_id NOT LIKE '{UNSENT}%')
            FROM messages m CROSS JOIN sessions s WHERE s.session = m.session AND m.pool = $1 AND m.origin <> 'own'
                AND m.position >= $2 AND (m.position > $2 OR m.id > $3) AND m.hidden = 0 AND m.role <> 'note'
                AND $5 IN ('', m.session) AND {own_exchange("$6")} AND {not_from(reach.ignored, "$7")}
            ORDER BY m.position, m.id LIMIT $4""",
            pool, *after, size, reach.only_session, reach.only_author, list(reach.ignored),
        )  # fmt: skip
        return list(map(Posted._make, found))
