import time

import pytest

from bot.backfill.gaps import MARK_SECONDS
from bot.domain import limits, notices
from bot.domain.places import Place
from tests.fakes.operator import command
from tests.fakes.past import PastRig
from tests.fakes.rig import GENERAL, JOON, RANDOM, THREAD, text_of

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
    await rig.send("Second")
    await rig.read()
    assert [request.messages[-1].content.rpartition(": ")[2] for request in rig.model.replies] == ["First", "Second"]


async def test_under_listen_addressed_only_requests_are_kept(rig):
    await rig.command("set respond off channel", RANDOM)
    rig.now += DAY
    rig.past("Old talk", HOUR), rig.past("Old request", HOUR - 1, addressed=True), rig.past("New talk", 5)
    rig.past("Not here", 5, RANDOM, addressed=True)
    await come_back(rig)
    assert await rig.held() == ["Old request"] and not rig.posted and RANDOM not in rig.platform.reads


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


async def test_a_gap_keeps_to_the_setting_that_it_began_under(rig):
    rig.now += HOUR
    rig.past("Old talk", HOUR - 5), rig.past("New talk", 5)
    await rig.connect()
    await rig.read(steps=1)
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


async def test_a_restored_backup_reads_nothing_in_under_its_old_settings(tmp_path):
    rig, path, backup = PastRig(tmp_path / "memory.db"), tmp_path / "memory.db", tmp_path / "backup.db"
    rig.now = time.time() - HOUR
    async with rig:
        await rig.connect()
        rig.past("Old", DAY)
        await rig.command("learn confirm")
        await command(path, "backup", backup)
        await rig.command("set listen addressed channel")
        await rig.say("Between us", addressed=False)
    assert await command(path, "restore", backup) == 0
    rig.now = time.time()
    async with rig:
        await come_back(rig)
        assert await rig.held() == [] and "a backup was restored" in (await rig.command("show")).text


async def test_the_time_outside_a_server_is_no_gap(rig):
    await rig.command("set listen all")
    await rig.service.removed(GENERAL.server)
    rig.now += DAY
    rig.past("While it was out", HOUR)
    await come_back(rig)
    await rig.service.joined(GENERAL.server)
    await come_back(rig)
    assert await rig.held() == []


async def test_a_server_is_greeted_once_and_not_if_it_knew_the_bot_before(rig):
    assert [await rig.service.invited(place) for place in (GENERAL, RANDOM)] == [notices.GREETING, None]
    await rig.say("Hello", known := Place("discord:2:20"))
    await rig.service.gaps.connected("discord", [known.server])
    assert await rig.service.invited(known) is None
