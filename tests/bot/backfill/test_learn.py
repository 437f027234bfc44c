from dataclasses import replace

import pytest

from bot.documents.next_step import next_step
from bot.domain import limits, notices
from bot.domain.commands import Call
from bot.domain.errors import CannotReadError, PlatformError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.domain.ports import Channel
from bot.import_export import seed
from bot.service import Service
from tests.fakes.past import PAGE, PastRig
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, text_of

DAY = 86_400
SECRET = Place("discord:1:13")
PAGER = Author("9", "Pager", is_bot=True)


@pytest.fixture
async def rig():
    async with PastRig() as rig:
        yield rig


def backlog(rig, count, place=GENERAL, days=50):
    return [rig.past(f"Line {n} of the old talk", days * DAY - n, place).text for n in range(count)]


async def test_the_preview_names_what_the_caller_can_read_and_changes_nothing(rig):
    broken, off = Place("discord:1:14"), Place("discord:1:15")
    rig.platform.listed |= {
        SECRET: Channel(SECRET, "layoffs"),
        broken: Channel(broken, "rules", "I lack Read Message History; give it to my role"),
        off: Channel(off, "*quiet*"),
        RANDOM: Channel(RANDOM, "random", must_join=True),
    }
    rig.platform.hidden[ADA.id] = {SECRET}
    await rig.command("set respond off channel", off)
    backlog(rig, 3)
    answer = await rig.command("learn 90d server")
    await rig.read()
    for words in (
        "3 channels since 2026-10-17, threads included: #general, #random, 1 channel that you cannot read.",
        "I store every message on this server from then on (`listen all`)",
        "(`reach server`)",
        "I join #random",
        "#rules: I lack Read Message History; give it to my role",
        r"#\*quiet\*: `respond` is off",
        "I skip DMs, members who opted out, and what was wiped or erased.",
        "I would announce it in this channel.",
    ):
        assert words in answer.text
    assert "layoffs" not in answer.text and answer.private and not answer.announcement
    assert answer.button.words == "learn 90d server confirm"
    assert (rig.platform.reads, rig.platform.joins) == ([], [])
    assert "listen: addressed" in (await rig.command("show")).text


@pytest.mark.parametrize(
    ("words", "button"),
    [
        ("learn", "learn all channel confirm"),
        ("learn Server", "learn all server confirm"),
        ("learn 2w", "learn 2w channel confirm"),
        ("learn after 2026-05-08 channel", "learn after 2026-05-08 channel confirm"),
    ],
)
async def test_every_option_may_be_left_out(rig, words, button):
    assert (await rig.command(words)).button.words == button


@pytest.mark.parametrize(
    ("words", "place", "by", "cause"),
    [
        ("learn soon", GENERAL, ADA, "since must be a date or a duration"),
        ("learn 0d confirm", GENERAL, ADA, "since must be a date"),
        ("learn confirm", GENERAL, MINA, "only an admin"),
        ("learn confirm", Place("discord:dm:5"), ADA, "run it in a server's channel"),
        ("learn confirm", Place("terminal:local:chat"), ADA, "backscroll import"),
        ("learn confirm", Place("discord:1:99"), ADA, "invite me"),
    ],
)
async def test_a_refusal_names_its_cause(rig, words, place, by, cause):
    assert cause in (await rig.command(words, place, by)).text
    assert await rig.store.backfills.servers(rig.now) == {}


async def test_without_the_content_intent_nothing_is_changed(rig):
    rig.platform.no_text = "Turn on the Message Content intent."
    assert "Message Content intent" in (await rig.command("learn confirm")).text
    assert "listen: addressed" in (await rig.command("show")).text


async def test_a_channel_is_read_with_its_threads_and_no_old_request_is_answered(rig):
    old = [rig.past("Hello bot", 60 * DAY, addressed=True).text, *backlog(rig, 25)]
    rig.past("!memory wipe confirm", 5, by=ADA)
    threaded, _ = backlog(rig, 12, THREAD), backlog(rig, 2, RANDOM)
    answer = await rig.command("learn confirm", THREAD)
    await rig.read()
    await rig.work()
    assert "read the past of this channel" in answer.announcement
    assert [await rig.held(place) for place in (GENERAL, THREAD, RANDOM)] == [old, threaded, []]
    assert len(rig.platform.reads) == 3 + 2 and not (rig.model.replies or rig.model.background)
    assert rig.posted == ["\n".join([notices.LEARNED, *await next_step(rig.core, GENERAL)])]
    assert "learn channel" in (await rig.command("audit")).text


async def test_since_and_retention_bound_it(rig):
    for place in (GENERAL, RANDOM):
        for days in (100, 40, 10):
            rig.past(f"{days} days", days * DAY, place)
    await rig.command("set retention 30d channel", RANDOM)
    await rig.command("learn 90d server confirm")
    await rig.read()
    assert (await rig.held(), await rig.held(RANDOM)) == (["40 days", "10 days"], ["10 days"])


