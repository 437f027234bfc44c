"""The report counts what its reader may read, and shows only what still stands."""

import sqlite3
from contextlib import closing
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from bot.desk import weekly
from bot.domain.audience import OPEN, Audience
from bot.domain.errors import ModelError, PlatformError
from bot.domain.messages import Reaction
from bot.domain.places import Place
from bot.domain.report import Figures, Quote, RatedDown, Report, Topic
from bot.monitoring.spending import BilledError
from bot.report.bars import bars
from bot.report.text import as_markdown, as_text
from tests.fakes.rig import ADA, GENERAL, MINA, RANDOM, Rig

DAY = 86_400
STAFF, SECRET = Place("discord:1:13"), Place("discord:1:14")


def at(text, zone="Asia/Tokyo"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


@pytest.fixture
async def rig():
    async with Rig(default_listen="all", default_reach="session", default_timezone="Asia/Tokyo") as rig:
        rig.now = at("2027-01-15 08:00")
        rig.platform.audience = {
            GENERAL.session: Audience(OPEN.roles, name="general"),
            RANDOM.session: Audience(OPEN.roles, name="random"),
            STAFF.session: Audience(members={ADA.id: frozenset()}, name="staff"),
            SECRET.session: Audience(members={MINA.id: frozenset()}, name="secret"),
        }
        rig.waiting = await rig.say("How do I export a *chart* as SVG?", RANDOM, addressed=False)
        await rig.say("How do I tell Ada about the party?", SECRET, addressed=False)
        await rig.say("How do I hide this?", Place("discord:1:15", GENERAL.session, private=True), addressed=False)
        yield rig


async def report(rig, period="", by=ADA):
    rig.now += 1
    return (await rig.command(f"/knowledge report {period}", by=by)).text


async def test_it_covers_readable_channels_whatever_the_reach_and_drops_what_is_erased(rig):
    link, text = rig.platform.link(RANDOM, rig.waiting.id), await report(rig)
    assert "Questions: 1\n" in text and f"#random, [2027-01-15]({link}): How do I export a \\*chart\\*" in text
    assert "party" not in text and "History begins on 2027-01-15" in text and "listen" not in text
    await rig.command("forget-me confirm", by=MINA)
    assert "Questions: 0" in (text := await report(rig)) and "SVG" not in text


async def test_it_compares_with_the_period_before_and_says_what_is_not_heard(rig):
    rig.now += 13.5 * DAY
    await rig.say("Where is the config file?")
    await rig.command("set listen addressed channel")
    text = await report(rig)
    assert "Questions: 1 (was 1 in" in text and "by the bot: 1 (was 0)" in text and "Unanswered: 0 (was 1)" in text
    assert "stored in 1 of them" in text and "in 1 call, $0.0" in text


@pytest.mark.parametrize(
    ("period", "by", "error"), [("", MINA, "only staff"), ("soonish", ADA, "'soonish' is no period")]
)
async def test_a_refusal_names_its_cause(rig, period, by, error):
    assert error in await report(rig, period, by)


async def test_a_reply_lost_to_the_model_is_counted_but_is_no_call(rig):
    def fail(request):
        raise ModelError("the model is down")

    rig.model.reply = fail
    await rig.say("Where is the config file?")
    assert "failures lost 1 reply." in await report(rig)
    assert not await rig.store.ledger.spending(GENERAL.server)


async def test_a_failed_embedding_is_a_lost_cost_only_if_it_was_billed(rig):
    account = rig.core.account(GENERAL, await rig.store.settings.at(GENERAL))
    for error, tokens in ((BilledError, 700), (ModelError, 50)):
        with pytest.raises(error):
            async with account.spending("embeddings", "text-embedding-3-small", tokens):
                raise error("no vector")
    assert "Failed tries cost 700 tokens in 1 call" in await report(rig)


async def test_ratings_and_calls_count_in_their_period_and_only_in_readable_channels(database_target):
    async with Rig(database_target) as rig:
        rig.model.reply = lambda request: "It is in the *attic*."
        for place in (GENERAL, SECRET):
            await rig.say("Where is the config file?", place)
        rig.now += 8 * DAY
        for post in rig.platform.posts.values():
            reply = await rig.store.desk.reply(post.place, post.id)
            await rig.store.desk.call(GENERAL.server, reply.message, MINA.id, rig.now, tell=False)
            for kind, member in (("down", MINA), ("up", ADA)):
                await rig.service.reacted(post.place, post.id, Reaction(kind, member.id), added=True)
        text = await report(rig)
        assert "helpful 1, unhelpful 1, hand-offs 1" in text and text.count("1 👎 1 👍") == 1 and "\\*attic" in text
        link = rig.platform.link(GENERAL, next(iter(rig.platform.posts)))
        await rig.command(f"/knowledge correct {link} It is in the cellar.")
        assert (
            "corrected" not in text
            and f"corrected since, [2027-01-15]({link}): It is in the cellar" in await report(rig)
        )


async def tick(rig, time):
    """Returns how many posts there are afterwards."""
    rig.now = at(time)
    await weekly.owe_due(rig.core)
    await rig.service.outbox.send_due()
    await rig.service.outbox.tasks.wait()
    return len(rig.posted)


async def test_the_weekly_post_goes_once_on_monday_and_only_for_a_week_with_questions(rig):
    await rig.command("set staff-channel <#13>")
    times = "2027-01-15 09:00", "2027-01-18 08:59", "2027-01-18 09:00", "2027-01-19 09:00", "2027-01-25 09:00"
    assert [await tick(rig, time) for time in times] == [0, 0, 1, 1, 1]
    (post,) = rig.platform.posts.values()
    assert post.place == STAFF and "2027-01-11 to 2027-01-17" in post.text
    assert "SVG" in post.text and "party" not in post.text


@pytest.mark.parametrize(("set_at", "posts"), [("2027-01-15 09:00", 1), ("2027-01-26 09:00", 0)])
async def test_neither_downtime_nor_a_new_setting_brings_old_reports(rig, set_at, posts):
    rig.now = at("2027-01-20 09:00")
    await rig.say("How do I rotate my key?", addressed=False)
    rig.now = at(set_at)
    await rig.command("set staff-channel <#13>")
    assert await tick(rig, "2027-01-27 09:00") == posts


async def test_the_weekly_post_waits_until_its_readers_are_known(rig, monkeypatch):
    async def down(*_):
        raise PlatformError("down")

    await rig.command("set staff-channel <#13>")
    with monkeypatch.context() as patch:
        patch.setattr(rig.platform, "audiences", down)
        assert await tick(rig, "2027-01-18 09:00") == 0
    assert await tick(rig, "2027-01-18 09:10") == 1


@pytest.mark.parametrize(
    ("days", "unit"),
    [(0.01, "hour"), (1, "hour"), (7, "day"), (30, "day"), (90, "week"), (700, "month"), (20_000, "year")],
)
def test_bars_cover_the_period_across_a_change_of_the_clocks(days, unit):
    end = at("2026-11-01 20:10", "America/New_York")
    found, chosen = bars([], end - days * DAY, end, "America/New_York")
    assert chosen == unit and found[0].start <= end - days * DAY and found[-1].start < end
    assert all(one.start < following.start for one, following in pairwise(found))


def test_the_longest_report_fits_one_post_and_drives_no_terminal():
    quote = Quote("\x1b[2J*😀" * 30, 0, "https://chat.invalid/" + "1" * 70, "c\x1b" * 50)
    full = Report(
        0, DAY, "UTC", Figures(unanswered=99), Figures(), waiting=(quote,) * 50, rated_down=(RatedDown(quote, 2),) * 20,
        topics=(Topic(quote.text, 3, 1, (quote,)),) * 8, notes=("A note. " * 50,),
    )  # fmt: skip
    assert len((text := as_markdown(full, 1800)).encode("utf-16-le")) <= 3600 and quote.link in text
    assert "\x1b" not in text + as_text(full)


async def test_staff_get_it_privately_with_a_chart_of_learned_history(chat):
    waiting = chat.platform.past(chat.general, chat.mina, "How do I export a chart? @everyone <!channel>", DAY)
    await chat.start()
    await chat.learn(chat.general, "export a chart")
    answer = await chat.knowledge(chat.general, "report")
    await chat.until(lambda: any("PNG" in file for post in answer.posts for file in post.files), "the chart")
    await chat.until(lambda: chat.platform.link(waiting) in answer.text, "the link")
    assert answer.private and not any(post.pings for post in answer.posts)


async def test_the_weekly_post_reaches_the_staff_channel_on_each_platform(chat):
    desk, texts = chat.platform.channel("desk", readers=[chat.ada]), {5: "export a chart", 10: "rotate my key"}
    asked = [  # Whatever the day is, one of these falls in the last whole week.
        chat.platform.past(chat.general, chat.mina, f"How do I {texts[days]}? @everyone <!channel>", days * DAY)
        for days in (10, 5)
    ]
    await chat.start()
    await chat.learn(chat.general, *texts.values())
    await chat.command(chat.general, "set", setting="staff-channel", value=f"<#{desk.id}>")
    await chat.bot.stop()
    with closing(sqlite3.connect(chat.bot.data / "memory.db")) as database:  # The setting is now weeks old.
        database.executescript("UPDATE audit SET time = 0; DELETE FROM outbox")
    earlier = len(chat.platform.posts)
    await chat.start()
    await chat.until(lambda: any("PNG" in file for post in chat.posts for file in post.files), "the chart")
    posts = chat.platform.posts[earlier:]
    assert "Report for" in posts[0].text and any(chat.platform.link(one) in posts[0].text for one in asked)
    assert all(one.place.channel is desk and not one.pings and not one.only_for for one in posts)
