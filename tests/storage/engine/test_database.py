"""What every database promises, whatever is kept in it."""

import asyncio
import threading

import pytest

from bot.domain.errors import InputError
from storage.engine import migrate
from storage.engine.sqlite.database import READER_CACHE_KIB, Sqlite
from storage.engine.sqlite.locks import holding
from storage.store import open_database, open_store

ADD = "INSERT INTO removals VALUES ($1, 1)"
SERVERS = "SELECT server FROM removals ORDER BY server"


async def servers(database):
    return [row[0] for row in await database.read(lambda tx: tx.rows(SERVERS))]


async def test_a_failed_transaction_changes_nothing_and_spares_its_neighbours(store):
    async def fail(tx):
        await tx.run(ADD, "failed")
        raise KeyError

    works = [lambda tx: tx.run(ADD, "a"), fail, lambda tx: tx.run(ADD, "b")]
    results = await asyncio.gather(*map(store.database.write, works), return_exceptions=True)
    assert [type(result) for result in results] == [int, KeyError, int]
    assert await servers(store.database) == ["a", "b"]


async def test_a_cancelled_transaction_happens_whole_or_not_at_all(store):
    async def pair(tx, number):
        await tx.lock("one")
        await tx.run(ADD, f"{number}a")
        await tx.run(ADD, f"{number}b")

    for number in range(30):
        writing = asyncio.create_task(store.database.write(lambda tx, number=number: pair(tx, number)))
        await asyncio.sleep(number / 10_000)
        writing.cancel()
        await asyncio.wait([writing])
    await store.database.write(lambda tx: pair(tx, "last"))
    kept = await servers(store.database)
    assert "lasta" in kept and [name[:-1] for name in kept[::2]] == [name[:-1] for name in kept[1::2]]


async def test_a_servers_lock_puts_its_writers_in_a_row(store):
    async def count_on(tx):
        await tx.lock("one")
        await tx.run(ADD, f"{await tx.value('SELECT count(*) FROM removals'):02}")

    await asyncio.gather(*(store.database.write(count_on) for _ in range(30)))
    assert await servers(store.database) == [f"{number:02}" for number in range(30)]


async def test_lists_may_be_empty_or_long_and_their_text_stays_text(store):
    names = ["B", "a", 'it\'s "$1" {,} \\ NULL', "수영"]
    await store.database.write(lambda tx: tx.run_many(ADD, [(name,) for name in names]))

    async def found(condition, values):
        sql = f"SELECT server FROM removals WHERE {condition} ORDER BY server"
        return [row[0] for row in await store.database.read(lambda tx: tx.rows(sql, values))]

    assert await found("server IN [$1]", []) == []
    assert await found("server NOT IN [$1]", []) == names
    assert await found("server NOT IN [$1]", ("a", "B")) == names[2:]
    assert await found("server IN [$1]", [*names, "\0", *map(str, range(70_000))]) == names


async def test_ids_are_never_reused_and_changes_are_counted(store):
    add = "INSERT INTO summaries (session, level, position) VALUES ('s', 'chunk', 0)"
    first = await store.database.write(lambda tx: tx.insert(add))
    assert await store.database.write(lambda tx: tx.run("DELETE FROM summaries")) == 1
    assert await store.database.write(lambda tx: tx.run("DELETE FROM summaries WHERE id = $1", first)) == 0
    assert await store.database.write(lambda tx: tx.insert(add)) > first


async def test_a_migration_that_fails_leaves_the_schema_as_it_was(database_target, monkeypatch):
    async with open_store(database_target) as store:
        await store.database.write(lambda tx: tx.run(ADD, "kept"))
        known = migrate.migrations(store.database.dialect)
    steps = ["CREATE TABLE novelty (id BIGINT)", "DELETE FROM removals", "DELETE FROM no_such_table"]
    monkeypatch.setattr(migrate, "migrations", lambda dialect: {**known, 9000: steps})
    with pytest.raises(Exception, match="no_such_table"):
        async with open_store(database_target):
            pass
    del steps[1:]
    async with open_store(database_target) as store:
        assert await servers(store.database) == ["kept"]
        assert await store.database.read(migrate.version) == 9000


async def test_every_older_schema_is_upgraded_step_by_step(database_target):
    database = await open_database(database_target)
    for number in migrate.migrations(database.dialect):
        await database.write(lambda tx, number=number: migrate.upgrade(tx, number))
        assert await database.read(migrate.version) == number
    await database.close()


async def test_a_newer_schema_is_refused(database_target):
    async with open_store(database_target) as store:
        await store.database.write(lambda tx: tx.run("INSERT INTO schema_version VALUES (9000)"))
    with pytest.raises(InputError, match="schema version 9000"):
        async with open_store(database_target):
            pass


async def test_a_sqlite_reader_keeps_few_pages(tmp_path):
    async with open_store(str(tmp_path / "memory.db")) as store:
        assert await store.database.read(lambda tx: tx.value("PRAGMA cache_size")) == -READER_CACHE_KIB


async def test_only_a_write_that_asks_for_it_goes_without_a_sync(tmp_path):
    def level(tx):
        return tx.value("PRAGMA synchronous")

    async with open_store(str(tmp_path / "memory.db")) as store:
        write, normal, full = store.database.write, 1, 2
        assert [await write(level, synced=False), await write(level)] == [normal, full]
        with pytest.raises(Exception, match="no_such_table"):
            await write(lambda tx: tx.run("DELETE FROM no_such_table"), synced=False)
        assert (await asyncio.gather(write(level, synced=False), write(level), write(level, synced=False)))[1] == full


async def test_a_brief_read_sees_nothing_of_a_write_under_way_even_a_cancelled_one(tmp_path):
    begun, may_end = threading.Event(), threading.Event()

    async def slow(tx):
        await tx.run(ADD, "half")
        begun.set()
        may_end.wait(10)

    async def look(tx):
        return await tx.column("SELECT server FROM removals"), threading.current_thread() is threading.main_thread()

    async with open_store(str(tmp_path / "memory.db")) as store:
        assert await store.database.read(look, brief=True) == ([], True)
        writing = asyncio.create_task(store.database.write(slow))
        await asyncio.to_thread(begun.wait)
        writing.cancel()
        await asyncio.wait([writing])
        assert await store.database.read(look, brief=True) == ([], False)
        may_end.set()


@pytest.mark.parametrize("file", ["memory.db", None])
async def test_a_brief_read_that_turns_out_long_leaves_the_event_loop(tmp_path, file):
    async def count_up(tx):
        sql = "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 500000) SELECT max(n) FROM c"
        return await tx.value(sql), threading.current_thread() is threading.main_thread()

    async with open_store(str(tmp_path / file) if file else ":memory:") as store:
        assert await store.database.read(count_up, brief=True) == (500_000, False)
        assert await store.database.write(count_up) == (500_000, False)


async def test_a_read_that_is_cancelled_while_it_connects_does_not_keep_the_file_locked(tmp_path):
    database = await Sqlite.open(str(path := tmp_path / "memory.db"))
    reading = asyncio.create_task(database.read(lambda tx: tx.value("SELECT 1")))
    await asyncio.sleep(0)
    reading.cancel()
    await asyncio.wait([reading])
    await database.close()
    with holding(path, "replace"):
        assert reading.cancelled()