async def test_the_recent_past_of_the_channel_where_it_was_run_comes_first(rig):
    backlog(rig, PAGE + 1, RANDOM, days=1)
    backlog(rig, 1, THREAD, days=3)
    backlog(rig, PAGE + 1, GENERAL, days=30)
    await rig.command("learn server confirm")
    await rig.read()
    assert rig.platform.reads == [GENERAL, THREAD, RANDOM, RANDOM, GENERAL]


async def test_each_other_channel_is_told_once_that_its_past_was_read(rig):
    await rig.command("set listen all")
    await rig.say("Told already, but not of the past", RANDOM, addressed=False)
    await rig.command("learn server confirm")
    for place in (GENERAL, RANDOM, RANDOM):
        await rig.say("Hello", place, addressed=False)
    assert rig.posted == [notices.LISTENING, notices.storing(True, learned=True)]


@pytest.mark.parametrize(("listen", "addressed"), [("all", True), ("addressed", True), ("addressed", False)])
async def test_the_notice_of_the_past_comes_with_any_next_message_under_any_setting(rig, listen, addressed):
    await rig.command("learn server confirm")
    await rig.command(f"set listen {listen}")
    for _ in range(2):
        await rig.say("Hello", RANDOM, addressed=addressed)
    assert sorted(rig.posted) == [notices.storing(listen == "all", learned=True), *["Noted."] * 2 * addressed]


async def test_places_that_fail_hold_up_no_missed_request_and_are_given_up_together(rig):
    rig.platform.failures = {place: PlatformError("Discord answered HTTP 500") for place in (RANDOM, SECRET)}
    rig.platform.listed[SECRET], began = Channel(SECRET, "other"), rig.now
    await rig.command("learn server confirm")
    await rig.read(steps=24)
    rig.now += 1
    asked = rig.past("Anybody?", 0, addressed=True).time
    await rig.connect()
    for _ in range(8):  # A step after the answer would move the clock on.
        if not rig.posted:
            await rig.read(steps=1)
    assert rig.posted == ["Noted."] and rig.now <= asked + 60
    await rig.read()
    assert 3000 < rig.now - began < 2 * 3600


async def test_a_channel_that_keeps_its_own_listen_setting_is_left_out(rig):
    backlog(rig, 2, RANDOM)
    await rig.command("set listen addressed channel", RANDOM)
    assert "I leave out #random: `listen`" in (await rig.command("learn server confirm")).text
    await rig.read()
    assert await rig.held(RANDOM) == []


async def test_what_was_erased_or_opted_out_of_stays_out(rig):
    wiped, forgotten = await rig.say("Wiped"), await rig.say("Forgotten", RANDOM)
    rig.past("Never held", DAY), rig.past("Opted out", DAY, by=JOON), rig.past("Left", DAY, by=ADA)
    assert "`/memory learn` does not read these again" in (await rig.command("wipe")).text
    await rig.command("wipe confirm")
    await rig.command(f"forget {forgotten.text}", RANDOM, MINA)
    await rig.command("opt-out", by=JOON)
    await rig.command("forget-me confirm")
    rig.now += 1
    await rig.command("learn server confirm")
    await rig.read()
    assert wiped.id and (await rig.held(), await rig.held(RANDOM)) == (["Never held"], [])


@pytest.mark.parametrize("words", ["wipe confirm", "wipe server confirm", "unset listen channel", "set respond off"])
async def test_it_stops_even_in_the_middle_of_a_read(rig, words):
    lines = backlog(rig, 3 * PAGE)
    backlog(rig, 1, THREAD, days=60)
    await rig.command("learn confirm")
    await rig.read(steps=1)
    rig.now += 1
    rig.platform.while_reading = lambda: rig.command(words)
    await rig.read()
    assert await rig.held() == ([] if "wipe" in words else lines[-PAGE:])
    assert await rig.held(THREAD) == [] and len(rig.platform.reads) == 2
    assert ("not read to the end" in (await rig.command("show")).text) == ("wipe" not in words)


async def test_a_thread_that_is_wiped_before_it_is_found_stays_out(rig):
    lines, _ = backlog(rig, 2), backlog(rig, 2, THREAD)
    await rig.command("learn confirm")
    rig.now += 1
    await rig.command("wipe confirm", THREAD)
    await rig.read()
    assert (await rig.held(), await rig.held(THREAD)) == (lines, [])


async def test_it_goes_on_after_a_restart_from_where_it_was(tmp_path):
    async with PastRig(tmp_path / "memory.db") as rig:
        lines = backlog(rig, 3 * PAGE + 1)
        await rig.command("learn confirm")
        await rig.read(steps=2)
        await rig.restart()
        await rig.read()
        assert await rig.held() == lines and len(rig.platform.reads) == 4


