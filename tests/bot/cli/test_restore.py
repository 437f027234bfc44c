"""`restore` puts a backup back, but not what was taken back since."""

import asyncio
import re
import shutil
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from bot.domain.errors import InputError, StorageError
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.forgetting.erase import erase_removed_servers
from bot.forgetting.retention import expire_everywhere
from storage.admin.doctor import check_file
from storage.engine.sqlite.file import journal_file
from tests.fakes.operator import command, files_in, query, raw_key, scribble, texts
from tests.fakes.rig import GENERAL, JOON, MINA, RANDOM, THREAD, Rig, text_of

OLD, NEW = raw_key(1), raw_key(2)


def echo(request):
    return "Heard " + " ".join(sorted(set(re.findall(r"wombat|quokka|numbat", text_of(request)))))


class Site:
    def __init__(self, folder):
        (folder / "data").mkdir()
        self.path, self.backup = folder / "data" / "memory.db", folder / "backup.db"
        self.journal, self.lost = journal_file(self.path), ""
        self.rig = Rig(self.path)
        self.rig.model.reply = self.rig.model.derive = echo

    async def back_up(self, **keys):
        await command(self.path, "backup", self.backup, **keys)

    async def restore(self, **keys):
        if self.lost:
            {"database": self.path, "journal": self.journal}[self.lost].unlink()
        assert await command(self.path, "restore", self.backup, **keys) == 0

    @asynccontextmanager
    async def rewound(self):
        """Mina's secret is in a reply, a summary and a prompt at the backup. The body then changes something."""
        async with self.rig as rig:
            await rig.command("tokens 60")
            await rig.say("The locker code is quokka", RANDOM, JOON)
            secret = await rig.say("My pin is wombat")
            for number in range(6):
                await rig.say(f"Small talk number {number} about the grey weather", by=JOON)
                await rig.work()
            await self.back_up()
            assert query(self.backup, "SELECT 1 FROM summaries s JOIN texts t ON t.id = s.slot AND body LIKE '%womb%'")
            yield rig, secret
        await self.restore()

    def holds(self, word):
        return word.encode() in b"".join(files_in(self.path.parent).values())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(params=["database", "journal"])
def either_lost(site, request):
    """Either file is enough. A database without a journal is also what an earlier release leaves."""
    site.lost = request.param


async def expire(rig, _):
    await rig.command("set retention 1d channel")
    rig.now += 2 * 86_400
    await expire_everywhere(rig.core)
    await rig.command("set retention 36500d channel")


CAUSES = {
    "delete": lambda rig, secret: rig.service.deleted(GENERAL, [secret.id]),
    "edit": lambda rig, secret: rig.edit(secret, "My pin is numbat"),
    "forget-me": lambda rig, secret: rig.command("forget-me confirm", by=MINA),
    "wipe": lambda rig, secret: rig.command("wipe here confirm"),
    "channel deleted": lambda rig, secret: rig.service.place_deleted(GENERAL),
    "retention": expire,
}


@pytest.mark.parametrize(("lost", "scrubbed"), [("database", False), ("journal", False), ("", True)])
@pytest.mark.parametrize("cause", CAUSES)
async def test_what_was_erased_since_the_backup_stays_erased_with_all_that_drew_on_it(
    site, cause, lost, scrubbed, capsys
):
    site.lost = lost
    async with site.rewound() as (rig, secret):
        await CAUSES[cause](rig, secret)
        if scrubbed:
            await rig.work()
    assert not site.holds("wombat") and site.holds("quokka")
    assert site.holds("numbat") == (cause == "edit" and lost != "database")
    assert site.holds("Small talk") == (cause not in ("wipe", "channel deleted", "retention"))
    assert "Warning" not in capsys.readouterr().err


async def test_with_no_erasure_a_restore_gives_exactly_the_backups_messages(site, either_lost):
    async with site.rewound() as (rig, _):
        await rig.say("Later, a numbat")
        await rig.command("opt-out", by=MINA)
    assert texts(site.path) == texts(site.backup)
    async with site.rig as rig:
        assert await rig.store.members.opted_out(GENERAL.server, MINA.id)


@pytest.mark.parametrize("words", ["opt-out", "forget-me confirm"])
async def test_a_members_words_stay_out_of_a_forward_and_the_forwarders_stay_in(site, either_lost, words):
    async with site.rig as rig:
        await rig.say("The locker code is quokka", by=JOON, forwards=(rig.said("My pin is wombat"),))
        await site.back_up()
        await rig.command(words, by=MINA)
    await site.restore()
    assert "The locker code is quokka" in texts(site.path) and not site.holds("wombat")


