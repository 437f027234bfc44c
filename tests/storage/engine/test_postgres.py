"""What only PostgreSQL has to get right: several processes, a server that goes away, and its operator's mistakes."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from bot.domain.errors import DisconnectedError, InputError, StorageError
from bot.domain.records import Selection
from storage.engine.postgres import locks as postgres_locks
from storage.engine.postgres.database import CONNECTIONS
from storage.store import open_store
from tests.fakes.postgres import PASSWORD
from tests.fakes.rig import GENERAL
from tests.fakes.stock import NOW, hear

ADD = "INSERT INTO removals VALUES ($1, 1)"
COUNT = "SELECT count(*) FROM removals"
OURS = "FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"


@pytest.fixture
async def stores(postgres_url, monkeypatch):
    """Two processes' views, which race to make the schema."""
    monkeypatch.setattr(postgres_locks, "SETTLING", 0)
    async with AsyncExitStack() as stack:
        yield await asyncio.gather(*(stack.enter_async_context(open_store(postgres_url)) for _ in range(2)))


@pytest.fixture
def pair(stores):
    return [store.database for store in stores]


async def is_free(database, key):
    async with database.exclusive(key) as held:
        return held


async def refusal(url, key=""):
    with pytest.raises((InputError, StorageError)) as caught:
        async with open_store(url, key) as store:
            await store.database.write(lambda tx: tx.run(ADD, "a"))
    assert "hunter" not in str(caught.value) and not caught.value.__cause__
    return caught.value


async def test_a_thousand_keys_need_one_connection_and_each_has_one_holder(pair):
    mine, theirs = pair
    holding, done = asyncio.Barrier(1001), asyncio.Event()

    async def hold(key):
        async with mine.exclusive(key) as held:
            assert held
            await holding.wait()
            await done.wait()

    async with asyncio.TaskGroup() as group:
        for number in range(1000):
            group.create_task(hold(str(number)))
        await holding.wait()
        assert [await is_free(theirs, "7"), await is_free(mine, "7"), await is_free(theirs, "x")] == [0, 0, 1]
        assert await mine.read(lambda tx: tx.value(f"SELECT count(*) {OURS}")) == 4
        done.set()
    assert await is_free(theirs, "7")


async def test_a_cancelled_holder_leaves_no_key_behind(pair):
    async def hold():
        async with pair[0].exclusive("key"):
            await asyncio.Event().wait()

    for steps in range(1, 40, 3):
        holder = asyncio.create_task(hold())
        for _ in range(steps):
            await asyncio.sleep(0)
        holder.cancel()
        await asyncio.wait([holder])
        assert holder.cancelled() and await is_free(pair[1], "key")


async def test_a_restart_interrupts_every_holder_and_then_work_goes_on(pair, postgres):
    database, holding = pair[0], asyncio.Barrier(3)

    async def hold(key):
        async with database.exclusive(key):
            await holding.wait()
            await asyncio.Event().wait()

    holders = asyncio.gather(hold("a"), hold("b"), return_exceptions=True)
    await holding.wait()
    await asyncio.to_thread(postgres.stop, crash=True)
    assert [type(error) for error in await holders] == [DisconnectedError] * 2
    for attempt in (is_free(database, "a"), database.write(lambda tx: tx.run(ADD, "a"))):
        with pytest.raises(DisconnectedError, match="out of reach"):
            await attempt
    await asyncio.to_thread(postgres.start)
    for database in pair:  # the second's idle connection has died unnoticed
        assert await is_free(database, "a") and await database.read(lambda tx: tx.value(COUNT)) == 0


async def test_a_write_that_loses_its_connection_is_undone_and_not_repeated(pair):
    runs = []

    async def work(tx):
        runs.append(await tx.run(ADD, "a"))
        await tx.value("SELECT pg_terminate_backend(pg_backend_pid())")

    with pytest.raises(DisconnectedError):
        await pair[0].write(work)
    assert (runs, await pair[0].read(lambda tx: tx.value(COUNT))) == ([1], 0)


async def test_a_large_batch_can_be_cancelled_while_it_is_being_sent(pair):
    rows = [(f"{number:0100}",) for number in range(20_000)]
    sending = asyncio.Event()

    async def work(tx):
        await tx.run_many(ADD, [("prepares the statement",)])
        sending.set()
        await tx.run_many(ADD, rows)

    writing = asyncio.create_task(pair[0].write(work))
    await sending.wait()
    for _ in range(3):
        await asyncio.sleep(0)
    writing.cancel()
    await asyncio.wait([writing], timeout=30)
    assert writing.cancelled() and await pair[0].read(lambda tx: tx.value(COUNT)) == 0


