"""`backup` and `rekey`."""

import os
import random
import resource
import subprocess
import sys
from contextlib import closing

import pytest
import sqlcipher3

from bot.domain.errors import InputError, StorageError
from storage.store import open_store
from storage.tables import text_slots as slots
from tests.fakes.operator import command, execute, files_in, query, raw_key, scribble, texts
from tests.fakes.rig import GENERAL, Rig

FILES = {"memory.db", "memory.db.erasures", "memory.db.lock"}
KEY, NEW, PASSPHRASE = raw_key(1), raw_key(2), "it's a kéy"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data" / "memory.db"


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.db"


async def fill(path, key=""):
    async with Rig(path, database_key=key) as rig:
        await rig.say("The locker code is quokka")


@pytest.mark.only("slack")
async def test_a_backup_of_a_running_bot_brings_its_memory_back_without_what_was_deleted_since(chat, backup):
    await chat.start()
    place = chat.session()
    kept, deleted = await chat.tell(place), await chat.ask(place, "My pin is CANARYPIN77")
    assert (await execute(chat.bot, "backup", backup)).returncode == 0
    later = await chat.tell(place)
    chat.platform.delete(deleted.message)
    await chat.erased("CANARYPIN77")
    await chat.bot.stop()
    done = await execute(chat.bot, "restore", backup)
    assert (done.returncode, done.stderr) == (0, "")
    assert not chat.bot.stores("CANARYPIN77") and not chat.bot.stores(later)
    await chat.start()
    assert kept in await chat.recalls(place)


async def test_a_backup_is_one_private_file_without_hidden_text_or_free_pages(path, backup):
    async with Rig(path) as rig:
        await rig.say("The locker code is quokka")
        hidden = await rig.say("My pin is wombat")
        await rig.service.deleted(GENERAL, [hidden.id])
        for sql in ("PRAGMA secure_delete = 0", "CREATE TABLE t AS SELECT 'numbat' AS a", "DROP TABLE t"):
            await rig.store.database.write(lambda tx, sql=sql: tx.rows(sql))
        assert query(path, "SELECT 1 FROM log WHERE hidden = 1")
        await command(path, "backup", backup)
    assert sorted(file.name for file in backup.parent.iterdir()) == ["backup.db", "data"]
    assert backup.stat().st_mode & 0o777 == 0o600
    data = backup.read_bytes()
    assert b"quokka" in data and b"wombat" not in data and b"numbat" not in data
    assert not query(backup, "SELECT 1 FROM log WHERE hidden = 1")


async def test_a_backup_holds_nothing_past_its_retention(path, backup):
    async with Rig(path) as rig:
        rig.now = 1_000_000_000.0
        await rig.command("set retention 30d")
        await rig.say("My pin is wombat")
    await command(path, "backup", backup)
    assert "wombat" in texts(path) and b"wombat" not in backup.read_bytes()