async def test_the_root_of_a_deleted_thread_loses_only_its_title(site, either_lost):
    async with site.rig as rig:
        root = await rig.say("The locker code is quokka", by=JOON)
        await rig.service.edited(GENERAL, root.with_title("wombat"))
        await site.back_up()
        await rig.service.place_deleted(Place(f"{GENERAL.server}:{root.id}", GENERAL.session))
    await site.restore()
    assert "The locker code is quokka" in texts(site.path) and not site.holds("wombat")


async def test_a_member_who_opted_in_again_stays_in(site, either_lost):
    async with site.rig as rig:
        await rig.command("opt-out", by=MINA)
        await site.back_up()
        rig.now += 1
        await rig.command("opt-in", by=MINA)
    await site.restore()
    assert query(site.path, "SELECT opted_out FROM members") == [(0,)]


async def test_erasures_outlive_two_restores_and_the_audit_log_keeps_them(site, either_lost):
    async with site.rewound() as (rig, _):
        await rig.command("forget-me confirm", by=MINA)
    await site.restore()
    assert not site.holds("wombat")
    assert query(site.path, "SELECT actor_id FROM audit WHERE action = 'forget-me'") == [(MINA.id,)]


async def test_a_forget_me_in_a_database_that_was_started_afresh_reaches_the_backup(site):
    async with site.rewound():
        pass
    for file in (site.path, site.journal):
        file.unlink()
    async with site.rig as rig:
        rig.now += 1
        await rig.command("forget-me confirm", by=MINA)
    await site.restore()
    assert query(site.path, "SELECT name FROM settings") == [("tokens",)]
    assert not site.holds("wombat") and site.holds("quokka")


async def test_a_delete_reaches_the_backup_after_slack_has_given_the_channel_a_new_id(site, either_lost):
    old, new = Place("slack:T1:C1"), Place("slack:T1:G1")
    async with site.rig as rig:
        rig.core.platforms["slack"] = rig.platform
        await rig.say("The locker code is quokka", old)
        secret = await rig.say("My pin is wombat", old)
        await site.back_up()
        await rig.service.channel_moved(old.session, new.session)
        await rig.service.deleted(new, [secret.id])
    await site.restore()
    assert not site.holds("wombat") and site.holds("quokka")
    assert query(site.path, "SELECT DISTINCT session FROM log") == [(new.session,)]


async def test_a_removal_and_a_new_invitation_both_outlive_a_restore(site, either_lost):
    async with site.rewound() as (rig, _):
        await rig.service.removed(GENERAL.server)
    assert query(site.path, "SELECT server FROM removals") == [(GENERAL.server,)]
    site.backup.unlink()
    await site.back_up()
    async with site.rig as rig:
        await rig.service.joined(GENERAL.server)
    await site.restore()
    assert not query(site.path, "SELECT server FROM removals") and site.holds("quokka")


async def test_a_turn_that_was_open_at_the_backup_is_not_answered_again(site):
    async with site.rig as rig:
        gate = asyncio.Event()
        rig.model.reply = lambda _: asyncio.ensure_future(answer())

        async def answer():
            await gate.wait()
            return "Noted."

        await rig.send("Hello")
        await site.back_up()
        gate.set()
        await rig.service.idle()
    await site.restore()
    assert query(site.backup, "SELECT 1 FROM turns") and not query(site.path, "SELECT 1 FROM turns")


HARMS = {
    "missing": lambda path: path.unlink(),
    "header": lambda path: path.write_bytes(b"x" * 200 + path.read_bytes()[200:]),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "page": lambda path: scribble(path, "usage"),
    "newer": lambda path: query(path, "INSERT INTO schema_version VALUES (9999)"),
}


@pytest.mark.parametrize("journal", [True, False])
@pytest.mark.parametrize("harm", HARMS)
async def test_an_unusable_database_is_kept_aside_and_without_its_journal_salvaged(site, harm, journal, capsys):
    async with site.rig as rig:
        await rig.say("The locker code is quokka")
        secret = await rig.say("My pin is wombat")
        await site.back_up()
        await rig.service.deleted(GENERAL, [secret.id])
    HARMS[harm](site.path)
    site.lost = "" if journal else "journal"
    harmed = [site.path.read_bytes()] if site.path.exists() else []
    await site.restore()
    assert ("Erased text may be back" in capsys.readouterr().err) == (not journal)
    assert [file.read_bytes() for file in site.path.parent.glob("*.aside-*[0-9]")] == harmed
    assert "quokka" in texts(site.path)
    assert ("wombat" not in texts(site.path)) == (journal or harm in ("page", "newer"))


