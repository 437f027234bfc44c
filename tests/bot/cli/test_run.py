"""`run` and `doctor` as an operator meets them: locks, signals, health, logs, and faults of the database."""

import asyncio
import json
import re
import resource
import signal
import socket
import subprocess
import sys
from contextlib import closing

import aiohttp
import pytest
import sqlcipher3
from prometheus_client.parser import text_string_to_metric_families

from bot.domain import notices
from bot.domain.errors import StorageError
from storage.engine.last_fault import RECENT, Watched
from storage.engine.sqlite import file as sqlite_file
from storage.engine.sqlite.locks import holding
from storage.store import open_store
from tests.fakes.driver import canary, fact
from tests.fakes.fake_openai import Script
from tests.fakes.operator import UNPRIVILEGED, execute, files_in, query, raw_key, scribble
from tests.fakes.rig import Rig

one_platform = pytest.mark.only("discord")


def database(chat):
    return chat.bot.data / "memory.db"


async def logged(chat, pattern):
    return await chat.until(lambda: re.search(pattern, chat.bot.log.read_text()), f"{pattern!r} in the log")


async def start_with_http(chat):
    chat.bot.environment["BACKSCROLL_HTTP"] = "127.0.0.1:0"
    await chat.start()
    chat.address = (await logged(chat, r"/metrics on ([\d.:]+)"))[1]


async def get(chat, path):
    async with aiohttp.ClientSession() as session, session.get(f"http://{chat.address}{path}") as response:
        return response.status, await response.text()


async def health(chat, status):
    async with asyncio.timeout(60):
        while (answer := await get(chat, "/healthz"))[0] != status:
            await asyncio.sleep(0.05)
    return json.loads(answer[1])


async def probe(chat):
    environment = chat.bot.environment | {"BACKSCROLL_HTTP": chat.address}
    words = [sys.executable, "-m", "adapters.health_probe"]
    return await asyncio.to_thread(subprocess.call, words, env=environment, cwd=chat.bot.folder)


@one_platform
async def test_only_a_second_run_restore_and_rekey_are_refused_beside_a_bot_under_any_name_of_its_file(chat):
    await chat.start()
    word = await chat.tell(chat.general)
    (chat.bot.folder / "link.db").symlink_to(database(chat))
    second = await execute(chat.bot, "run", BACKSCROLL_DATABASE="link.db")
    assert second.returncode == 2 and "another `backscroll run` is already using" in second.stderr
    assert word in (await execute(chat.bot, "export")).stdout
    assert (await execute(chat.bot, "backup", "b.db")).returncode == 0
    for words in (["restore", "b.db"], ["rekey"]):
        done = await execute(chat.bot, *words, BACKSCROLL_DATABASE="data/./memory.db", BACKSCROLL_NEW_DATABASE_KEY="k")
        assert done.returncode == 2 and "is in use" in done.stderr
    await chat.bot.kill()  # a lock ends with its process
    await chat.start()
    assert word in await chat.recalls(chat.general)


@one_platform
async def test_nothing_opens_the_database_while_it_is_being_replaced(chat):
    with holding(database(chat), "replace"):
        for done in await asyncio.gather(*(execute(chat.bot, name) for name in ("run", "export"))):
            assert done.returncode == 2 and "rekey" in done.stderr


@pytest.mark.cold_start
async def test_healthz_and_metrics_tell_the_truth_about_the_connection(chat):
    await start_with_http(chat)
    name = chat.platform.name
    await chat.ask(chat.session())
    await chat.settle()
    sound = {"ok": True, "fault": None}
    assert await health(chat, 200) == {"ok": True, "platforms": {name: {"connected": True}}, "database": sound}
    families = text_string_to_metric_families((await get(chat, "/metrics"))[1])
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["backscroll_connected", name] == values["backscroll_turns_total", "answered"] == 1
    assert values["backscroll_tasks",] > 3
    assert await probe(chat) == 0
    await chat.platform.__aexit__()
    assert await health(chat, 503) == {"ok": False, "platforms": {name: {"connected": False}}, "database": sound}
    assert f'backscroll_connected{{platform="{name}"}} 0' in (await get(chat, "/metrics"))[1]
    assert await probe(chat) == 1


@one_platform
async def test_a_taken_port_is_named(chat):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = await execute(chat.bot, "run", BACKSCROLL_HTTP=f"127.0.0.1:{taken.getsockname()[1]}")
    assert done.returncode == 2 and "the port is taken" in done.stderr and not chat.platform.connections


