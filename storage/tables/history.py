"""The queries that read the log."""

import math
from bisect import bisect
from collections.abc import Collection, Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from bot.domain.audience import Filter, Reach
from bot.domain.messages import APP_MARK, Author, Entry, Message, Said
from bot.domain.places import Place
from bot.domain.transcript import MESSAGE_OVERHEAD, oversize_share
from storage.engine.database import Row, Tables, Tx, as_method, reads, reads_briefly
from storage.tables import rows
from storage.tables.rows import MESSAGE, ON_A_PLATFORM, PLACE, not_from, own_exchange

_TYPICAL_TOKENS = 20  # This guess sizes only the first try.
_BRIEF_TOKENS, _BRIEF_MESSAGES = 8000, 100
_ROW_TOKENS = 20  # Erasing a row takes about as long as erasing this much text.
_ENTRIES = (
    f"SELECT {PLACE}, m.external_id, m.author_id, m.author, m.text, m.time, m.edited, m.reply_to, m.role, m.speaker, "
    "m.position, m.id FROM messages m JOIN sessions s ON s.session = m.session WHERE m.hidden = 0"
)
_BY_APP = f"EXISTS (SELECT 1 FROM texts WHERE id = m.speaker_slot AND substr(body, 1, {len(APP_MARK)}) = '{APP_MARK}')"


class Size(NamedTuple):
    pool: str
    position: float
    tokens: int
    has_points: bool
    by_app: bool


def _period(reach: Reach) -> str:
    return (
        "FROM sessions s CROSS JOIN log m WHERE s.server = $1 AND s.pool IN [$2] AND $3 IN ('', s.session) "
        "AND m.session = s.session AND m.position >= $4 AND m.position < $5 AND m.hidden = 0 AND m.role <> 'note' "
        f"AND (m.origin <> 'own' OR m.reply_to IS NOT NULL) AND {own_exchange('$6')} "
        f"AND {not_from(reach.ignored, '$7')}"
    )


def _of(reach: Reach, only: Filter) -> tuple[object, ...]:
    pools, ignored = list(reach.pools), list(reach.ignored)
    return reach.server, pools, reach.only_session, only.since, only.until, reach.only_author, ignored


async def find(tx: Tx, session: str, external_id: str) -> Message | None:
    """Finds a message by the platform's id of any of its posts."""
    by_first_post = "SELECT id FROM log WHERE session = $1 AND external_id = $2"
    by_later_post = "SELECT message FROM parts WHERE session = $1 AND external_id = $2"
    found = await rows.select(tx, f"m.id = coalesce(({by_first_post}), ({by_later_post}))", session, external_id)
    return found[0] if found else None


async def notes_in(tx: Tx, pools: Sequence[str]) -> list[Message]:
    return sorted(await rows.select(tx, "m.pool IN [$1] AND m.role = 'note'", list(pools)))


async def _newest(
    question: Message, tokens: int, most: int | None, only_author: str, ignored: Collection[str], tx: Tx
) -> list[Message]:
    """The sizes are read first, so that no text is read in vain."""
    before = (
        "m WHERE m.session = $1 AND (m.position, m.id) < ($2, $3) AND m.id <> $4 AND m.hidden = 0 "
        f"AND m.role <> 'note' AND {own_exchange('$5')} AND {not_from(ignored, '$6')} "
        "ORDER BY m.position DESC, m.id DESC LIMIT $7"
    )
    given = question.session, question.position, 2**62, question.id, only_author, list(ignored)
    limit, share = tokens // _TYPICAL_TOKENS + 4, max(oversize_share(tokens), 1)
    costs = f"SELECT m.tokens + {MESSAGE_OVERHEAD} FROM log {before}"
    while True:
        sizes = await tx.column(costs, *given, min(most or limit, limit))
        wanted = bisect(list(accumulate(size if size <= tokens else share for size in sizes)), tokens) + 1
        if wanted <= limit:
            break
        limit *= 4
    found = await tx.rows(f"SELECT {MESSAGE} FROM messages {before}", *given, min(wanted, len(sizes))) if sizes else []
    return await rows.without_passages(tx, rows.messages(reversed(found)), ignored)