async def test_later_settings_mutes_and_spending_outlast_a_restore(site, either_lost):
    def state():
        tables = "settings", "usage", "audit"
        rows = [query(site.path, f"SELECT * FROM {table}") for table in tables]
        return rows, query(site.path, "SELECT session FROM sessions WHERE muted")

    async with site.rig as rig:
        rig.now = time.time()
        for words in ("set reach server", "set retention 30d", "set listen all channel"):
            await rig.command(words)
        await rig.say("The locker code is quokka")
        await site.back_up()
        await rig.say("Later, a numbat")
        await rig.command("mute", THREAD)
        for words in ("unset reach", "set retention 7d", "set respond off channel"):
            rig.now += 1
            await rig.command(words)
    before = state()
    assert {row[2:] for row in before[0][0]} == {("retention", "7d"), ("listen", "all"), ("respond", "off")}
    await site.restore()
    assert state() == before and before[1] == [(THREAD.session,)]


async def test_an_edit_whose_text_was_lost_with_the_database_gets_it_from_the_platform(site):
    site.lost = "database"
    async with site.rewound() as (rig, secret):
        await rig.edit(secret, "My pin is numbat")
    async with site.rig as rig:
        await rig.edit(secret, "My pin is numbat")
    assert site.holds("numbat") and not site.holds("wombat")


async def test_a_server_that_was_erased_after_the_bots_removal_stays_erased(site):
    site.lost = "database"
    async with site.rewound() as (rig, _):
        await rig.service.removed(GENERAL.server)
        rig.now += 365 * 86_400
        await erase_removed_servers(rig.core)
    for table in ("log", "settings", "sessions", "audit", "usage", "removals"):
        assert query(site.path, f"SELECT * FROM {table}") == [], table


async def test_an_ordinary_turn_writes_nothing_to_the_journal_and_an_erasure_is_there_at_once(site):
    def journal():
        return [file.read_bytes() for file in (site.journal, site.journal.with_name(f"{site.journal.name}-wal"))]

    async with site.rig as rig:
        before = journal()
        secret = await rig.say("My pin is wombat")
        await rig.work()
        assert journal() == before
        await rig.edit(secret, "My pin is numbat")
        await rig.command("forget-me confirm", by=MINA)
        assert (secret.id,) in query(site.journal, "SELECT external_id FROM kept_tombstones")
        assert not re.search(b"wombat|numbat|Mina", b"".join(journal()))
        assert site.journal.stat().st_mode & 0o777 == 0o600


async def test_a_torn_last_write_costs_the_journal_nothing_earlier(site, tmp_path):
    async with site.rig as rig:
        await rig.say("The locker code is quokka")
        secret = await rig.say("My pin is wombat")
        await site.back_up()
        await rig.service.deleted(GENERAL, [secret.id])
        await rig.command("opt-out", by=JOON)
        files = {name: data for name, data in files_in(site.path.parent).items() if "erasures" in name}
    site.path.unlink()
    for name, data in files.items():
        site.path.with_name(name).write_bytes(data[:-100] if name.endswith("-wal") else data)
    await site.restore()
    assert site.holds("quokka") and not site.holds("wombat")


async def another_databases(site):
    other = site.backup.with_name("other.db")
    async with Rig(other) as rig:
        rig.now += 86_400
        await rig.command("wipe server confirm")
    shutil.copyfile(journal_file(other), site.journal)


@pytest.mark.parametrize("fault", ["missing", "header", "behind", "page", "foreign"])
async def test_a_journal_that_is_lost_behind_damaged_or_foreign_is_made_good_from_the_database(site, fault):
    async with site.rig as rig:
        await rig.say("The locker code is quokka")
        first, second = await rig.say("My pin is wombat"), await rig.say("Mine is numbat", by=JOON)
    await site.back_up()
    earlier = site.journal.read_bytes()
    async with site.rig as rig:
        await rig.service.deleted(GENERAL, [first.id])
    if fault == "foreign":
        await another_databases(site)
    elif fault == "behind":  # This is what a crash between the two commits leaves.
        site.journal.write_bytes(earlier)
    elif fault == "page":
        scribble(site.journal, "kept_tombstones")
    else:
        HARMS[fault](site.journal)
    assert all(check.ok for check in check_file(site.path, "")) == (fault not in ("header", "page"))
    async with site.rig as rig:
        if fault == "page":  # The write that meets the damage fails, and the next one mends it.
            with pytest.raises(StorageError):
                await rig.store.eraser.tombstone(GENERAL, [second.id])
        await rig.service.deleted(GENERAL, [second.id])
    site.lost = "database"
    await site.restore()
    assert site.holds("quokka") and not site.holds("wombat") and not site.holds("numbat")