async def test_a_backup_taken_during_writes_is_one_snapshot(path, backup):
    await fill(path)
    script = (
        "import sqlcipher3, sys\nc = sqlcipher3.connect(sys.argv[1], isolation_level=None)\nfor n in range(10**9):\n"
        "    c.executescript(f\"BEGIN; INSERT INTO partners VALUES ('s', '{n}'); "
        "INSERT INTO removals VALUES ('{n}', 9e12); COMMIT\")\n    n or print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            await command(path, "backup", backup)
        finally:
            writer.kill()
    assert query(backup, "SELECT count(*) FROM partners") == query(backup, "SELECT count(*) FROM removals") != [(0,)]


async def test_the_backup_of_an_encrypted_database_has_its_key(path, backup):
    await fill(path, KEY)
    await command(path, "backup", backup, key=KEY)
    assert b"quokka" not in backup.read_bytes() and "quokka" in texts(backup, KEY)


async def test_a_backup_of_postgresql_is_a_sqlite_file(postgres_url, backup):
    async with Rig(postgres_url) as rig:
        await rig.say("The locker code is quokka")
        await rig.service.deleted(GENERAL, [(await rig.say("My pin is wombat")).id])
        await command(postgres_url, "backup", backup)
    assert b"wombat" not in backup.read_bytes()
    async with Rig(backup) as rig:
        assert "The locker code" in (await rig.command("search quokka")).text
    with pytest.raises(InputError, match="backscroll copy"):
        await command(postgres_url, "restore", backup)


async def test_a_backup_overwrites_nothing_and_invents_no_database(path, backup):
    with pytest.raises(InputError, match="no database"):
        await command(path, "backup", backup)
    assert not files_in(path.parent)
    await fill(path)
    backup.write_text("mine")
    refused = {backup: "exists", path: "exists", f"{path}-wal": "for itself", path.parent: "a folder"}
    for target, cause in (refused | {path.parent / "no" / "b": "no folder", "": "path of a file"}).items():
        with pytest.raises(InputError, match=cause):
            await command(path, "backup", target)
    assert backup.read_text() == "mine"


@pytest.mark.parametrize("key", ["", KEY])
async def test_a_damaged_database_makes_no_backup(path, backup, key):
    await fill(path, key)
    scribble(path, "slots", key)
    with pytest.raises(StorageError, match=r"memory\.db is damaged"):
        await command(path, "backup", backup, key=key)
    assert [file.name for file in backup.parent.iterdir()] == ["data"]


@pytest.mark.parametrize("name", ["backup", "restore", "rekey"])
async def test_a_full_disk_leaves_all_as_it_was(path, backup, name):
    await fill(path)
    await command(path, "backup", backup)
    words = {"backup": [backup.with_name("second.db")], "restore": [backup], "rekey": []}[name]
    before, limits = files_in(backup.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(StorageError, match="disk may be full"):
            await command(path, name, *words, new_key=KEY)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in(backup.parent) == before


@pytest.mark.parametrize("seed", range(3))
async def test_text_erased_after_a_restore_leaves_every_byte(path, backup, seed):
    chance = random.Random(seed)
    sizes = [chance.choice([1, 3, 20, 90, 700]) for _ in range(3000)]

    async def put(tx):
        return [await slots.put(tx, f"zebra{n:04}" * size) for n, size in enumerate(sizes)]

    async with open_store(str(path)) as store:
        ids = await store.database.write(put)
    await command(path, "backup", backup)
    await command(path, "restore", backup)
    async with open_store(str(path)) as store:
        await store.database.write(lambda tx: slots.drop(tx, ids))
    assert b"zebra" not in b"".join(files_in(path.parent).values())


async def test_rekey_encrypts_changes_the_key_and_decrypts(path):
    await fill(path)
    await command(path, "rekey", new_key=KEY)
    assert set(files_in(path.parent)) == FILES
    for file in (path, path.with_name("memory.db.erasures")):
        assert b"discord" not in file.read_bytes() and file.stat().st_mode & 0o777 == 0o600
    await command(path, "rekey", key=KEY, new_key=PASSPHRASE)
    assert "quokka" in texts(path, PASSPHRASE)
    await command(path, "rekey", "--decrypt", key=PASSPHRASE)
    async with Rig(path) as rig:
        assert "The locker code" in (await rig.command("search quokka")).text


@pytest.mark.parametrize("step", ["export", "seal", "swap"])
async def test_a_rekey_that_is_killed_loses_nothing_and_can_be_repeated(path, step):
    await fill(path)
    script = (
        "import os, pathlib, sys, bot.cli.rekey as r\n"
        f"step = r.{step}\nr.{step} = lambda *a: (step(*a), os._exit(9))\n"
        "r.rekey(pathlib.Path(sys.argv[1]), '', sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", script, path, NEW]).returncode == 9
    assert "quokka" in texts(path, NEW if step == "swap" else "")
    await command(path, "rekey", new_key=NEW)
    async with open_store(str(path), NEW):
        assert "quokka" in texts(path, NEW)
    assert set(files_in(path.parent)) == FILES


async def test_a_wrong_or_missing_key_touches_no_byte_even_of_a_killed_bots_log(path, backup):
    await fill(path, KEY)
    script = (
        "import os, sys, storage.engine.sqlite.file as f\nc = f.connect(*sys.argv[1:])\n"
        "c.execute(\"INSERT INTO removals VALUES ('s', 1)\")\nos._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, path, KEY], check=True)
    before = files_in(backup.parent)
    assert before["memory.db-wal"]
    for key in ("", raw_key(3)):
        for words in (["backup", backup], ["rekey"], ["export"]):
            with pytest.raises(InputError, match="BACKSCROLL_DATABASE_KEY"):
                await command(path, *words, key=key, new_key=NEW)
    assert files_in(backup.parent) == before
    await command(path, "rekey", key=KEY, new_key=NEW)
    assert query(path, "SELECT server FROM removals", NEW) == [("s",)]


async def test_rekey_must_be_told_what_to_do(path):
    with pytest.raises(InputError, match="no database"):
        await command(path, "rekey", new_key=KEY)
    await fill(path)
    with pytest.raises(InputError, match="put the new key in BACKSCROLL_NEW_DATABASE_KEY"):
        await command(path, "rekey")
    with pytest.raises(InputError, match="choose one"):
        await command(path, "rekey", "--decrypt", new_key=KEY)


@pytest.mark.parametrize("name", ["restore", "rekey"])
async def test_restore_and_rekey_yield_to_a_program_that_knows_nothing_of_the_lock(path, backup, name):
    await fill(path)
    await command(path, "backup", backup)
    with closing(sqlcipher3.connect(path)) as other:
        other.execute("SELECT * FROM log").fetchall()
        with pytest.raises(InputError, match="is in use"):
            await command(path, name, *[backup] * (name == "restore"), new_key=KEY)


async def test_a_rekey_by_root_leaves_the_database_with_its_owner(path):
    await fill(path)
    owner = os.geteuid() or 65534
    os.chown(path, owner, -1)
    path.with_name("memory.db.lock").unlink()
    await command(path, "rekey", new_key=KEY)
    assert {file.stat().st_uid for file in path.parent.iterdir()} == {owner}