async def _openings(threads: Sequence[Place], tx: Tx) -> dict[str, int]:
    sql = (
        "SELECT coalesce((SELECT max(id) FROM log WHERE session IN ($1, $2) AND external_id = $3 AND hidden = 0), "
        "(SELECT id FROM log WHERE session = $1 AND role = 'user' AND hidden = 0 ORDER BY position, id LIMIT 1))"
    )
    found = {one.session: await tx.value(sql, one.session, one.channel, one.root_id) for one in threads}
    return {session: number for session, number in found.items() if number}


def _author(author_id: str, name: str, role: str, speaker: str) -> Author:
    return Author(author_id, name, role == "assistant" or speaker.startswith(APP_MARK), role == "assistant")


def _entry(row: Row) -> Entry:
    external_id, author_id, name, text, time, edited, reply_to, role, speaker = row[3:12]
    author = _author(author_id, name, role, speaker)
    return Entry(rows.place(row), Said(external_id, author, text, time, edited, reply_to), role == "note")


class StoredHistory(Tables):
    find = reads(as_method(find))
    notes_in = reads_briefly(as_method(notes_in))
    visible = reads(as_method(rows.visible))
    all_visible = reads(as_method(rows.all_visible))

    async def newest(
        self, question: Message, tokens: int, most: int | None, only_author: str = "", ignored: Collection[str] = ()
    ) -> list[Message]:
        """Returns the messages before `question`, oldest first, back to the first that does not fit `tokens`."""
        is_short = tokens <= _BRIEF_TOKENS or (most is not None and most <= _BRIEF_MESSAGES)
        work = partial(_newest, question, tokens, most, only_author, ignored)
        return await self.database.read(work, brief=is_short and not (only_author or ignored))

    @reads
    async def beside(self, tx: Tx, session: str, spot: tuple[float, int], count: int) -> list[int]:
        """Returns the ids after a position and id, nearest first. A negative `count` gives those before."""
        side, order = (">", "") if count > 0 else ("<", "DESC")
        return await tx.column(
            f"SELECT id FROM log WHERE session = $1 AND (position, id) {side} ($2, $3) AND hidden = 0 "
            f"ORDER BY position {order}, id {order} LIMIT $4",
            session, *spot, abs(count),
        )  # fmt: skip

    @reads
    async def newest_in(self, tx: Tx, reach: Reach, only: Filter, limit: int, from_start: bool = False) -> list[int]:
        """Returns the ids of members' and apps' messages, newest first or `from_start`. The caller checks the reach."""
        column, keys = ("session", (reach.only_session,)) if reach.only_session else ("pool", reach.pools)
        by_author = "" if only.author_ids is None else "AND author_id IN [$6]"
        sql = (
            f"SELECT position, id FROM log WHERE {column} = $1 AND origin <> 'own' AND position >= $2 "
            f"AND position < $3 AND role = 'user' AND hidden = 0 AND author_id NOT IN [$5] {by_author} "
            f"ORDER BY position {'ASC' if from_start else 'DESC'} LIMIT $4"
        )
        authors = [] if only.author_ids is None else [sorted(only.author_ids)]
        found: list[tuple[float, int]] = []
        for key in keys:
            since = found[-1][0] if found and len(found) == limit and not from_start else only.since
            found += await tx.rows(sql, key, since, only.until, limit, list(reach.ignored), *authors)
            found = sorted(found, reverse=not from_start)[:limit]
        return [number for _, number in found]

    @reads
    async def sizes(self, tx: Tx, reach: Reach, only: Filter, most: int) -> list[Size]:
        """Measures a period's newest messages. Apps' posts get only what people's leave of `most`."""
        found = await tx.rows(
            "SELECT pool, position, tokens, EXISTS (SELECT 1 FROM chunk_messages WHERE message = newest.id), by_app "
            f"FROM (SELECT m.id, s.pool, m.position, m.tokens, {_BY_APP} AS by_app {_period(reach)} "
            "ORDER BY by_app, m.position DESC LIMIT $8) newest",
            *_of(reach, only), most,
        )  # fmt: skip
        return list(map(Size._make, found))

    @reads
    async def steps(self, tx: Tx, pools: Sequence[str], before: float, tokens: int) -> list[float]:
        """Cuts what members wrote before a time into runs of about `tokens`, and returns where each begins."""
        return await tx.column(
            f"SELECT min(position) FROM (SELECT position, sum(tokens + {_ROW_TOKENS}) OVER (ORDER BY position) "
            "AS total FROM log WHERE pool IN [$1] AND origin <> 'own' AND position < $2 AND hidden = 0) running "
            "GROUP BY total / $3 ORDER BY 1",
            list(pools), before, tokens,
        )  # fmt: skip

    @reads
    async def erased(self, tx: Tx, ids: Sequence[int]) -> set[int]:
        """An edited message counts as erased, since its new text has a new id."""
        return set(ids).difference(await tx.column("SELECT id FROM log WHERE id IN [$1] AND hidden = 0", list(ids)))

    @reads
    async def stretch(
        self, tx: Tx, reach: Reach, only: Filter, most: int, forward: bool, apps_since: float = -math.inf
    ) -> tuple[list[Message], int]:
        """Returns a period's first messages, or its last ones from the end back, and the size of the whole period."""
        order = "" if forward else "DESC"
        period = f"{_period(reach)} AND (m.position >= $9 OR NOT {_BY_APP})"
        sql = f"SELECT m.id, count(*) OVER () {period} ORDER BY m.position {order}, m.id {order} LIMIT $8"
        found = await tx.rows(sql, *_of(reach, only), most, apps_since)
        messages = await rows.without_passages(tx, await rows.visible(tx, [row[0] for row in found]), reach.ignored)
        return sorted(messages, key=attrgetter("position", "id"), reverse=not forward), found[0][1] if found else 0

    @reads
    async def newest_id(self, tx: Tx) -> int:
        return int(await tx.value("SELECT max(id) FROM log") or 0)

    @reads
    async def written_by(self, tx: Tx, reach: Reach, author_id: str, limit: int) -> dict[str, float]:
        """Returns the time of each of a member's newest messages, by the platform's id."""
        found = await tx.rows(
            "SELECT external_id, time FROM log WHERE server = $1 AND author_id = $2 AND role <> 'assistant' "
            "AND role <> 'note' AND hidden = 0 AND pool || '' IN [$3] ORDER BY time DESC LIMIT $4",
            reach.server, author_id, list(reach.pools), limit,
        )  # fmt: skip
        return dict(found)

    async def openings(self, threads: Sequence[Place]) -> dict[str, int]:
        """Returns the id of each thread's root, or of its first message if the root is not stored."""
        return await self.database.read(partial(_openings, threads), brief=len(threads) <= _BRIEF_MESSAGES)

    @reads
    async def own(self, tx: Tx, ids: Sequence[int], author_id: str) -> set[int]:
        """Returns those of the messages that the member wrote, and the bot's replies to that member."""
        sql = f"SELECT m.id FROM log m WHERE m.id IN [$1] AND {own_exchange('$2')}"
        return set(await tx.column(sql, list(ids), author_id))

    @reads
    async def without(self, tx: Tx, messages: Sequence[Message], ignored: Collection[str]) -> list[Message]:
        """Leaves the words of these members out of messages that were read earlier, or are not stored."""
        sql = f"SELECT m.id FROM log m WHERE m.id IN [$1] AND NOT ({not_from(ignored, '$2')})"
        theirs = set(await tx.column(sql, [message.id for message in messages], list(ignored)))
        others = [one for one in messages if one.id not in theirs and one.author_id not in ignored]
        whole = await rows.visible(tx, [one.id for one in others])
        texts = {one.id: one.text for one in set(await rows.without_passages(tx, whole, ignored)) - set(whole)}
        return [one._replace(text=texts.get(one.id, one.text)) for one in others]

    @reads
    async def writers(self, tx: Tx, session: str, limit: int) -> list[Author]:
        """Returns the authors of a session's last messages, oldest first."""
        found = await tx.rows(
            "SELECT author_id, author, role, speaker FROM messages "
            "WHERE session = $1 AND hidden = 0 AND role <> 'note' ORDER BY position DESC, id DESC LIMIT $2",
            session,
            limit,
        )
        return [_author(*row) for row in reversed(found)]

    async def places(self, sessions: Sequence[str]) -> dict[str, Place]:
        found = await self.database.read(
            lambda tx: rows.places(tx, "session IN [$1]", list(sessions)), brief=len(sessions) <= _BRIEF_MESSAGES
        )
        return {place.session: place for place in found}

    @reads
    async def pools(self, tx: Tx, server: str) -> dict[str, str]:
        """Returns the channel of each pool of the chat."""
        sql = f"SELECT DISTINCT pool, channel FROM sessions WHERE server = $1 AND {ON_A_PLATFORM}"
        return dict(await tx.rows(sql, server))

    @reads
    async def matching(self, tx: Tx, server: str, pools: Sequence[str], external_id: str, text: str) -> list[Message]:
        """Finds the messages with this id anywhere on the server, or else those with this text in these pools."""
        by_id = await tx.rows(
            f"SELECT session FROM sessions s WHERE server = $1 AND {ON_A_PLATFORM} AND ("
            "EXISTS (SELECT 1 FROM log WHERE session = s.session AND external_id = $2) OR "
            "EXISTS (SELECT 1 FROM parts WHERE session = s.session AND external_id = $2))",
            server,
            external_id,
        )
        if found := [message for (session,) in by_id if (message := await find(tx, session, external_id))]:
            return found
        return await rows.select(tx, "m.pool IN [$1] AND m.text = $2", list(pools), text)

    @reads
    async def versions(self, tx: Tx, place: Place, external_id: str) -> list[tuple[Message, float]]:
        """Returns each stored copy of a person's message, with the time of its last edit."""
        found = await tx.rows(
            f"SELECT {MESSAGE}, m.edited FROM messages m "
            "WHERE m.session IN [$1] AND m.external_id = $2 AND m.hidden = 0 AND m.role = 'user'",
            place.homes(external_id),
            external_id,
        )
        return [(rows.messages([row[:-1]])[0], row[-1]) for row in found]

    @reads
    async def last_heard(self, tx: Tx, session: str, before: float) -> float:
        sql = "SELECT time FROM log WHERE session = $1 AND position < $2 AND origin IN ('addressed', 'overheard')"
        return await tx.value(f"{sql} ORDER BY position DESC LIMIT 1", session, before) or 0

    @reads
    async def edit_times(self, tx: Tx, session: str, external_ids: Sequence[str]) -> dict[str, float]:
        sql = "SELECT external_id, edited FROM log WHERE session = $1 AND external_id IN [$2] AND hidden = 0"
        return dict(await tx.rows(sql, session, list(external_ids)))

    @reads
    async def oldest(self, tx: Tx, pools: Sequence[str]) -> dict[str, float]:
        """Returns the time of each pool's first stored message that was not addressed to the bot."""
        sql = "SELECT position FROM log WHERE pool = $1 AND origin <> 'own' AND origin <> 'addressed' ORDER BY position"
        found = {pool: await tx.value(f"{sql} LIMIT 1", pool) for pool in pools}
        return {pool: time for pool, time in found.items() if time is not None}

    @reads
    async def held_by_pool(self, tx: Tx, pools: Sequence[str]) -> dict[str, tuple[int, float]]:
        """Counts each pool's messages, except the bot's, and gives the oldest one's time. Only an index is read."""
        sql = "SELECT pool, count(*), min(position) FROM log WHERE pool IN [$1] AND origin <> 'own' GROUP BY pool"
        return {pool: (number, oldest) for pool, number, oldest in await tx.rows(sql, list(pools))}

    @reads
    async def held(self, tx: Tx, sessions: Sequence[str]) -> tuple[int, int]:
        """Counts the messages of these sessions, and their tokens."""
        sql = "SELECT count(*), sum(tokens) FROM log WHERE session IN [$1] AND hidden = 0 AND role <> 'note'"
        messages, tokens = (await tx.rows(sql, list(sessions)))[0]
        return messages, int(tokens or 0)

    @reads
    async def page(
        self, tx: Tx, session: str, after: tuple[float, int], size: int
    ) -> tuple[list[Entry], tuple[float, int]]:
        """Returns one page of a session, and the value of `after` for the next."""
        sql = f"{_ENTRIES} AND m.session = $1 AND (m.position, m.id) > ($2, $3) ORDER BY m.position, m.id LIMIT $4"
        found = await tx.rows(sql, session, *after, size)
        return [_entry(row) for row in found], (found[-1][-2], found[-1][-1]) if found else after

    @reads
    async def by_author(self, tx: Tx, server: str, author_id: str) -> list[Entry]:
        sql = f"{_ENTRIES} AND m.server = $1 AND m.author_id = $2 AND m.role <> 'assistant' ORDER BY m.position, m.id"
        return list(map(_entry, await tx.rows(sql, server, author_id)))