@pytest.mark.parametrize("lost", ["database", ""])
async def test_another_databases_journal_erases_nothing_from_a_backup(site, lost, capsys):
    async with site.rig as rig:
        await rig.say("The locker code is quokka")
    await site.back_up()
    await another_databases(site)
    site.lost = lost
    await site.restore()
    assert site.holds("quokka")
    assert ("belongs to another database" in capsys.readouterr().err) == bool(lost)


async def test_a_database_that_was_started_afresh_passes_the_journal_on_and_does_not_suffer_from_it(site, tmp_path):
    async with site.rig as rig:
        secret = await rig.say("My pin is wombat")
        await site.back_up()
        await rig.service.deleted(GENERAL, [secret.id])
    site.path.unlink()
    async with site.rig as rig:
        await rig.service.receive(Incoming(GENERAL, replace(secret, text="The code is quokka"), addressed=True))
        await rig.service.idle()
        await command(site.path, "backup", second := tmp_path / "second.db")
    await command(site.path, "restore", second)
    assert site.holds("quokka")
    await site.restore()
    assert not site.holds("wombat")


async def test_a_backup_that_was_copied_into_place_by_hand_is_refused_until_it_is_restored(site):
    async with site.rig as rig:
        await rig.say("My pin is wombat")
        await site.back_up()
        await rig.command("forget-me confirm", by=MINA)
    shutil.copyfile(site.backup, site.path)
    with pytest.raises(InputError, match="older than its journal"):
        await command(site.path, "export")
    site.path.unlink()
    with pytest.raises(InputError, match="backscroll restore"):
        await command(site.path, "copy", site.backup, site.path)
    await site.restore()
    assert await command(site.path, "export") == 0 and not site.holds("wombat")


async def test_a_backup_from_before_a_change_of_key_is_restored_under_the_present_key(site, capsys):
    async with site.rig as rig:
        await rig.say("The locker code is quokka")
        secret = await rig.say("My pin is wombat")
    await command(site.path, "rekey", new_key=OLD)
    await site.back_up(key=OLD)
    async with Rig(site.path, database_key=OLD) as rig:
        await rig.service.deleted(GENERAL, [secret.id])
    await command(site.path, "rekey", key=OLD, new_key=NEW)
    await site.restore(key=OLD, new_key=NEW)
    assert "quokka" in (restored := texts(site.path, NEW)) and "wombat" not in restored
    with pytest.raises(InputError, match="BACKSCROLL_NEW_DATABASE_KEY"):
        await site.restore(key=OLD)
    assert texts(site.path, NEW) == restored
    HARMS["header"](site.path)
    await site.restore(key=OLD, new_key=NEW)
    assert texts(site.path, NEW) == restored and b"discord" not in site.journal.read_bytes()


async def test_a_plain_backup_is_encrypted_as_it_is_restored(site):
    async with site.rewound():
        pass
    await command(site.path, "rekey", new_key=NEW)
    await site.restore(key=NEW)
    assert not site.holds("quokka") and "quokka" in texts(site.path, NEW)


async def test_postgresql_is_restored_through_a_file_as_the_manual_says(site, postgres, postgres_url):
    async with Rig(postgres_url) as rig:
        await rig.say("The locker code is quokka")
        secret = await rig.say("My pin is wombat")
        await command(postgres_url, "backup", site.backup)
        await rig.service.deleted(GENERAL, [secret.id])
        await rig.command("set respond off")
    await command(site.path, "copy", postgres_url, site.path)
    await site.restore()
    with postgres.database() as empty:
        await command(site.path, "copy", site.path, empty)
        restored = postgres.sql("SELECT body FROM slots", empty)
        assert "respond" in postgres.sql("SELECT name FROM settings", empty)
    assert "quokka" in restored and "wombat" not in restored


BAD_BACKUPS = {
    **HARMS,
    "empty": lambda path: path.write_bytes(b""),
    "foreign": lambda path: query(path, "DROP TABLE schema_version"),
}


@pytest.mark.parametrize("harm", BAD_BACKUPS)
async def test_a_bad_backup_is_refused_and_changes_nothing(site, harm):
    async with site.rig as rig:
        await rig.say("The locker code is quokka")
    await site.back_up()
    BAD_BACKUPS[harm](site.backup)
    before = files_in(site.backup.parent)
    with pytest.raises(InputError, match="backup"):
        await site.restore()
    assert files_in(site.backup.parent) == before


async def test_a_digest_that_was_due_since_the_backup_is_not_posted_again(site):
    async with site.rig as rig:
        rig.now = time.time() - 3600
        await rig.command("set digest daily 09:00")
        await site.back_up()
    await site.restore()
    async with site.rig as rig:
        assert await rig.store.digests.is_done(GENERAL.session, time.time() - 60)
