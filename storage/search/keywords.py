"""The keyword index, and what recall reads. The databases only list who holds a term, so both rank alike."""

import json
from collections.abc import Mapping, MutableSequence, Sequence
from functools import lru_cache
from hashlib import blake2b

from bot.concurrency.threads import LONG, off_loop
from bot.domain.audience import Filter, Reach
from bot.domain.messages import Message
from bot.domain.records import POSTINGS, Changes, Cursor
from bot.domain.text import word_forms
from bot.domain.text.message_traits import traits
from bot.domain.text.strings import distinct
from bot.domain.text.terms import has_symbol, terms, without_symbol
from storage.engine.database import Tables, Tx, as_method, reads, writes, writes_to_server
from storage.search import changes as pool_changes
from storage.search import unindexing, vectors
from storage.tables.rows import TERMS_ID, not_from, own_exchange, select, without_passages

_ORDER = {"sqlite": "1", "postgres": "terms.message + 0"}  # Otherwise PostgreSQL may walk all servers' rows by id.
_HOLDS = {"sqlite": "terms MATCH $1", "postgres": "words @@ $1::text::tsquery"}
_OPERATORS = {"sqlite": (" AND ", " OR "), "postgres": (" & ", " | ")}
_INSERT = {
    "sqlite": "INSERT INTO terms (rowid, words, traits) VALUES ($1, $2, $3)",
    "postgres": "INSERT INTO terms VALUES ($1, $2::text::tsvector, $3)",
}
NEVER = 2**62  # This is above every id.
_FEW = 300  # Reading so many messages by id is not worth a thread.
_MOST_TERMS = 30_000  # A tsvector holds one megabyte.
_CROSSED, _CROSSINGS = 4, 1000  # Up to 4 common terms are also looked up with others, for 1,000 results each.

IndexRow = tuple[int, str, int]  # a message's id, its terms' keys, and its traits
_prepared: dict[tuple[str, int], tuple[str, int]] = {}  # The keys are a server and a hash, so they hold no words.
_MOST_PREPARED = 64


@lru_cache(20_000)
def _key(server: str, term: str) -> str:
    """Keeps servers apart in one index, and makes any term safe in both query languages."""
    return blake2b(f"{server} {term}".encode(), digest_size=6).hexdigest()


async def _outdated_below(tx: Tx, wanted: Sequence[str]) -> int:
    """Messages below this id may hold one of these terms without its symbol, until `reindexing` reaches them."""
    return (any(map(has_symbol, wanted)) and await tx.value("SELECT below FROM reindexing")) or 0


def _keys(server: str, term: str, outdated: bool) -> list[str]:
    older = without_symbol(term) if outdated and has_symbol(term) else ()
    return [_key(server, form) for form in (*word_forms.to_look_up(term), *older)]


def entry(server: str, id: int, text: str) -> IndexRow:
    return id, *(_prepared.pop((server, hash(text)), None) or _keys_and_traits(server, text))


def _keys_and_traits(server: str, text: str) -> tuple[str, int]:
    found = distinct(terms(text))
    keys = [_key(server, term) for term in [*found, *distinct(word_forms.to_index(text, found))][:_MOST_TERMS]]
    return " ".join(keys), traits(text, len(found))


async def index(tx: Tx, server: str, rows: Sequence[tuple[int, str]]) -> None:
    on_loop = sum(len(text) for _, text in rows) if tx.dialect == "postgres" else 0  # SQLite has its own thread.
    entries = await off_loop(on_loop, lambda: [entry(server, id, text) for id, text in rows])
    await tx.run_many(_INSERT[tx.dialect], entries)


async def rewrite(tx: Tx, entries: Sequence[IndexRow]) -> None:
    """A message that has been purged meanwhile stays out."""
    words = "$2::text::tsvector" if tx.dialect == "postgres" else "$2"
    sql = f"UPDATE terms SET words = {words}, traits = $3 WHERE {TERMS_ID[tx.dialect]} = $1"
    async with unindexing.overwriting(tx, secure=True):
        await tx.run_many(sql, entries)


async def holders(tx: Tx, server: str, term: str, limit: int, first: int = 0, last: int = NEVER) -> list[int]:
    """Returns the oldest messages in a range of ids that hold a term. Hidden ones count until they are purged."""
    id, order = TERMS_ID[tx.dialect], _ORDER[tx.dialect]
    sql = f"SELECT {id} FROM terms WHERE {_HOLDS[tx.dialect]} AND {id if tx.dialect == 'sqlite' else order}"
    return await tx.column(f"{sql} BETWEEN $3 AND $4 ORDER BY {order} LIMIT $2", _key(server, term), limit, first, last)


