import asyncio
import time
from dataclasses import replace

import pytest

from bot.backfill import gaps
from bot.backfill.gaps import MARK_SECONDS
from bot.domain import limits
from bot.domain.places import Place
from tests.fakes.operator import command
from tests.fakes.past import PastRig
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, text_of

HOUR, DAY = 3600, 86_400
DM = Place("discord:dm:5")


@pytest.fixture
async def rig():
    async with PastRig() as rig:
        await rig.connect()
        yield rig


async def come_back(rig):
    await rig.connect()
    await rig.read()


async def test_nothing_is_read_at_the_first_connection(rig):
    rig.past("Hello?", 5, addressed=True)
    await rig.read()
    assert rig.platform.reads == [] and not rig.posted


async def test_all_that_was_missed_is_stored_and_only_recent_requests_are_answered_once(rig):
    await rig.command("set listen all")
    rig.now += DAY
    lines = [rig.past(f"Line {n}", 5 * HOUR - n).text for n in range(25)]
    rig.past("Too late", limits.ANSWER_SECONDS + 1, addressed=True)
    rig.past("The code is 4711", 90, by=JOON)
    rig.past("!memory wipe confirm", 80, addressed=True)
    rig.past("What is the code?", 60, addressed=True)
    rig.past("In a thread", 50, THREAD)
    for _ in range(2):
        await come_back(rig)
    assert await rig.held() == [*lines, "Too late", "The code is 4711", "What is the code?"]
    assert await rig.held(THREAD) == ["In a thread"]
    assert rig.posted == ["Noted."] and "4711" in text_of(rig.model.replies[0])


async def test_a_new_request_waits_for_those_that_were_missed_before_it(rig):
    rig.now += HOUR
    rig.past("First", 5, addressed=True)
    await rig.connect()
    await asyncio.gather(rig.say("Second"), rig.read())
    assert [request.messages[-1].content.rpartition(": ")[2] for request in rig.model.replies] == ["First", "Second"]


def typed(rig, words, age, place=RANDOM, by=MINA):
    rig.past(f"!memory {words}", age, place, by, addressed=True)


@pytest.mark.parametrize(
    ("words", "by", "kept"),
    [
        ("opt-out", MINA, ["Held"]),
        ("forget-me confirm", MINA, ["After", "Live"]),
        ("wipe server confirm", ADA, ["After", "Live"]),
        ("wipe server confirm", MINA, ["Held", "Before", "After", "Live"]),
        ("set respond off", ADA, ["Held"]),
        ("set listen addressed", ADA, ["Held"]),
        ("forget Before", MINA, ["Held", "After", "Live"]),
        ("forget Held", MINA, ["Before", "After", "Live"]),
    ],
)
@pytest.mark.parametrize("place", [RANDOM, THREAD])
async def test_a_missed_command_runs_once_and_before_later_messages_are_stored(rig, words, by, kept, place):
    place = GENERAL if words.startswith("forget ") and place == RANDOM else place
    await rig.command("set listen all")
    await rig.say("Held", addressed=False)
    rig.now += 100 * DAY
    rig.platform.buried = {THREAD}
    rig.past("Before", 99 * DAY), typed(rig, words, 98 * DAY, place, by), rig.past("After", HOUR)
    await rig.connect()
    await asyncio.gather(rig.say("Live", addressed=False), rig.read())
    await come_back(rig)
    assert await rig.held() == kept and len(rig.answers) == 1


@pytest.mark.parametrize(
    ("first", "second", "by"),
    [("opt-out", "opt-in", MINA), ("set respond off", "set respond on", ADA), ("unset listen", "set listen all", ADA)],
)
@pytest.mark.parametrize("places", [(RANDOM, THREAD), (THREAD, RANDOM)])
async def test_missed_commands_hold_from_when_they_were_typed_whichever_is_found_first(rig, first, second, by, places):
    await rig.command("set listen all")
    rig.now += DAY
    typed(rig, first, 4 * HOUR, places[0], by), typed(rig, second, 2 * HOUR, places[1], by)
    rig.past("Between", 3 * HOUR), rig.past("After", HOUR)
    await come_back(rig)
    assert await rig.held() == ["After"]


