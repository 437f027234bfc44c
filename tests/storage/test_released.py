"""What each release stored opens whole, whatever migrations have come since. See tests/fixtures/README.md."""

import hashlib
import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import pytest

from bot.domain.messages import Incoming, Said
from bot.domain.places import Place
from bot.import_export import entries_of, history_line, seed
from storage.admin.copy import copy, postgres_end, sqlite_end
from storage.engine.migrate import migrations, version
from storage.store import is_postgres, open_store
from tests.bot.forgetting.test_rules import stored
from tests.fakes.forgetting import HashEmbedder, canaries, derived
from tests.fakes.imported import read_entries
from tests.fakes.operator import command, query, texts
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, Rig

KEY = "correct horse battery staple"
PRIVATE, LONG = Place("discord:1:14", GENERAL.session, private=True), Place("discord:1:15")
NEWS, WIPED = Place("discord:1:18"), Place("discord:1:19")
# Later migrations change these on purpose: every start checks for what was missed, and reads a gap for commands first.
CHANGED = ("absences.returned", "backfills.purpose", "backfills.archived")
SLACK_THREAD = Place("slack:T1:C1:1700000000.000100", "slack:T1:C1")


@dataclass
class Release:
    commit: str
    schema: int
    now: float  # A bot that starts at this time is not too late for the turns that are open.

    @property
    def folder(self):
        return Path(__file__).parents[1] / "fixtures" / self.commit

    @property
    def history(self):
        return (self.folder / "history.jsonl").read_text("utf-8").splitlines()

    def bot_on(self, target, key=""):
        rig = Rig(target, HashEmbedder(), database_key=key)
        rig.now, rig.model.derive = self.now, derived
        for _ in range(200):  # past the ids that are stored
            rig.said("")
            next(rig.platform._ids)
        return rig


FIRST, SECOND = Release("a5e21e5", 4, 1_700_000_000.0), Release("146ada6", 8, 1_700_002_800.0)


@pytest.fixture(params=[FIRST, SECOND], ids=lambda release: release.commit)
def release(request):
    return request.param


@pytest.fixture
def released(release, tmp_path):
    return lambda name: shutil.copyfile(release.folder / f"{name}.sqlite", tmp_path / f"{name}.db")


@pytest.fixture
async def old(request, released):
    """A database at the release's schema, and its key. `copy` gives PostgreSQL the schema of its source."""
    if request.param == "postgres":
        await copy(str(released("plain")), url := request.getfixturevalue("postgres_url"))
        return url, ""
    return str(released(request.param)), KEY * request.param.startswith("encrypted")


def on(*names):
    return pytest.mark.parametrize("old", names, indirect=True)


async def contents(target, key="", columns=None):
    """The schema's version, its columns, and each table's rows in those columns."""
    opened = postgres_end(target, writing=False) if is_postgres(target) else sqlite_end(target, key, writing=False)
    async with opened as end:
        columns = columns or await end.tables()
        rows = {
            table: Counter([row async for batch in end.read(table, names) for row in batch])
            for table, names in columns.items()
        }
        return await version(end.tx), columns, rows


async def exported(rig):
    places = await rig.store.sessions.all()
    return [history_line(entry) for place in places async for entry in entries_of(rig.core, place.session)]


def test_the_released_migrations_are_unchanged(release):
    sums = dict(reversed(line.split()) for line in (release.folder / "migrations.sha256").read_text().splitlines())
    found = [file for file in files("storage").joinpath("migrations").iterdir() if int(file.name[:4]) <= release.schema]
    assert {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in found} == sums


async def test_the_database_has_every_kind_of_row(release, released):
    _, columns, rows = await contents(str(path := released("plain")))
    assert [table for table in columns if not rows[table]] == []
    added = {
        "kind FROM sources": "note summary recent recalled fact batch quoted erased version read cited",
        "kind FROM jobs": "summary facts vectors past",
        "purpose FROM backfills": "gap learn",
        "returned IS NULL FROM absences": "0 1",
        "unasked FROM turns": "0 1",
        "unread > 0 FROM sessions": "0 1",
        "learned IS NULL FROM sessions": "0 1",
        "digested > 0 FROM sessions": "0 1",
    }
    first = {
        "role FROM log": "user assistant note",
        "origin FROM log": "addressed overheard fetched imported own",
        "hidden FROM log": "0 1",
        "kind FROM sources": "note summary recent recalled fact batch quoted erased version",
        "level FROM summaries": "chunk section digest",
        "slot IS NULL FROM summaries": "0 1",
        "kind FROM jobs": "summary facts vectors",
        "failures > 0 FROM jobs": "0 1",
        "opted_out FROM members": "0 1",
        "substr(session, 1, instr(session, ':') - 1) FROM sessions": "discord slack terminal",
    }
    for kinds, expected in (first if release is FIRST else first | added).items():
        assert {str(kind) for (kind,) in query(path, f"SELECT DISTINCT {kinds}")} == set(expected.split()), kinds


@on("plain", "encrypted", "plain-backup", "encrypted-backup", "postgres")
async def test_the_migrations_keep_every_row_and_column(release, old):
    _, columns, _ = await contents(*old)
    columns = {table: [name for name in names if f"{table}.{name}" not in CHANGED] for table, names in columns.items()}
    columns.pop("reindexing", None)  # Its row goes when that work is done.
    schema, _, before = await contents(*old, columns)
    async with open_store(*old) as store:
        newest = max(migrations(store.database.dialect))
    upgraded, _, after = await contents(*old, columns)
    assert (schema, upgraded) == (release.schema, newest)
    # The keyword index may be made anew, so it is judged by what it finds.
    assert {table: lost for table in columns if table != "terms" and (lost := before[table] - after[table])} == {}
    assert after["log"] == before["log"]