async def holders_of_all(tx: Tx, server: str, wanted: Sequence[str], after: int, before: int = NEVER) -> list[int]:
    """Finds every message between two ids that holds all the terms. An outdated index may give others too."""
    found = await _between(tx, server, wanted, after, before)
    if (below := min(await _outdated_below(tx, wanted), before)) <= after + 1:
        return found
    if older := [form for term in wanted for form in (without_symbol(term) if has_symbol(term) else [term])]:
        return list({*found, *await _between(tx, server, older, after, below)})
    every = await tx.column("SELECT id FROM log WHERE server = $1 AND id > $2 AND id < $3", server, after, below)
    return list({*found, *every})


async def _between(tx: Tx, server: str, wanted: Sequence[str], after: int, before: int) -> list[int]:
    id, match = TERMS_ID[tx.dialect], _OPERATORS[tx.dialect][0].join(_key(server, term) for term in wanted)
    sql = f"SELECT {id} FROM terms WHERE {_HOLDS[tx.dialect]} AND {id} > $2 AND {id} < $3"
    return await tx.column(sql, match, after, before)


async def _newest(tx: Tx, match: str, limit: int, pools: Sequence[str] = (), after: int = 0) -> list[int]:
    """Returns ids, newest first. They are read as one string, since a row for each costs more than the search."""
    id = TERMS_ID[tx.dialect]
    join, in_pools = ("CROSS JOIN log m", f"AND m.id = {id} AND m.pool IN [$4]") if pools else ("", "")
    order = _ORDER[tx.dialect]
    newer = f"{id if tx.dialect == 'sqlite' else order} > $3"
    found = f"SELECT {id} AS id FROM terms {join} WHERE {_HOLDS[tx.dialect]} AND {newer} {in_pools}"
    sql = f"SELECT string_agg(CAST(id AS TEXT), ',') FROM ({found} ORDER BY {order} DESC LIMIT $2) found"
    listed = await tx.value(sql, match, limit, after, *([list(pools)] if pools else []))
    return sorted(json.loads(f"[{listed or ''}]"), reverse=True)


async def _postings(
    tx: Tx, server: str, wanted: Sequence[str], pools: Sequence[str], known: Mapping[str, MutableSequence[int]]
) -> dict[str, MutableSequence[int]]:
    outdated = bool(await _outdated_below(tx, wanted))
    both, either = _OPERATORS[tx.dialect]
    keys = {term: f"({either.join(_keys(server, term, outdated))})" for term in wanted}
    found: dict[str, MutableSequence[int]] = {}
    for term, key in keys.items():
        old = [] if outdated else known.get(term, [])
        new = await _newest(tx, key, POSTINGS, pools, old[0] if old else 0)
        ids = found[term] = old[:0]
        ids.extend(new)
        ids.extend(old[: POSTINGS - len(new)])
    common = sorted((term for term in wanted if len(found[term]) == POSTINGS), key=lambda term: found[term][-1])
    if rare := [keys[term] for term in wanted if 0 < len(found[term]) < POSTINGS]:
        for term in common[:_CROSSED]:
            found[term].extend(await _newest(tx, f"{keys[term]}{both}({either.join(rare)})", _CROSSINGS, pools))
    elif len(common) > 1:
        shared = await _newest(tx, both.join(keys[term] for term in common[:_CROSSED]), _CROSSINGS, pools)
        for term in common[:_CROSSED]:
            found[term].extend(shared)
    return found


async def _match_all(tx: Tx, server: str, wanted: Sequence[str]) -> str:
    outdated, (both, either) = bool(await _outdated_below(tx, wanted)), _OPERATORS[tx.dialect]
    return both.join(f"({either.join(_keys(server, term, outdated))})" for term in wanted)


def _limits(reach: Reach) -> tuple[object, ...]:
    return list(reach.pools), reach.only_session, reach.only_author, list(reach.knowledge), list(reach.ignored)


