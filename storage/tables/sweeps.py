"""Which stored messages the platform has not confirmed since the bot was last away."""

import json
import math
import secrets
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from bot.domain.official_answers import QUESTION
from bot.domain.places import Place
from bot.domain.text.terms import terms
from bot.domain.turns import UNSENT
from storage.engine.database import Row, Tables, Tx, as_method, reads, reads_briefly, writes, writes_to_server
from storage.erasure.common_words import is_everyday
from storage.search import keywords
from storage.tables import rows
from storage.tables.rows import ON_A_PLATFORM, PLACE

# A file, and not the platform, vouches for an imported message.
_UNCONFIRMED = (
    "w.session = m.session AND m.id <= w.last_id AND m.confirmed <> w.gap AND m.hidden = 0 "
    f"AND m.origin <> 'imported' AND m.role <> 'note' AND m.external_id NOT LIKE '{UNSENT}%'"
)
_HELD = "m.id, m.session, m.position, w.gap, m.external_id"
_TITLED = "EXISTS (SELECT 1 FROM passages p WHERE p.message = m.id AND p.number = 0 AND p.length > 0)"
_RARE = 12  # A word is rare if fewer messages hold it, the bot's own included.
_MOST_WORDS = 1_000  # At most this many words of the newest replies are looked up.


class Held(NamedTuple):
    id: int
    session: str
    position: float
    gap: int
    posts: tuple[str, ...]  # These are the platform's ids, of which a long reply has several.
    titled: bool  # True if the message is stored with a thread's title.


class Stretch(NamedTuple):
    """It is the next part of a session that the sweep is to check."""

    place: Place
    gap: int
    reached: float
    held: list[Held]
    is_last: bool  # True if the session has no other unconfirmed message.
    is_absent: bool  # True if the bot is out of the place. A return begins a new sweep.
    has_notes: bool  # True if a member has pinned a note here.


async def begin(tx: Tx, now: float, condition: str, *parameters: object) -> None:
    """Marks the matching sessions as unconfirmed. A sweep under way keeps its place, so restarts starve none."""
    first = len(parameters) + 1
    await tx.run(
        f"INSERT INTO sweeps SELECT session, server, ${first}, coalesce((SELECT max(id) FROM log), 0), ${first + 1}, "
        "coalesce((SELECT max(position) FROM log WHERE session = s.session), 0), 0 "
        f"FROM sessions s WHERE {condition} AND {ON_A_PLATFORM} ORDER BY session "
        "ON CONFLICT (session) DO UPDATE SET gap = excluded.gap, last_id = excluded.last_id, due = 0",
        *parameters, 1 + secrets.randbits(30), now,
    )  # fmt: skip


async def _held(tx: Tx, source: str, *parameters: object) -> list[Held]:
    found = await tx.rows(f"SELECT {_HELD}, {_TITLED} FROM {source}", *parameters)
    ids = [row[0] for row in found]
    parts = await tx.rows("SELECT message, external_id FROM parts WHERE message IN [$1]", ids) if ids else ()
    later = defaultdict(list)
    for message, post in parts:
        later[message].append(post)
    return [Held._make((*row[:4], (row[4], *later.get(row[0], ())), bool(row[5]))) for row in found]


async def _before(tx: Tx, session: str, position: float, limit: int, summarised: bool = False) -> list[Held]:
    """Returns unconfirmed messages from a position back. `summarised` keeps only those in the summary."""
    source = (
        f"sweeps w CROSS JOIN log m WHERE w.session = $1 AND m.position <= $2 AND {_UNCONFIRMED} "
        f"{'AND m.chunk > 0' if summarised else ''} ORDER BY m.position DESC, m.id DESC LIMIT $3"
    )
    return await _held(tx, source, session, position, limit)


