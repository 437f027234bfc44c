"""On PostgreSQL a planner picks the indexes, so the server's own counters say whether a turn reads too much."""

import itertools
from collections import Counter

import pytest

from bot.domain.records import Cursor
from storage.engine.postgres.database import PostgresTx
from tests.fakes.forgetting import HashEmbedder
from tests.fakes.rig import GENERAL, Rig

HISTORY, MOST_ROWS = 3000, 500
ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
    WHERE oid >= 16384 AND relnamespace = 'public'::regnamespace"""
# A long past in one session, then as much in some others, all of it summarised, embedded and read for facts.
GROW = f"""
    CREATE TEMPORARY TABLE past ON COMMIT DROP AS
    SELECT 1000 + n AS id,
        CASE WHEN n <= {HISTORY} THEN '{GENERAL.session}' ELSE 'discord:' || n % :others + 2 || ':9' END AS session
    FROM generate_series(1, {2 * HISTORY}) n;
    ALTER TABLE past ADD server text;
    UPDATE past SET server = substring(session FROM '^\\w+:\\d+');
    INSERT INTO sessions SELECT DISTINCT session, server, session, session FROM past ON CONFLICT DO NOTHING;
    INSERT INTO slots SELECT id, 'An old message' FROM past;
    INSERT INTO log SELECT id, server, session, session, 'old' || id, 'user', 'overheard', id % 50, id, id, id, 30,
        id, id, 0, NULL, id - id % 2 FROM past;
    INSERT INTO summaries SELECT id, session, 'chunk', id, 1, NULL, id FROM past WHERE id % 2 = 0;
    INSERT INTO terms SELECT id, ('w' || id % 300 || ' x' || id)::tsvector, 0 FROM past;
    INSERT INTO vectors SELECT id, session, '{HashEmbedder.name}', array_fill(1, '{{16}}')::halfvec FROM past;
    INSERT INTO extractions SELECT id, id FROM past;
    INSERT INTO fact_keys SELECT id % 300, id, id, 0 FROM past;
    INSERT INTO facts SELECT id, 0, '', id FROM past;
    INSERT INTO sources SELECT id, 'recent', session, id, id, NULL FROM past;
    INSERT INTO tombstones SELECT session, 'gone' || id FROM past;
    INSERT INTO parts SELECT session, 'part' || id, id FROM past;
    INSERT INTO speakers SELECT server, 'old' || id, '', id, 1, id, id FROM past;
    INSERT INTO members SELECT server, 'old' || id FROM past;
    SELECT setval(pg_get_serial_sequence(name, 'id'), 100000) FROM unnest('{{log,slots,summaries}}'::text[]) name"""


def count_rows(monkeypatch):
    """The most that each statement has read."""
    most = Counter()

    def counting(method):
        async def counted(tx, sql, *parameters):
            before = await (tx.connection or await tx.begin()).fetchval(ROWS_READ)
            result = await method(tx, sql, *parameters)
            most[sql] = max(most[sql], await tx.connection.fetchval(ROWS_READ) - before)
            return result

        return counted

    for name in ("rows", "run", "run_many"):
        monkeypatch.setattr(PostgresTx, name, counting(getattr(PostgresTx, name)))
    return most


@pytest.mark.parametrize(("statistics", "others"), [("stale", 1000), ("fresh", 1000), ("fresh", 1)])
async def test_no_statement_of_a_turn_reads_the_history(postgres, postgres_url, monkeypatch, statistics, others):
    """Stale statistics date from when the tables were small, as they do for a while after an import."""
    numbers = itertools.count()

    async def turns(count):
        for _ in range(count):
            await rig.ask(f"Where does Mina keep locker {next(numbers)}?")

    async with Rig(postgres_url, HashEmbedder(), default_member_rate=1000) as rig:
        await turns(3)
        await rig.work()
        postgres.sql("ANALYZE", postgres_url)
        await turns(6)  # after five runs, a statement might keep its plan
        postgres.sql(
            GROW.replace(":others", str(others)) + ("; ANALYZE" if statistics == "fresh" else ""), postgres_url
        )
        await turns(1)  # recall reads the pool once, into its cache
        most = count_rows(monkeypatch)
        for strategy in ("hybrid", "window", "summary-buffer", "graph"):
            await rig.command(f"strategy {strategy}")
            await turns(1)
        if statistics == "fresh":  # the background can wait for autovacuum
            await rig.store.search.unembedded(GENERAL.pool, HashEmbedder.name, 64)
            await rig.store.facts.mark(GENERAL, 0, 100_000)
            await rig.store.facts.backlog(GENERAL.session, 64)
        await rig.store.search.changes({"discord:2:9": Cursor(10**9, 10**9)}, HashEmbedder.name)
        assert 50 < await rig.store.search.backlog({GENERAL.pool: Cursor(950 + HISTORY)}, 20_000) < 70
    assert len(most) > 30
    costly = [f"{rows} rows: {' '.join(sql.split())}" for sql, rows in most.items() if rows > MOST_ROWS]
    assert not costly, "\n".join(costly)