class Search(Tables):
    stale_sessions = reads(as_method(vectors.stale_sessions))
    selected = reads(as_method(pool_changes.selected))
    unembedded = reads(as_method(vectors.unembedded))
    vectors_of = reads(as_method(vectors.of_messages))
    add_vectors = writes_to_server(as_method(vectors.add))
    drop_vectors = writes(as_method(vectors.drop_newest))

    async def changes(self, cursors: Mapping[str, Cursor], model: str, *, level: bool = False) -> dict[str, Changes]:
        return await self.database.read(lambda tx: pool_changes.since(tx, cursors, model, level), brief=level)

    async def prepare(self, server: str, text: str) -> None:
        """Finds the terms of a long text that is about to be stored, so that the writer need not."""
        if len(text) >= LONG:
            found = await off_loop(len(text), _keys_and_traits, server, text)
            if len(_prepared) >= _MOST_PREPARED:  # Messages that were turned away leave their entries behind.
                _prepared.clear()
            _prepared[server, hash(text)] = found

    async def postings(
        self, server: str, wanted: Sequence[str], pools: Sequence[str] = (),
        known: Mapping[str, MutableSequence[int]] | None = None, *, brief: bool = False,
    ) -> dict[str, MutableSequence[int]]:  # fmt: skip
        """Lists each term's newest holders in the server, or more slowly in some of its pools. Some may be hidden.

        A list that was cut short also gets the older holders that have another of the terms. Of a term whose list
        is `known` from an earlier call, only the newer holders are read.
        """
        return await self.database.read(lambda tx: _postings(tx, server, wanted, pools, known or {}), brief=brief)

    @reads
    async def postings_among(
        self, tx: Tx, server: str, wanted: Sequence[str], ids: Sequence[int]
    ) -> dict[str, list[int]]:
        """Does what `postings` does by reading the index rows of a few messages, whatever else the server holds."""
        id = TERMS_ID[tx.dialect]
        found = await tx.rows(f"SELECT {id}, CAST(words AS TEXT) FROM terms WHERE {id} IN [$1]", list(ids))
        outdated = bool(await _outdated_below(tx, wanted))
        holding = {
            term: {number for key in _keys(server, term, outdated) for number, words in found if key in words}
            for term in wanted
        }
        return {term: sorted(numbers, reverse=True) for term, numbers in holding.items()}

    @reads
    async def holding(
        self, tx: Tx, reach: Reach, wanted: Sequence[str], only: Filter, besides: int, most: int, *, from_start: bool
    ) -> dict[tuple[str, float, str], int]:
        """Finds the messages of members and apps that hold all the terms, from the oldest on or the newest back.

        Their ids are keyed by `identity`, so a thread's root is there once.
        Every holder is read, as the index has no times, and imports and backfills give old messages new ids.
        """
        if not wanted:
            return {}
        match = await _match_all(tx, reach.server, wanted)
        authors = [] if only.author_ids is None else [sorted(only.author_ids)]
        direction = "ASC" if from_start else "DESC"
        sql = f"""
            SELECT m.external_id, m.time, m.author_id, min(m.id) FROM terms CROSS JOIN log m
            WHERE {_HOLDS[tx.dialect]} AND m.id = {TERMS_ID[tx.dialect]} AND m.hidden = 0 AND m.role = 'user'
                AND (m.pool || '' IN [$2] AND $3 IN ('', m.session) AND $4 IN ('', m.author_id) OR m.pool || '' IN [$5])
                AND m.author_id NOT IN [$6] AND m.position >= $7 AND m.position < $8 AND m.id <> $9
                {"AND m.author_id IN [$11]" * len(authors)}
            GROUP BY 1, 2, 3 ORDER BY 2 {direction}, 4 {direction} LIMIT $10
        """
        where = (*_limits(reach), only.since, only.until, besides)
        return {(row[0], row[1], row[2]): row[3] for row in await tx.rows(sql, match, *where, most, *authors)}

    @reads
    async def pages_holding(
        self, tx: Tx, reach: Reach, wanted: Sequence[str], only: Filter, most: int
    ) -> list[list[int]]:
        """Finds the pieces that hold all the terms, page by page. The pages that have most of them come first."""
        sql = f"""
            SELECT string_agg(CAST(m.id AS TEXT), ',') FROM terms CROSS JOIN log m
            WHERE {_HOLDS[tx.dialect]} AND m.id = {TERMS_ID[tx.dialect]} AND m.hidden = 0 AND m.pool || '' IN [$2]
                AND m.time >= $3 AND m.time < $4
            GROUP BY m.session ORDER BY count(*) DESC, min(m.id) LIMIT $5
        """
        match = await _match_all(tx, reach.server, wanted)
        found = await tx.column(sql, match, list(reach.documents), only.since, only.until, most)
        return [sorted(json.loads(f"[{listed}]")) for listed in found]

    @reads
    async def backlog(self, tx: Tx, cursors: Mapping[str, Cursor], most: int) -> int:
        # Given a plain `id > $2`, PostgreSQL may walk all servers' newer rows.
        newer = "(pool, id) > ($1, $2) AND pool <= $1" if tx.dialect == "postgres" else "pool = $1 AND id > $2"
        sql, found = f"SELECT count(*) FROM (SELECT 1 FROM log WHERE {newer} LIMIT $3) found", 0
        for pool, cursor in cursors.items():
            if (found := found + await tx.value(sql, pool, cursor.message, most - found)) == most:
                break
        return found

    async def in_reach(self, ids: Sequence[int], reach: Reach) -> list[Message]:
        """Checks against the database what may be recalled, whatever a cache has said. The result has no order."""
        # `|| ''` keeps the planner from walking a whole pool or server in place of a few ids.
        condition = f"""
            m.id IN [$1] AND m.role <> 'note' AND m.server || '' = $7 AND {not_from(reach.ignored, "$6")}
            AND (m.pool || '' IN [$2] AND $3 IN ('', m.session) AND {own_exchange("$4")} OR m.pool || '' IN [$5])"""

        async def read(tx: Tx) -> list[Message]:
            found = await select(tx, condition, list(ids), *_limits(reach), reach.server)
            return await without_passages(tx, found, reach.ignored)

        return await self.database.read(read, brief=len(ids) <= _FEW and not reach.ignored)
