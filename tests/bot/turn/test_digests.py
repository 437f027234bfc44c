"""A digest is posted once at its time, and is then a reply like any other."""

import asyncio
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from bot.background.worker import run_step
from bot.domain.audience import OPEN, Audience
from bot.domain.errors import CannotPostError, InputError, ModelError, PlatformError
from bot.domain.places import Place
from bot.settings.environment import parse_config
from bot.settings.schedules import SCHEDULE
from bot.turn import delivery, digests
from tests.fakes.rig import ADA, GENERAL, MINA, RANDOM, Rig, text_of

HOUR, DAY = 3600, 86_400
STAFF = Place("discord:1:13")


def at(text, zone="UTC"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path / "memory.db", default_reach="server", default_listen="all") as rig:
        rig.now = at("2027-01-15 08:00")
        rig.platform.audience = {
            GENERAL.session: Audience(OPEN.roles, name="general"),
            RANDOM.session: Audience(OPEN.roles, name="random"),
            STAFF.session: Audience(members={MINA.id: frozenset()}, name="staff"),
        }
        rig.model.reply = lambda request: "The code is quokka [1]."
        rig.source = await rig.say("The locker code is quokka", RANDOM, ADA, addressed=False)
        await rig.say("The safe's code is wombat", STAFF, ADA, addressed=False)
        rig.answer = await rig.command("set digest daily 09:00")
        yield rig


async def write(rig, time):
    rig.now = at(time)
    await digests.wake_due(rig.core)
    if claim := await rig.store.jobs.claim(["digest"], rig.now, rig.now, 15, "", []):
        await run_step(rig.core, claim, step=partial(digests.post, rig.core, rig.service.scheduler))


async def tick(rig, time):
    """Returns how many posts there are afterwards."""
    await write(rig, time)
    await rig.service.idle()
    return len(rig.posted)


async def test_it_is_posted_once_with_links_and_holds_only_what_the_channel_may_recall(rig):
    assert "2027-01-15 09:00" in rig.answer.text
    assert [await tick(rig, f"2027-01-15 {time}") for time in ("08:59", "09:00", "09:01", "08:30", "09:00")] == [
        0,
        1,
        1,
        1,
        1,
    ]
    await rig.restart()
    assert await tick(rig, "2027-01-15 09:02") == 1
    (post,), (call,) = rig.platform.posts.values(), rig.model.replies
    assert post.place == GENERAL and rig.platform.link(RANDOM, rig.source.id) in post.text
    assert "#random" in text_of(call) and "wombat" not in text_of(call)
    assert "digest" in (await rig.command("usage")).text


@pytest.mark.parametrize(("time", "posts"), [("11:59", 1), ("12:01", 0)])
async def test_a_missed_one_is_posted_late_or_dropped(rig, time, posts):
    assert await tick(rig, f"2027-01-15 {time}") == posts


@pytest.mark.parametrize("words", ["set digest daily 07:30", "set timezone Europe/Athens"])
async def test_a_time_that_has_just_passed_when_it_is_set_was_not_missed(rig, words):
    await rig.command("set retention 30d")
    rig.now = at("2027-01-16 08:00")
    await rig.command(words)
    assert await tick(rig, "2027-01-16 08:01") == 0 and not rig.model.replies


async def test_a_clock_that_was_far_ahead_does_not_stop_later_digests(rig):
    await tick(rig, "2031-01-15 09:00")
    assert await tick(rig, "2027-01-15 09:00") == 1


async def test_with_nothing_to_tell_it_posts_nothing_and_a_digest_is_no_news(rig):
    assert [await tick(rig, f"2027-01-{day} 09:00") for day in (15, 16)] == [1, 1] and len(rig.model.replies) == 1
    await rig.say("lol", RANDOM, addressed=False)
    rig.model.reply = lambda request: "NOTHING"
    assert [await tick(rig, f"2027-01-17 09:0{minute}") for minute in (0, 1)] == [1, 1] and len(rig.model.replies) == 2


async def test_a_failure_posts_nothing_shows_its_cause_and_is_tried_again(rig):
    def fail(request):
        raise ModelError("the provider is down")

    reply, rig.model.reply = rig.model.reply, fail
    assert await tick(rig, "2027-01-15 09:00") == 0
    assert "the provider is down" in (await rig.command("show")).text
    rig.model.reply = reply
    assert await tick(rig, "2027-01-15 09:01") == 1


async def test_a_post_that_is_refused_leaves_no_notice_and_no_reply(rig):
    tried = []

    async def refuse(place, text, request_id, part):
        tried.append(text)
        raise CannotPostError("AutoMod blocked it")

    rig.platform.post = refuse
    await tick(rig, "2027-01-15 09:00")
    assert len(tried) == 1 and "no reply" in (await rig.command("why")).text


@pytest.mark.parametrize(("time", "posts"), [("2027-01-15 09:05", 1), ("2027-01-15 15:00", 0)])
async def test_one_that_was_stored_but_not_posted_goes_up_after_a_restart_unless_it_is_old(
    rig, monkeypatch, time, posts
):
    async def down(*_):
        raise PlatformError("Discord is down")

    monkeypatch.setattr(delivery, "_RETRY_PAUSES", ())
    monkeypatch.setattr("bot.turn.recovery.LAST_POSTS", 0)
    post, rig.platform.post = rig.platform.post, down
    await write(rig, "2027-01-15 09:00")
    await rig.restart()
    rig.platform.post, rig.now = post, at(time)
    rig.service.scheduler.resume(GENERAL)
    assert await tick(rig, time) == posts and len(rig.model.replies) == 1
    assert all(rig.platform.link(RANDOM, rig.source.id) in text for text in rig.posted)