async def test_a_channel_that_fails_stops_no_other_and_show_says_so(rig):
    rig.platform.listed[SECRET] = Channel(SECRET, "layoffs")
    rig.platform.hidden[MINA.id] = {SECRET}
    rig.platform.failures = {GENERAL: PlatformError("Discord answered HTTP 500"), SECRET: CannotReadError("No access")}
    lines = backlog(rig, 2 * PAGE, RANDOM)
    await rig.command("learn server confirm")
    await rig.read(steps=4)
    assert await rig.held(RANDOM) == lines
    assert "#random" not in (await rig.command("show", by=MINA)).text
    shown = (await rig.service.command(Call(GENERAL, MINA, True, "show"))).text
    assert "1 channel or thread to go" in shown and "#general: still reading" in shown
    assert "#random: 20 messages since 2026-11-26" in shown and "layoffs" not in shown
    await rig.read()
    shown = (await rig.command("show")).text
    assert (
        "I am not reading now" in shown and "#layoffs: not read to the end (No access)" in shown and "HTTP 500" in shown
    )
    rig.platform.failures = {}
    await rig.command("learn server confirm")
    await rig.read()
    assert "not read to the end" not in (await rig.command("show")).text


async def test_it_joins_channels_as_it_comes_to_them(rig):
    rig.platform.listed = {place: replace(channel, must_join=True) for place, channel in rig.platform.listed.items()}
    await rig.command("learn server confirm")
    assert rig.platform.joins == [GENERAL]
    await rig.read()
    assert rig.platform.joins == [GENERAL, RANDOM]


@pytest.mark.parametrize("strategy", ["hybrid", "summary", "graph"])
async def test_a_later_reply_pays_only_for_the_newest_of_the_past(strategy):
    async with PastRig(default_strategy=strategy, default_tokens=300) as rig:
        rig.model.derive = lambda request: '{"facts": []}'
        lines = backlog(rig, 3 * limits.LEARNED_FOR_SUMMARY)
        await rig.command("learn confirm")
        await rig.read()
        await rig.work()
        assert not rig.model.background
        for _ in range(2):
            await rig.say("And now?")
            await rig.work()
        sent = "\n".join(map(text_of, rig.model.background))
        assert lines[-limits.LEARNED_FOR_SUMMARY] in sent and lines[-limits.LEARNED_FOR_SUMMARY - 1] not in sent
        assert lines[5] in (await rig.command("search Line 5")).text


async def test_learned_and_imported_messages_are_then_checked_as_live_ones(rig):
    kept, edited, deleted = (rig.past(text, DAY + n) for n, text in enumerate(("Kept", "New words", "Deleted")))
    await seed(rig.core, [Entry(GENERAL, replace(edited, text="Old words")), Entry(GENERAL, deleted)])
    rig.platform.past[GENERAL][1] = replace(rig.platform.past[GENERAL][1], said=replace(edited, edited=rig.now))
    await rig.command("learn confirm")
    await rig.read()
    assert await rig.held() == ["Deleted", "New words", "Kept"]
    rig.platform.history[GENERAL.session] = [edited, replace(kept, text="Changed", edited=rig.now)]
    await rig.reconnect()
    assert await rig.held() == ["New words", "Changed"]


async def test_other_apps_are_remembered_as_apps_and_never_answered(rig):
    rig.past("Disk full on alpha", DAY, by=PAGER, addressed=True)
    await rig.command("learn confirm")
    await rig.read()
    await rig.say("Disk full on beta", by=PAGER)
    await rig.say("Disk full on gamma", by=Author("8", "[app] Pager"), addressed=False)
    assert not rig.model.replies
    prompt = await rig.ask("Which disks are full?")
    assert all(f"[app] Pager: Disk full on {host}" in prompt for host in ("alpha", "beta"))
    assert "\napp Pager: Disk full on gamma" in prompt


async def test_a_title_that_is_added_keeps_the_reply_and_a_rename_takes_the_old_words(rig):
    asked = await rig.say("It fails with zorblax")
    rig.model.reply = lambda request: "Restart zorblax."
    await rig.say("Any idea?")

    async def retitle(title):
        await rig.service.edited(GENERAL, Said(asked.id, MINA, f"{title}\n{asked.text}", asked.time, title=title))
        return await rig.ask("Well?")

    prompt = await retitle("Quuxify is down")
    assert all(words in prompt for words in ("Quuxify", "Noted.", "Restart zorblax."))
    assert "Quuxify" not in await retitle("Solved")


@pytest.mark.parametrize("told", [notices.LEARNED, notices.LEARNED_IN_PART], ids=["all", "part"])
async def test_the_end_of_learning_is_told_once_and_by_whichever_process_gets_there(rig, told):
    rig.platform.failures = {} if told == notices.LEARNED else {GENERAL: CannotReadError("No access")}
    backlog(rig, 2 * PAGE, RANDOM)
    await rig.command("learn server confirm", THREAD)
    await rig.read(steps=1)
    assert not rig.posted
    rig.service = Service(rig.core)
    for _ in range(2):
        await rig.store.jobs.wake([GENERAL.server], (("past", 0),))
        await rig.read()
    text = "\n".join([told, *await next_step(rig.core, THREAD)])
    assert [(post.place, post.text) for post in rig.platform.posts.values()] == [(THREAD, text)]
