"""`restore` puts a backup back, but not what was taken back since."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

import pytest

from bot.domain.errors import InputError
from bot.domain.places import Place
from tests.fakes.operator import command, files_in, query, raw_key, scribble, texts
from tests.fakes.rig import GENERAL, JOON, MINA, RANDOM, Rig, text_of

OLD, NEW = raw_key(1), raw_key(2)


def echo(request):
    return "Heard " + " ".join(sorted(set(re.findall(r"wombat|quokka|numbat", text_of(request)))))


class Site:
    def __init__(self, folder):
        (folder / "data").mkdir()
        self.path, self.backup = folder / "data" / "memory.db", folder / "backup.db"
        self.rig = Rig(self.path)
        self.rig.model.reply = self.rig.model.derive = echo

    async def back_up(self, **keys):
        await command(self.path, "backup", self.backup, **keys)

    async def restore(self, **keys):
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


CAUSES = {
    "delete": lambda rig, secret: rig.service.deleted(GENERAL, [secret.id]),
    "edit": lambda rig, secret: rig.edit(secret, "My pin is numbat"),
    "forget-me": lambda rig, secret: rig.command("forget-me confirm", by=MINA),
    "wipe": lambda rig, secret: rig.command("wipe here confirm"),
    "channel deleted": lambda rig, secret: rig.service.place_deleted(GENERAL),
}


@pytest.mark.parametrize("scrubbed", [True, False])
@pytest.mark.parametrize("cause", CAUSES)
async def test_what_was_erased_since_the_backup_stays_erased_with_all_that_drew_on_it(site, cause, scrubbed, capsys):
    async with site.rewound() as (rig, secret):
        await CAUSES[cause](rig, secret)
        if scrubbed:
            await rig.work()
    assert not site.holds("wombat") and site.holds("quokka")
    assert site.holds("numbat") == (cause == "edit")
    assert site.holds("Small talk") == (cause not in ("wipe", "channel deleted"))
    assert "Warning" not in capsys.readouterr().err


async def test_with_no_erasure_a_restore_gives_exactly_the_backups_messages(site):
    async with site.rewound() as (rig, _):
        await rig.say("Later, a numbat")
        await rig.command("opt-out", by=MINA)
    assert texts(site.path) == texts(site.backup)
    async with site.rig as rig:
        assert await rig.store.members.opted_out(GENERAL.server, MINA.id)


async def test_a_member_who_opted_in_again_stays_in(site):
    async with site.rig as rig:
        await rig.command("opt-out", by=MINA)
        await site.back_up()
        rig.now += 1
        await rig.command("opt-in", by=MINA)
    await site.restore()
    assert query(site.path, "SELECT opted_out FROM members") == [(0,)]


async def test_erasures_outlive_two_restores_and_the_audit_log_keeps_them(site):
    async with site.rewound() as (rig, _):
        await rig.command("forget-me confirm", by=MINA)
    await site.restore()
    assert not site.holds("wombat")
    assert query(site.path, "SELECT actor_id FROM audit WHERE action = 'forget-me'") == [(MINA.id,)]


async def test_a_forget_me_in_a_database_that_was_started_afresh_reaches_the_backup(site):
    async with site.rewound():
        pass
    site.path.unlink()
    async with site.rig as rig:
        rig.now += 1
        await rig.command("forget-me confirm", by=MINA)
    await site.restore()
    assert not site.holds("wombat") and site.holds("quokka")


async def test_a_delete_reaches_the_backup_after_slack_has_given_the_channel_a_new_id(site):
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


async def test_a_removal_and_a_new_invitation_both_outlive_a_restore(site):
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


@pytest.mark.parametrize("harm", HARMS)
async def test_an_unusable_database_is_kept_aside_with_a_warning_and_salvaged_where_it_can_be(site, harm, capsys):
    async with site.rewound() as (rig, secret):
        pass
    async with site.rig as rig:
        await rig.service.deleted(GENERAL, [secret.id])
    HARMS[harm](site.path)
    harmed = [site.path.read_bytes()] if site.path.exists() else []
    await site.restore()
    assert "Erased text may be back" in capsys.readouterr().err
    assert [file.read_bytes() for file in site.path.parent.glob("*.aside-*[0-9]")] == harmed
    assert "quokka" in texts(site.path)
    assert ("wombat" not in texts(site.path)) == (harm in ("page", "newer"))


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
    site.path.unlink()
    await site.restore(key=OLD, new_key=NEW)
    assert "quokka" in texts(site.path, NEW)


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
    await command(site.path, "copy", postgres_url, site.path)
    await site.restore()
    with postgres.database() as empty:
        await command(site.path, "copy", site.path, empty)
        restored = postgres.sql("SELECT body FROM slots", empty)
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