async def test_why_and_erasure_treat_it_as_any_reply(rig):
    await tick(rig, "2027-01-15 09:00")
    assert rig.platform.link(RANDOM, rig.source.id) in (await rig.command("why")).text
    await rig.service.deleted(RANDOM, [rig.source.id])
    assert "quokka" not in await rig.ask()


async def test_it_expires_although_it_has_no_request(rig):
    rig.model.reply = lambda request: "Things happened [1]."
    await tick(rig, "2027-01-15 09:00")
    await rig.command("set retention 2d channel")
    rig.now += 3 * DAY
    assert "Things happened" not in await rig.ask()


async def test_none_is_posted_where_respond_is_off_or_the_past_is_hidden(rig):
    rig.platform.hides_past = lambda place: True
    assert await tick(rig, "2027-01-15 09:00") == 0
    del rig.platform.hides_past
    await rig.command("set respond off channel")
    assert await tick(rig, "2027-01-15 09:01") == 0


@pytest.mark.parametrize("words", ["set digest off", "set digest daily 18:00", "set respond off"])
@pytest.mark.parametrize("lines", [1, 30])
async def test_one_that_is_called_off_while_it_reads_wastes_one_call(rig, words, lines):
    for _ in range(lines):
        await rig.say("We talked for long. " * 100, addressed=False)

    async def call_off(request):
        await rig.command(words)
        return "They talked [1]."

    rig.model.derive = rig.model.reply = call_off
    assert await tick(rig, "2027-01-15 09:00") == 0 and len(rig.model.background + rig.model.replies) == 1


async def test_slow_digests_on_one_server_do_not_delay_another_servers(rig):
    other, posted = Place("discord:2:20"), asyncio.Event()
    for place in [*(Place(f"discord:1:{number}") for number in range(20, 25)), other]:
        news = await rig.say("Quick news" if place == other else "Slow news", place, addressed=False)
        rig.platform.history[place.session] = [news]
        await rig.command("set digest daily 09:00", place)

    async def reply(request):
        if "Quick news" not in text_of(request):
            await asyncio.Event().wait()
        posted.set()
        return "News [1]."

    rig.model.reply, rig.now = reply, at("2027-01-15 09:00")
    rig.service.start()
    await asyncio.wait_for(posted.wait(), 20)


async def test_it_is_for_one_channel_only(rig):
    assert "one channel" in (await rig.command("set digest daily 09:00 server")).text
    assert "digest: off" in (await rig.command("show", RANDOM)).text
    with pytest.raises(InputError, match="BACKSCROLL_DEFAULT_DIGEST"):
        parse_config({"BACKSCROLL_DEFAULT_DIGEST": "daily 09:00"})


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Daily at 9am", "daily 09:00"),
        ("daily 9:30 p.m.", "daily 21:30"),
        ("weekly on Tues, 12am", "weekly tuesday 00:00"),
    ],
)
def test_a_schedule_is_read_as_people_type_it(text, read):
    assert str(SCHEDULE.parse("digest", text)) == read


@pytest.mark.parametrize(
    "text", ["daily", "daily 9", "daily 24:00", "weekly 09:00", "weekly moonday 09:00", "daily 13pm"]
)
def test_a_schedule_that_cannot_be_read_gets_examples(text):
    with pytest.raises(InputError, match="weekly monday 09:00"):
        SCHEDULE.parse("digest", text)


@pytest.mark.parametrize("start", ["2027-03-12", "2027-11-05"])
@pytest.mark.parametrize("time", ["01:30", "02:30", "23:59"])
def test_there_is_one_a_day_through_a_change_of_the_clocks(start, time):
    zone, schedule = "America/New_York", SCHEDULE.parse("digest", f"daily {time}")
    moments = [at(start, zone) + step * 600 for step in range(4 * 144)]
    times = sorted({schedule.last(now, zone) for now in moments})
    days = [datetime.fromtimestamp(due, ZoneInfo(zone)).toordinal() for due in times]
    assert days == list(range(days[0], days[0] + len(days)))
    assert [schedule.following(due, zone) for due in times[:-1]] == times[1:]


@pytest.mark.parametrize(
    ("text", "posts"),
    [("Nothing worth telling.", 0), ("There were no decisions. NOTHING", 0), ("Nothing opens the locker [1].", 1)],
)
async def test_a_model_that_has_nothing_to_tell_may_say_so_in_its_own_words(rig, text, posts):
    rig.model.reply = lambda request: text
    assert await tick(rig, "2027-01-15 09:00") == posts


@pytest.mark.only("discord")
async def test_a_forum_can_have_none(chat):
    forum = chat.platform.channel("help", forum=True)
    await chat.start()
    post = chat.platform.post(forum, chat.ada, "Hello", "Is anybody here?")
    await chat.settle()
    assert "text channel" in (await chat.command(post, "set", setting="digest", value="daily 09:00")).text


async def test_its_title_is_no_reason_to_erase_it(rig):
    source = await rig.say("Could we have a digest of the last day?", RANDOM, addressed=False)
    await tick(rig, "2027-01-15 09:00")
    await rig.service.deleted(RANDOM, [source.id])
    assert "The code is quokka" in await rig.ask()