async def _top_of_page(tx: Tx, session: str, position: float, size: int) -> float:
    """Near the end of a session of which all is stored, a read from the end reaches the position too, and saves one."""
    later = "SELECT position, origin FROM log WHERE session = $1 AND position > $2 ORDER BY position LIMIT $3"
    found = await tx.rows(later, session, position, size // 2)
    heard = [at for at, origin in found if origin in ("overheard", "fetched")]
    return heard[-1] if heard and len(found) < size // 2 else position


async def _stretch(tx: Tx, row: Row, size: int) -> Stretch:
    """Once the sweep has come to a session's start, it goes on from the top."""
    session, (gap, reached, last_id, is_absent, has_notes) = row[0], row[3:]
    top = await _top_of_page(tx, session, reached, size)
    later = "SELECT 1 FROM log WHERE session = $1 AND position > $2 AND id + 0 <= $3 LIMIT 1"
    from_top = not await tx.value(later, session, top, last_id)
    if not (held := await _before(tx, session, top, size)) and not from_top:
        held, from_top = await _before(tx, session, math.inf, size), True
    return Stretch(rows.place(row), gap, reached, held, from_top and len(held) < size, bool(is_absent), bool(has_notes))


async def _unconfirmed(tx: Tx, ids: Sequence[int]) -> list[Held]:
    """Returns the unconfirmed messages in the order given."""
    source = f"log m CROSS JOIN sweeps w WHERE m.id IN [$1] AND {_UNCONFIRMED}"
    found = {held.id: held for held in await _held(tx, source, list(ids))}
    return [found[number] for number in dict.fromkeys(ids) if number in found]


async def _repeated_by(tx: Tx, ids: Sequence[int]) -> dict[int, set[int]]:
    """Returns, for each reply among these, the unconfirmed sources that it cites or shares a rare word with."""
    sources = await tx.rows(
        "SELECT s.reply, s.kind, s.ids FROM sources s CROSS JOIN sweeps w WHERE s.reply IN [$1] "
        "AND w.session = s.session AND s.reply <= w.last_id AND s.ids IS NOT NULL",
        list(ids),
    )
    given = {number for *_, listed in sources for number in json.loads(listed)}
    sql = f"SELECT m.id FROM log m CROSS JOIN sweeps w WHERE m.id IN [$1] AND {_UNCONFIRMED}"
    if not given or not (in_doubt := set(await tx.column(sql, list(given)))):
        return {}
    found = {reply: set[int]() for reply in ids}
    for reply, kind, listed in sources:
        found[reply].update(json.loads(listed) if kind == "cited" else ())
    # A reply may have its words from another of these replies, so the sources of all are searched.
    sql = "SELECT id, server, text FROM messages WHERE id IN [$1] AND role = 'assistant' ORDER BY id DESC"
    holders: dict[str, list[int]] = {}
    for reply, server, text in await tx.rows(sql, list(ids)):
        for word in {word for word in terms(text) if not is_everyday(word)}:
            if word not in holders and len(holders) < _MOST_WORDS:
                holders[word] = await keywords.holders(tx, server, word, _RARE)
            if len(holding := holders.get(word, ())) < _RARE:
                found[reply].update(number for number in holding if number < reply)
    return {reply: held & in_doubt for reply, held in found.items() if held & in_doubt}


async def _copied_by(tx: Tx, ids: Sequence[int]) -> dict[int, set[int]]:
    """Returns, for each correction's question among these, the unconfirmed messages that it is made of."""
    found = defaultdict(set)
    for copy, original, earlier in await tx.rows(
        "SELECT q.id, m.id, (SELECT ids FROM sources WHERE reply = q.id) "
        "FROM log q CROSS JOIN official_answers o CROSS JOIN log m WHERE q.id IN [$1] AND q.external_id || '' = $2 "
        "AND o.session = q.session AND m.session = o.asked_in AND m.external_id = o.asked_id",
        list(ids), QUESTION,
    ):  # fmt: skip
        for held in await _unconfirmed(tx, [original, *json.loads(earlier or "[]")]):
            found[copy].add(held.id)
    return found


async def _end(tx: Tx, session: str, gap: int) -> None:
    """The sweep goes on if there has been another gap meanwhile."""
    await tx.run("DELETE FROM sweeps WHERE session = $1 AND gap = $2", session, gap)


class Sweeps(Tables):
    end = writes(as_method(_end))
    unconfirmed = reads(as_method(_unconfirmed))
    before = reads(as_method(_before))

    @writes
    async def begin(self, tx: Tx, platform: str, servers: Collection[str] | None, now: float) -> None:
        """Covers these servers and the DMs that are servers of their own. With `servers` None, it covers all."""
        among = "" if servers is None else "AND (server IN [$2] OR server = session)"
        await begin(tx, now, f"session LIKE $1 {among}", f"{platform}:%", *([] if servers is None else [[*servers]]))

    @reads_briefly
    async def under_way(self, tx: Tx) -> bool:
        """While no sweep is, every message stands."""
        return bool(await tx.value("SELECT 1 FROM sweeps LIMIT 1"))

    @reads
    async def in_doubt(self, tx: Tx, ids: Sequence[int]) -> tuple[list[Held], dict[int, set[int]]]:
        """Returns the unconfirmed among these messages and those that they repeat, and what each reply repeats."""
        repeated = await _repeated_by(tx, ids) | await _copied_by(tx, ids)
        return await _unconfirmed(tx, [*ids, *(one for sources in repeated.values() for one in sources)]), repeated

    @reads
    async def pages(self, tx: Tx, wanted: Sequence[Held], size: int) -> list[tuple[Place, list[Held]]]:
        """Groups messages with the unconfirmed neighbours that one read is likely to show, newest first."""
        found = await rows.places(tx, "session IN [$1]", list({one.session for one in wanted}))
        places, pages, covered = {place.session: place for place in found}, [], set[int]()
        for one in sorted(wanted, key=lambda one: one.position, reverse=True):
            if one.id not in covered:
                page = await _before(tx, one.session, await _top_of_page(tx, one.session, one.position, size), size)
                page = [other for other in dict.fromkeys([*page, one]) if other.id not in covered]
                pages.append((places[one.session], page))
                covered.update(other.id for other in page)
        return pages

    @writes_to_server
    async def confirm(self, tx: Tx, server: str, messages: Sequence[Held], *, last: bool = False) -> None:
        """Set `last` if their session has no other unconfirmed message, to end its sweep."""
        if last:
            await _end(tx, messages[0].session, messages[0].gap)
        await tx.run_many("UPDATE log SET confirmed = $2 WHERE id = $1", [(held.id, held.gap) for held in messages])

    @reads
    async def servers(self, tx: Tx, gaps_since: float) -> list[str]:
        """Leaves out the servers where a gap that ended after `gaps_since` is still being read."""
        return await tx.column(
            "SELECT DISTINCT server FROM sweeps EXCEPT SELECT server FROM removals "
            "EXCEPT SELECT server FROM backfills WHERE purpose IN ('commands', 'gap') AND due = 0 AND started > $1",
            gaps_since,
        )

    @reads
    async def next(self, tx: Tx, servers: Sequence[str], now: float, limit: int, size: int) -> list[Stretch]:
        """Each stretch has up to `size` messages. The longest wait goes first, then the newest."""
        found = await tx.rows(
            f"""SELECT {PLACE}, w.gap, w.reached, w.last_id,
                EXISTS (SELECT 1 FROM absences a WHERE a.server = s.server AND a.pool IN (s.pool, s.channel)),
                EXISTS (SELECT 1 FROM log n WHERE n.pool = s.pool AND n.role = 'note' AND n.session || '' = s.session
                    AND n.hidden = 0 AND n.origin <> 'imported')
            FROM sweeps w CROSS JOIN sessions s WHERE s.session = w.session AND w.server || '' IN [$1] AND w.due <= $2
            ORDER BY w.since, w.reached DESC LIMIT $3""",
            list(servers), now, limit,
        )  # fmt: skip
        return [await _stretch(tx, row, size) for row in found]

    @writes
    async def advance(self, tx: Tx, session: str, old: float, reached: float, now: float) -> None:
        """A sweep that starts again from the top goes to the back of the queue."""
        await tx.run(
            "UPDATE sweeps SET reached = $3, since = CASE WHEN $3 > reached AND since > 0 THEN $4 ELSE since END "
            "WHERE session = $1 AND reached = $2",
            session, old, reached, now,
        )  # fmt: skip

    @writes
    async def hurry(self, tx: Tx, wanted: Sequence[Held]) -> None:
        sql = "UPDATE sweeps SET since = 0, reached = $2 WHERE session = $1"
        await tx.run_many(sql, sorted((held.session, held.position) for held in wanted))

    @writes
    async def postpone(self, tx: Tx, session: str, due: float) -> None:
        await tx.run("UPDATE sweeps SET due = $2 WHERE session = $1", session, due)
