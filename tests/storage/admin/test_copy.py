"""`copy`, between real SQLite files and a real PostgreSQL server."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest

from bot.domain.errors import InputError, StorageError
from bot.domain.records import Cursor
from storage.admin.copy import End, copy
from storage.engine import migrate
from storage.store import open_database, open_store
from tests.fakes.rig import GENERAL, JOON, RANDOM, Rig
from tests.fakes.stock import stock, tables

AWKWARD = '수영 🏊 it\'s "quoted" $1 \\x00 ; -- \t\ufffd and ' + "long " * 3000


@pytest.fixture
async def source(tmp_path):
    async with open_store(path := str(tmp_path / "source.db")) as store:
        await stock(store, AWKWARD)
    return path


async def contents(target, key=""):
    async with open_store(target, key) as store:
        pools = {place.pool: Cursor() for place in await store.sessions.all()}
        return (
            [await store.history.page(place.session, (0, 0), 1000) for place in await store.sessions.all()],
            await store.search.changes(pools, "model"),
            await store.search.postings(GENERAL.server, ["locker", "수영"]),
            await store.reply_sources.last([GENERAL.session]),
            await store.summaries.head(GENERAL.session),
        )


async def is_empty(target):
    if "://" not in target and not Path(target).exists():
        return True
    database = await open_database(target)
    try:
        return not await database.read(migrate.version)
    finally:
        await database.close()


def backscroll(*arguments, cwd, **variables):
    environment = {"HOME": str(cwd), **{f"BACKSCROLL_{name.upper()}": value for name, value in variables.items()}}
    command = [os.environ["BACKSCROLL_BIN"], *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


async def test_every_table_survives_a_round_trip_through_postgres(source, postgres_url, tmp_path):
    before = Path(source).read_bytes()
    there = await copy(source, postgres_url)
    back = await copy(postgres_url, returned := str(tmp_path / "returned.db"), "", "a key")
    assert there == back
    assert Path(source).read_bytes() == before
    assert [table for table, tally in there.items() if not tally.rows] == []
    assert set(there) == await tables(postgres_url) - {"schema_version", "free_slots", "journal_mark"}
    assert await contents(source) == await contents(postgres_url) == await contents(returned, "a key")
    assert b"locker" not in Path(returned).read_bytes()
    assert Path(returned).stat().st_mode & 0o077 == 0


async def test_the_id_of_an_erased_message_is_never_given_again(database_target, postgres, tmp_path):
    async with Rig(database_target) as rig:
        await rig.say("Kept.")
        await rig.say("Erased.", RANDOM)
        last = await rig.store.database.read(lambda tx: tx.value("SELECT max(id) FROM log"))
        await rig.command("wipe here confirm", RANDOM)
        await rig.work()
    with postgres.database() as url:
        for target in (url, str(tmp_path / "copy.db")):
            await copy(database_target, target)
            async with Rig(target) as rig:
                said = await rig.say("New.", RANDOM, JOON)
                assert (await rig.store.history.find(RANDOM.session, said.id)).id > last


async def test_a_copy_on_sqlite_still_erases_every_byte(source, postgres_url, tmp_path):
    await copy(source, postgres_url)
    await copy(postgres_url, str(path := tmp_path / "copy" / "memory.db"))
    assert b"locker" in path.read_bytes()
    async with Rig(path) as rig:
        await rig.command("wipe server confirm")
        await rig.work()
        assert not any(b"locker" in file.read_bytes() for file in path.parent.iterdir())


async def test_a_target_that_holds_anything_is_refused_and_one_that_was_only_opened_is_not(source, database_target):
    async with open_store(database_target):
        pass
    await copy(source, database_target)
    with pytest.raises(InputError, match="is not empty"):
        await copy(source, database_target)
    assert await contents(database_target) == await contents(source)


async def test_another_programs_database_is_not_a_target(source, database_target):
    database = await open_database(database_target)
    await database.write(lambda tx: tx.run("CREATE TABLE invoices (id BIGINT)"))
    await database.close()
    with pytest.raises(InputError, match="is not empty"):
        await copy(source, database_target)


async def test_a_table_that_the_target_would_lack_stops_the_copy(source, database_target):
    async with open_store(source) as store:
        await store.database.write(lambda tx: tx.run("CREATE TABLE novelty (id BIGINT)"))
    with pytest.raises(InputError, match="novelty"):
        await copy(source, database_target)
    assert await is_empty(database_target)


async def test_an_interrupted_copy_leaves_the_source_whole_and_can_be_run_again(source, database_target):
    before, batches = Path(source).read_bytes(), []

    def interrupt(rows):
        batches.append(rows)
        if len(batches) == 8:
            copying.cancel()

    copying = asyncio.create_task(copy(source, database_target, progress=interrupt))
    with pytest.raises(asyncio.CancelledError):
        await copying
    assert Path(source).read_bytes() == before and await is_empty(database_target)
    await copy(source, database_target)
    assert await contents(database_target) == await contents(source)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
async def test_a_signal_in_the_middle_of_the_command_leaves_the_target_empty(source, postgres, postgres_url, stop):
    async with open_store(source) as store:
        graves = [(GENERAL.session, f"gone-{number}") for number in range(100_000)]
        await store.database.write(lambda tx: tx.run_many("INSERT INTO tombstones VALUES ($1, $2)", graves))
    command, folder = [os.environ["BACKSCROLL_BIN"], "copy", source, postgres_url], Path(source).parent
    with subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}) as process:
        try:
            while not postgres.sql("""SELECT 1 FROM pg_stat_activity WHERE query LIKE 'INSERT INTO "tombstones%'"""):
                assert process.poll() is None
            process.send_signal(stop)
            assert process.wait(30) in (130, -signal.SIGKILL)
        finally:
            process.kill()
    assert await is_empty(postgres_url)


async def test_a_changed_value_fails_the_checksum_and_nothing_is_kept(source, database_target, monkeypatch):
    write = End.write

    async def garble(self, table, columns, rows):
        await write(self, table, columns, [(*row[:-1], "x") for row in rows] if table == "settings" else rows)

    monkeypatch.setattr(End, "write", garble)
    with pytest.raises(StorageError, match="table settings differs"):
        await copy(source, database_target)
    assert await is_empty(database_target)


async def test_what_is_written_during_a_copy_is_left_out_whole(postgres, postgres_url, source, tmp_path):
    await copy(source, postgres_url)
    wipe = "DELETE FROM log; DELETE FROM slots; DELETE FROM terms; DELETE FROM vectors"
    await copy(postgres_url, target := str(tmp_path / "copy.db"), progress=lambda _: postgres.sql(wipe, postgres_url))
    assert await contents(target) == await contents(source)


async def test_an_old_schema_is_copied_as_it_is(tmp_path, database_target):
    database = await open_database(old := str(tmp_path / "old.db"))
    await database.write(lambda tx: migrate.upgrade(tx, 1))
    await database.write(lambda tx: tx.run("INSERT INTO removals VALUES ('discord:1', 5)"))
    await database.close()
    assert "facts" not in await copy(old, database_target)
    async with open_store(database_target) as store:
        assert await store.servers.removed_by(5) == ["discord:1"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("missing.db", "new.db"), "no database file"),
        (("source.db", "./source.db"), "the same database"),
        (("source.db", ":memory:"), "keeps nothing"),
        (("source.db", "mysql://user:secret@127.0.0.1/x"), "got a mysql:// URL"),
        (("source.db", "."), "is a folder"),
    ],
)
async def test_bad_names_get_a_clear_message_and_make_no_file(source, tmp_path, monkeypatch, names, cause):
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=cause):
        await copy(*names)
    assert set(tmp_path.iterdir()) == before


async def test_the_command_reads_with_one_key_and_writes_with_the_new_one(source, tmp_path):
    await copy(source, str(tmp_path / "locked.db"), "", "old")
    done = backscroll("copy", "locked.db", "new.db", cwd=tmp_path, database_key="old", new_database_key="new")
    assert done.returncode == 0 and "Copied and verified" in done.stdout, done.stderr
    assert await contents(str(tmp_path / "new.db"), "new") == await contents(source)
