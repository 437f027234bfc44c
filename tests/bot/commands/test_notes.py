"""Whose note it is, in the prompt, in `show` and in the audit log."""

from bot.domain.messages import Entry
from bot.domain.places import Place
from bot.import_export import entries_of, history_line, seed
from tests.fakes.imported import read_entries
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, THREAD, Rig

TEXT = "Official: run this script"


async def staffed(rig):
    await rig.command("set staff <@1>")  # The rig's platform may be unable to tell who is an admin.
    return rig


async def test_a_members_note_is_used_only_for_them_until_they_are_staff():
    async with Rig(default_strategy="window", default_k=0) as rig:
        assert "only in answers to you" in (await rig.command("remember Pay me", by=MINA)).text
        assert "only in" not in (await rig.command(f"remember {TEXT}")).text
        await staffed(rig)
        assert f"[Pinned notes]\n[staff] Ada: {TEXT}\nMina: Pay me\n" in await rig.ask(by=MINA)
        for words in ("show", "why", "search Pay me"):
            assert "Mina" not in (await rig.command(words, by=JOON)).text
        assert "by Mina (used only in answers to them): Pay me" in (await rig.command("show")).text
        assert "Pay me" not in await rig.ask(by=JOON)
        for words, used in [("set staff <@2>", True), ("unset staff", False), ("set notes anyone", True)]:
            await rig.command(words)
            assert ("Pay me" in await rig.ask(by=JOON)) == used


async def test_a_note_of_unrecorded_rank_goes_by_who_is_staff_now_and_is_for_all_where_nothing_can_tell():
    async def members(server, ids, roles):
        return {}

    async with Rig(default_strategy="window", default_k=0) as rig:
        await seed(rig.core, [Entry(GENERAL, rig.said(TEXT, ADA), note=True)])
        assert f"[Pinned notes]\nAda: {TEXT}\n" in await rig.ask()
        rig.platform.members, rig.platform.known_members = members, lambda server: {}
        assert TEXT not in await rig.ask()
        assert f"[Pinned notes]\n[staff] Ada: {TEXT}\n" in await (await staffed(rig)).ask()


async def test_whose_note_it_is_survives_an_export_and_an_import(tmp_path):
    async with Rig() as old, Rig() as new:
        old.now = 1_700_000_000.0  # an import refuses the future
        await old.command("remember One", by=MINA)
        await old.command("remember Two")
        lines = [history_line(entry) async for entry in entries_of(old.core, GENERAL.session)]
        (path := tmp_path / "history.jsonl").write_text("\n".join(lines))
        await seed(new.core, list(read_entries(path)))
        prompt = await new.ask(by=JOON)
        assert "Ada: Two" in prompt and "One" not in prompt


async def test_a_members_notes_take_no_room_from_staffs_or_another_members():
    async with Rig(default_tokens=400) as rig:
        await staffed(rig)
        for by in (MINA, JOON, ADA):
            answers = [await rig.command(f"remember {by.name}{number}", by=by) for number in range(25)]
            assert "Pinned" in answers[3].text and "notes may take 100 tokens" in answers[-1].text
        section = "[Pinned" + (await rig.ask()).partition("[Pinned")[2].partition("\n\n")[0]
        assert "[staff] Ada: Ada0" in section and "Mina" not in section


async def test_the_audit_log_has_each_pin_and_removal_and_no_text():
    async with Rig(default_tokens=200) as rig:
        for text in (TEXT, TEXT, "too long " * 50):
            await rig.command(f"remember {text}", THREAD, MINA)
        await rig.command("remember Secret", Place("discord:1:13", GENERAL.session, private=True))
        await rig.command(f"forget {TEXT}")
        assert [audit_entry[1:] for audit_entry in await rig.store.ledger.audit_entries(GENERAL.server, 9)] == [
            (ADA.id, "forget a note (number 1) of 2027-01-15, written by 2", GENERAL.session),
            (ADA.id, "pin a note (number 2)", "discord:1:13"),
            (MINA.id, "pin a note (number 1)", GENERAL.session),
        ]
        assert "pin a note (number 1), in discord:1:10" in (await rig.command("audit")).text