@one_platform
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("moment", [r"\| +bot\.settings\.env", r"\| +numpy\n", "Starting on", r"\| +openai\.types"])
@pytest.mark.cold_start
async def test_a_signal_during_start_up_exits_cleanly(chat, number, moment):
    chat.bot.environment["PYTHONPROFILEIMPORTTIME"] = "1"  # logs each import
    process = chat.bot.process = await chat.bot.spawn("run")
    await logged(chat, moment)
    process.send_signal(number)
    assert await process.wait() == 0 and "Traceback" not in chat.bot.log.read_text()


@one_platform
@pytest.mark.slow
async def test_a_stop_ends_even_with_a_stuck_model_and_a_locked_database_and_the_turn_is_handed_on(chat):
    await chat.start()
    chat.model.scripts.append(Script(gate=(gate := asyncio.Event())))
    message = chat.say(chat.general, fact(canary()))
    await chat.until(lambda: chat.calls(message), "the model call")
    with closing(sqlcipher3.connect(database(chat), isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        await chat.bot.stop()
    gate.set()
    await chat.start()
    await chat.reply(message)


@one_platform
@pytest.mark.cold_start
async def test_run_raises_its_limit_on_open_files(chat):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        await chat.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(chat.bot.process.pid, resource.RLIMIT_NOFILE)[0] == min(hard, 65_536)


@pytest.mark.cold_start
async def test_debug_logs_are_json_and_hold_no_text_and_no_secret(chat):
    variables = {"LOG_LEVEL": "debug", "LOG_FORMAT": "json", "DATABASE_KEY": canary()}
    chat.bot.environment |= {f"BACKSCROLL_{name}": value for name, value in variables.items()}
    await chat.start()
    place = chat.session()
    chat.model.scripts.append(Script(canary()))
    turn = await chat.ask(place, fact(canary()))
    chat.platform.edit(turn.message, fact(canary()))
    await chat.command(chat.general, "remember", text=canary())
    await chat.command(chat.general, "set", setting="timezone", value=canary())
    chat.model.scripts.extend([Script(raw=[f"data: {canary()}\n\n".encode()]), *[Script(status=401)] * 3])
    chat.say(place, fact(canary()))
    await logged(chat, "The reply in .* failed")
    await chat.bot.stop()
    log = chat.bot.log.read_text()
    secrets = [value for name, value in chat.bot.environment.items() if name.endswith(("_TOKEN", "_KEY"))]
    assert not [secret for secret in ("CANARY", "locker", *secrets) if secret in log]
    assert all({"time", "level", "logger", "message"} <= json.loads(line).keys() for line in log.splitlines())


@one_platform
@pytest.mark.slow
async def test_on_a_full_disk_members_and_the_operator_are_told_and_the_bot_recovers_by_itself(chat):
    await start_with_http(chat)
    kept, doomed = await chat.tell(chat.general), await chat.ask(chat.general, fact(word := canary()))
    await chat.settle()
    limits = resource.prlimit(chat.bot.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(chat.bot.process.pid, resource.RLIMIT_FSIZE, (8000, limits[1]))
    chat.say(chat.general, "Anyone there?")
    chat.platform.delete(doomed.message)
    await chat.until(lambda: notices.CANNOT_STORE in chat.posts[-1].text, "the notice")
    assert "disk may be full" in (await health(chat, 503))["database"]["fault"]
    await logged(chat, "disk may be full")
    resource.prlimit(chat.bot.process.pid, resource.RLIMIT_FSIZE, limits)
    await chat.erased(word)
    assert await chat.recalls(chat.general) == {kept}
    await health(chat, 200)
    await logged(chat, "works again")


@one_platform
async def test_a_bot_writes_nothing_once_a_newer_one_has_upgraded_its_database(chat):
    await start_with_http(chat)
    query(database(chat), "INSERT INTO schema_version VALUES (9999)")
    assert "upgrade Backscroll" in (await health(chat, 503))["database"]["fault"]
    chat.say(chat.general, "Anyone there?")
    await chat.until(lambda: chat.posts and notices.CANNOT_STORE in chat.posts[-1].text, "the notice")
    query(database(chat), "DELETE FROM schema_version WHERE version = 9999")
    await health(chat, 200)
    await chat.ask(chat.general)


@one_platform
async def test_healthz_answers_while_the_database_is_locked_and_the_reply_follows_the_lock(chat):
    await start_with_http(chat)
    await health(chat, 200)
    with closing(sqlcipher3.connect(database(chat), isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in (await health(chat, 503))["database"]["fault"]
    await chat.ask(chat.general)


async def test_a_lock_that_outlasts_the_wait_is_named_and_forgotten_once_it_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0.05)
    now = 0
    async with open_store(str(path := tmp_path / "memory.db")) as store:
        watched = Watched(store.database, lambda: now)
        with closing(sqlcipher3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(StorageError, match="locked by another program"):
                await watched.try_writing()
        await watched.try_writing()
        assert "locked" in watched.fault
        now += RECENT
        assert not watched.fault


async def test_a_database_that_cannot_grow_takes_messages_again_once_it_can(tmp_path, caplog):
    async with Rig(tmp_path / "memory.db") as rig:
        await rig.say("The locker code is quokka")
        await rig.store.database.write(lambda tx: tx.rows("PRAGMA max_page_count = 1"))
        await rig.say("long " * 5000)
        assert rig.posted[-1] == notices.CANNOT_STORE and "the disk is full" in caplog.text
        await rig.store.database.write(lambda tx: tx.rows("PRAGMA max_page_count = 1000000"))
        assert "quokka" in await rig.ask()


@pytest.mark.parametrize("key", ["", raw_key(1)], ids=["plain", "encrypted"])
@pytest.mark.parametrize("table", ["slots", "sessions", "terms_data"])
async def test_a_page_that_reads_back_wrong_is_named_and_the_bot_goes_on_once_it_reads_right(
    tmp_path, caplog, key, table
):
    async with (rig := Rig(path := tmp_path / "memory.db", database_key=key)):
        await rig.say("The locker code is quokka")
    sound = path.read_bytes()
    scribble(path, table, key)
    async with rig:
        await rig.say("Hello")
        assert rig.posted[-1] == notices.CANNOT_STORE and "is damaged" in caplog.text
        with path.open("r+b") as file:
            file.write(sound)
        assert "quokka" in await rig.ask()


def read_only_file(path):
    path.chmod(0o400)


def read_only_folder(path):
    path.parent.chmod(0o500)


FAULTS = {
    "read-only file": (read_only_file, 1, "read-only"),
    "read-only folder": (read_only_folder, 1, "read-only"),
    "garbage": (lambda path: path.write_bytes(b"junk" * 5000), 2, "damaged"),
    "truncated": (lambda path: path.write_bytes(path.read_bytes()[:9000]), 1, "backscroll restore"),
    "newer schema": (lambda path: query(path, "INSERT INTO schema_version VALUES (9999)"), 2, "upgrade Backscroll"),
}


@one_platform
@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_of_the_database_at_the_start_gets_one_message_and_changes_nothing(chat, fault):
    async with Rig(database(chat)) as rig:
        await rig.say("The locker code is quokka")
    harm, status, words = FAULTS[fault]
    harm(database(chat))
    before = files_in(chat.bot.data)
    run, doctor = [await execute(chat.bot, name, prefix=UNPRIVILEGED) for name in ("run", "doctor")]
    assert run.returncode == status and words in run.stderr and run.stderr.count("\n") == 1
    assert doctor.returncode == 1 and re.search(f"FAULT database: .*{words}", doctor.stdout)
    assert files_in(chat.bot.data) == before


async def test_doctor_passes_a_sound_set_up_and_creates_nothing(chat):
    done = await execute(chat.bot, "doctor", BACKSCROLL_EMBEDDINGS="openai")
    assert done.returncode == 0 and done.stdout.splitlines()[-1].startswith("No faults."), done.stdout
    for subject in (chat.platform.name, "database", "model", "tokenizer", "embeddings"):
        assert f"ok    {subject}" in done.stdout.lower()
    assert not files_in(chat.bot.data) and not chat.platform.connections


@one_platform
async def test_doctor_lists_every_fault_with_its_mend(chat):
    async with Rig(database(chat)) as rig:
        await rig.say("The locker code is quokka")
    scribble(database(chat), "usage")
    database(chat).chmod(0o644)
    wrong = {"DISCORD_TOKEN": "wrong", "BACKSCROLL_EMBEDDINGS": "local", "BACKSCROLL_EMBEDDING_MODEL": "."}
    done = await execute(chat.bot, "doctor", **wrong)
    assert done.returncode == 1 and done.stdout.splitlines()[-1].startswith("4 faults to mend")
    for mend in ("DISCORD_TOKEN", "chmod 600", "backscroll restore", "BACKSCROLL_EMBEDDINGS=off"):
        assert mend in done.stdout
    assert database(chat).stat().st_mode & 0o777 == 0o644


@one_platform
async def test_doctor_and_healthz_check_postgresql(chat, postgres, postgres_url):
    chat.bot.environment["BACKSCROLL_DATABASE"] = postgres_url
    assert "ok    database: PostgreSQL answers" in (await execute(chat.bot, "doctor")).stdout
    assert postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'", postgres_url) == "0"
    await start_with_http(chat)
    await health(chat, 200)
    await asyncio.to_thread(postgres.stop)
    assert not (await health(chat, 503))["database"]["ok"]