async def test_a_refused_command_undoes_no_admins_and_a_missed_one_undoes_no_newer(rig, monkeypatch):
    monkeypatch.setattr(gaps, "HOLD_SECONDS", 0)
    rig.now += DAY
    typed(rig, "opt-in", 3 * HOUR), typed(rig, "set respond off channel", 2 * HOUR, RANDOM, ADA)
    await rig.connect()
    await rig.command("opt-out", by=MINA), await rig.command("set respond on channel", RANDOM, MINA)
    await rig.read()
    await rig.say("Hello"), await rig.say("Hello", RANDOM, JOON)
    assert await rig.held() == [] and rig.posted == ["Noted."]


@pytest.mark.parametrize(("words", "by"), [("opt-out", MINA), ("set respond off channel", ADA)])
async def test_a_command_that_is_found_late_erases_what_was_stored_since(rig, monkeypatch, words, by):
    monkeypatch.setattr(gaps, "HOLD_SECONDS", 0)
    await rig.command("set listen all")
    await rig.say("Before", addressed=False)
    rig.now += HOUR
    typed(rig, words, 60, THREAD, by)
    await rig.connect()
    await rig.say("Too soon", addressed=False), await rig.say("Another's", RANDOM, JOON, addressed=False)
    await rig.read()
    assert (await rig.held(), await rig.held(RANDOM)) == (["Before"], ["Another's"])


async def test_a_dm_is_read_however_long_it_was_quiet(rig):
    await rig.say("Hello", DM)
    rig.now += 100 * DAY
    rig.past("Still there?", 5, DM, addressed=True)
    await come_back(rig)
    assert len(rig.model.replies) == 2


async def test_a_message_that_is_edited_while_its_page_is_fetched_is_stored_as_it_stands(rig):
    said = rig.past("Old text", HOUR)

    async def edit():
        rig.platform.while_reading, rig.platform.past[GENERAL] = None, []
        await rig.edit(said, "New text")
        rig.past("New text", HOUR + 1, edited=rig.now)
        (new,) = rig.platform.past[GENERAL]
        rig.platform.past[GENERAL] = [replace(new, said=replace(new.said, id=said.id))]

    rig.platform.while_reading = edit
    await rig.command("learn confirm")
    await rig.read()
    assert await rig.held() == ["New text"]


async def test_under_listen_addressed_only_requests_are_kept(rig):
    await rig.command("set respond off channel", RANDOM)
    rig.now += DAY
    rig.past("Old talk", HOUR), rig.past("Old request", HOUR - 1, addressed=True), rig.past("New talk", 5)
    rig.past("Not here", 5, RANDOM, addressed=True)
    await come_back(rig)
    assert await rig.held() == ["Old request"] + await rig.held(RANDOM) and not rig.posted


async def test_follow_ups_and_dms_are_answered_but_not_what_was_let_pass_before(rig):
    rig.platform.history[THREAD.session] = [await rig.say("Just talking", THREAD, addressed=False)]
    await rig.say("Hello", THREAD)
    await rig.say("Hello", DM)
    rig.now += 300
    rig.past("And then?", 5, THREAD), rig.past("Still there?", 5, DM, addressed=True)
    await come_back(rig)
    asked = [request.messages[-1].content.rpartition(": ")[2] for request in rig.model.replies]
    assert sorted(asked) == ["And then?", "Hello", "Hello", "Still there?"]


async def test_what_was_said_while_muted_is_no_follow_up_after_a_restart(rig):
    await rig.say("Hello", THREAD)
    await rig.command("mute", THREAD)
    await rig.say("Between us", THREAD, addressed=False)
    rig.now += 1
    await rig.command("unmute", THREAD)
    await come_back(rig)
    assert len(rig.model.replies) == 1