async def test_a_read_sees_one_snapshot(pair):
    async def twice(tx):
        before = await tx.value(COUNT)
        await pair[1].write(lambda other: other.run(ADD, "a"))
        return before, await tx.value(COUNT)

    assert await pair[0].read(twice) == (0, 0)


async def test_both_sides_of_a_deadlock_end_up_written_once(pair):
    holding = {"a": asyncio.Event(), "b": asyncio.Event()}

    async def cross(tx, first, second):
        await tx.lock(first)
        await tx.run(ADD, first)
        holding[first].set()
        await holding[second].wait()
        await tx.lock(second)

    await asyncio.gather(pair[0].write(lambda tx: cross(tx, "a", "b")), pair[1].write(lambda tx: cross(tx, "b", "a")))
    assert await pair[0].read(lambda tx: tx.value(COUNT)) == 2


async def test_writers_that_wait_for_one_server_do_not_hold_up_another(pair):
    async def while_locked(tx):
        await tx.lock("busy")
        waiting = asyncio.gather(*(pair[1].write(lambda tx: tx.lock("busy")) for _ in range(3 * CONNECTIONS)))
        await asyncio.sleep(0)
        await pair[1].write(lambda tx: tx.lock("quiet"))
        assert not waiting.done()
        return waiting

    await (await pair[0].write(while_locked))


async def test_no_query_finds_erased_words_even_in_the_planners_statistics(stores, postgres, postgres_url):
    for number in range(5):
        await hear(stores[0], number, f"The code is zanzibar {number % 3}.")
    postgres.sql("ANALYZE", postgres_url)
    await stores[1].eraser.erase(Selection(GENERAL.server), thorough=True, jobs_due=())
    assert "zanzibar" not in postgres.sql("TABLE slots; SELECT * FROM pg_stats", postgres_url)
    assert [await stores[1].database.scrub() for _ in range(2)] == [True, False]  # vacuums are spaced out


async def test_racing_processes_never_claim_the_same_job(stores):
    await stores[0].jobs.wake([f"{GENERAL.session}{number}" for number in range(20)], (("summary", NOW),))
    claims = await asyncio.gather(*(store.jobs.claim(["summary"], NOW, NOW, 9, "", []) for store in stores * 10))
    assert len({claim.session for claim in claims}) == 20


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://postgres:hunter3@{address}/postgres", "refused the user name or password"),
        ("postgresql://postgres:{password}@{address}/absent", "/absent does not exist"),
        ("postgresql://postgres:hunter/2@{address}/postgres", "cannot be read"),
        ("postgresql://postgres:{password}@{address}/postgres?sslmode=hunter", "cannot be read"),
        ("postgresql://postgres@{address}/postgres?password=a@hunter", "refused"),
        ("postgresql://postgres:{password}@{address}/postgres?default_transaction_read_only=on", "is read-only"),
    ],
)
async def test_a_wrong_url_is_explained_without_its_password(postgres, url, cause):
    error = await refusal(url.format(address=f"127.0.0.1:{postgres.port}", password=PASSWORD))
    assert cause in str(error)


async def test_a_database_that_cannot_serve_says_what_to_mend(postgres, postgres_url):
    assert "BACKSCROLL_DATABASE_KEY" in str(await refusal(postgres_url, "a key"))
    with postgres.database("ENCODING LATIN1 TEMPLATE template0") as url:
        assert "UTF-8" in str(await refusal(url))
    postgres.sql("CREATE TABLE sessions (id int)", postgres_url)
    assert "another program's" in str(await refusal(postgres_url))
    postgres.sql(f"CREATE USER plain PASSWORD '{PASSWORD}'")
    with postgres.database("OWNER plain") as url:
        as_owner = url.replace("postgres:", "plain:")
        assert "CREATE EXTENSION vector" in str(await refusal(as_owner))
        postgres.sql("CREATE EXTENSION vector", url)
        async with open_store(as_owner) as store:
            assert await store.database.scrub()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("RAISE disk_full", "the disk is full"),
        ("RAISE data_corrupted", "is damaged"),
        ("""RAISE feature_not_supported USING MESSAGE = 'extension "vector" is not available'""", "pgvector"),
    ],
)
async def test_a_fault_that_the_server_reports_is_put_into_words(pair, fault, cause):
    with pytest.raises((StorageError, InputError), match=cause) as caught:
        await pair[0].write(lambda tx: tx.run(f"DO 'BEGIN {fault.replace(chr(39), chr(39) * 2)}; END'"))
    assert not isinstance(caught.value, DisconnectedError)