@on("plain", "encrypted", "postgres")
async def test_it_exports_recalls_and_erases(release, old):
    async with release.bot_on(*old) as rig:
        rig.core.platforms["slack"] = rig.platform
        assert await exported(rig) == release.history
        for words, found in {"locker": "zq1x", "수영": "수영", "cafe": "Café", "C++": "Café", "party": "zq8x"}.items():
            assert found in (await rig.command(f"search {words}")).text, words
        assert "likes zq6x" in (await rig.command("facts", RANDOM)).text
        assert b"What do I like?" in (await rig.command("prompt", RANDOM)).files[0].data
        assert "forget-me" in (await rig.command("audit")).text

        prompt = await rig.ask("What is the locker code?", Place("discord:1:17", GENERAL.session))
        assert prompt.startswith("Sei höflich.\n")
        assert "\n[Pinned notes]\nAda: Standup is at nine\nMina: Official: bring cake\n" in prompt
        assert "The locker code is zq1x" in prompt and "zq2x" not in prompt and "bonus" not in prompt
        assert "zq2x" in await rig.ask(place=PRIVATE)
        assert "zq4x" in await rig.ask(place=SLACK_THREAD)
        assert "zq6x" in await rig.ask("What do I like?", RANDOM)
        await rig.work()
        assert "zq7x" in await rig.ask(place=LONG)
        assert "zq9x" not in await stored(rig)

        await rig.service.deleted(GENERAL, ["1000"])
        assert "zq1x" not in await stored(rig)
        await rig.command("forget-me confirm", by=MINA)
        await rig.work()
        assert sorted(canaries(await stored(rig))) == ["zq3x", "zq4x", "zq5x"]  # those of other servers


@pytest.mark.parametrize("release", [SECOND], ids=[SECOND.commit])
@on("plain", "postgres")
async def test_its_learning_catch_up_notes_digest_and_wipe_go_on(release, old):
    async with release.bot_on(*old) as rig:
        store, server = rig.store, GENERAL.server
        progress = [(NEWS.session, "", 1), (WIPED.session, "the bot may not read it", 1)]
        assert await store.backfills.progress(server) == progress
        tour = await store.history.find(NEWS.session, (await store.backfills.next(server, rig.now)).page)
        (chunk,) = await store.chunk_points.holding([tour.id])
        assert [(text, list(cited)) for text, cited in chunk.points] == [("Joon liked the tour.", [tour.id])]
        gap = await store.backfills.next(SLACK_THREAD.server, rig.now)
        assert (gap.purpose, gap.since) == ("commands", FIRST.now + 13)
        assert await store.digests.is_done(NEWS.session, release.now)
        late = Said("1", MINA, "Sent before the wipe: zq95x", FIRST.now)
        await rig.service.receive(Incoming(WIPED, late, addressed=True))
        await rig.command("forget-me confirm", by=ADA)
        await rig.command("forget-me confirm", by=JOON)
        assert not re.search("zq95x|tour|ferry", await stored(rig))


@on("plain", "postgres")
async def test_its_open_turns_end_in_one_post_each(release, old):
    async with release.bot_on(*old) as rig:
        for session in await rig.store.turns.open_sessions(rig.now):
            rig.service.scheduler.resume(Place(session))
        await rig.service.idle()
        assert sorted(rig.posted) == [
            "Not posted yet",
            "Noted.",
            *["Unasked, and not posted yet"] * (release is SECOND),
        ]


async def test_its_exported_lines_come_back_as_they_were(release):
    async with release.bot_on(":memory:") as rig:
        await seed(rig.core, list(read_entries(release.folder / "history.jsonl")))
        assert list(map(json.loads, await exported(rig))) == list(map(json.loads, release.history))


@pytest.mark.parametrize(
    ("name", "present"),
    [("plain", "missing"), ("plain", "released"), ("plain", "upgraded, then lost"), ("encrypted", "newer")],
)
async def test_its_backup_is_restored_and_later_erasures_are_applied_again(release, released, tmp_path, name, present):
    key, backup = KEY * (name == "encrypted"), released(f"{name}-backup")
    path = tmp_path / "new.db" if present == "missing" else released(name)
    if present not in ("missing", "released"):
        async with release.bot_on(path, key) as rig:
            await rig.service.deleted(GENERAL, ["1000"])
            await rig.say("Said after the backup: zq50x", by=JOON)
    if present.endswith("lost"):  # Its journal also has what was erased before the upgrade.
        path.unlink()
    assert await command(path, "restore", backup, key=key) == 0
    gone = {"missing": set(), "released": {"zq9x"}}.get(present, {"zq1x", "zq9x"})
    assert set(canaries(texts(path, key))) == {f"zq{number}x" for number in range(1, 10)} - gone
    assert backup.read_bytes() == (release.folder / f"{name}-backup.sqlite").read_bytes()
    if present == "released":
        async with release.bot_on(path) as rig:
            assert await exported(rig) == release.history


async def test_it_is_copied_to_postgresql_and_back(release, released, postgres_url, tmp_path):
    await copy(str(released("encrypted")), postgres_url, KEY)
    async with release.bot_on(postgres_url) as rig:
        lines = await exported(rig)
    await copy(postgres_url, back := str(tmp_path / "back.db"))
    async with release.bot_on(back) as rig:
        assert await exported(rig) == lines == release.history