async def test_a_member_who_opted_out_is_answered_once_and_not_stored(rig):
    await rig.command("opt-out", by=JOON)
    rig.now += 60
    rig.past("Hello?", 5, by=JOON, addressed=True)
    await come_back(rig)
    assert rig.posted == ["Noted."] and await rig.held() == []


async def test_a_request_that_has_its_reply_on_the_platform_gets_no_second(rig):
    rig.now += 60
    asked = rig.past("Answered before the restore", 5, addressed=True)
    await rig.platform.post(GENERAL, "Earlier", asked.id, 0)
    await come_back(rig)
    assert rig.posted == ["Earlier"]


async def test_a_gap_never_reaches_back_before_listening_began_or_a_wipe(rig):
    await rig.say("Before the notice", addressed=False)
    rig.now += 1
    await rig.command("set listen all")
    rig.now += HOUR
    rig.past("Missed, and wiped", HOUR - 5, RANDOM)
    await rig.command("wipe confirm", RANDOM)
    rig.now += HOUR
    await come_back(rig)
    assert (await rig.held(), await rig.held(RANDOM)) == ([], [])


async def test_a_gap_keeps_to_the_setting_that_it_began_under(rig, monkeypatch):
    monkeypatch.setattr(gaps, "HOLD_SECONDS", 0)
    rig.now += HOUR
    rig.past("Old talk", HOUR - 5), rig.past("New talk", 5)
    await rig.connect()
    await rig.read(steps=3)
    await rig.command("set listen all")
    await rig.read()
    assert await rig.held() == []


async def test_a_gap_begins_shortly_before_the_connection_was_last_seen_alive(rig):
    await rig.command("set listen all")
    for minute in range(60):
        rig.now += MARK_SECONDS
        rig.platform.connected = minute < 30 or minute > 57  # the last two pass before `connected` is reported
        rig.past(f"Minute {minute}", 1)
        await rig.service.gaps.mark()
    await come_back(rig)
    assert await rig.held() == [f"Minute {minute}" for minute in range(28, 60)]


async def test_a_second_gap_does_not_hide_the_rest_of_the_first(rig):
    await rig.command("set listen all")
    rig.now += DAY
    lines = [rig.past(f"Line {n}", 5 * HOUR - n).text for n in range(35)]
    await rig.connect()
    await rig.read(steps=3)
    rig.now += DAY
    lines.append(rig.past("In the second", HOUR).text)
    await come_back(rig)
    assert await rig.held() == lines


async def test_the_time_outside_a_channel_is_no_gap(rig):
    await rig.command("set listen all")
    await rig.say("Hello")
    await rig.service.access_lost(GENERAL.server, [GENERAL.session])
    rig.now += DAY
    rig.past("While it was out", HOUR)
    await come_back(rig)
    assert await rig.held() == ["Hello"]


async def test_a_restored_backup_reads_no_message_in_but_runs_missed_commands(tmp_path):
    rig, path, backup = PastRig(tmp_path / "memory.db"), tmp_path / "memory.db", tmp_path / "backup.db"
    rig.now = time.time() - HOUR
    async with rig:
        await rig.connect()
        rig.past("Old", DAY)
        await rig.command("learn confirm")
        await command(path, "backup", backup)
        await rig.command("set listen addressed channel")
        await rig.say("Between us", addressed=False)
        typed(rig, "opt-out", -1), rig.past("Answered long ago", -2, by=JOON, addressed=True)
    assert await command(path, "restore", backup) == 0
    rig.now = time.time()
    async with rig:
        await come_back(rig)
        assert await rig.held() == [] and "a backup was restored" in (await rig.command("show")).text
        assert await rig.store.members.opted_out(GENERAL.server, MINA.id)


async def test_the_time_outside_a_server_is_no_gap(rig):
    await rig.command("set listen all")
    await rig.service.removed(GENERAL.server)
    rig.now += DAY
    rig.past("While it was out", HOUR)
    await come_back(rig)
    await rig.service.joined(GENERAL.server)
    await come_back(rig)
    assert await rig.held() == []
