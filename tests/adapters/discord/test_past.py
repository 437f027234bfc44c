"""Listing a guild's channels, and paging through their past."""

import asyncio
import math
import time

import pytest

from adapters.discord import pace
from bot.domain.errors import CannotReadError, NoAccessError, PlatformError
from bot.domain.places import Place
from bot.domain.ports import PastPage, PastReader
from tests.fakes import fake_discord as wire
from tests.fakes.fake_discord import LIST_MESSAGES, iso, user_json

DAY = 86_400


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    monkeypatch.setattr(pace, "READS_PER_SECOND", 10_000)


async def pages(rig, place, since=0, until=math.inf, *, archived=True, cursor=""):
    found = []
    while cursor is not None:
        before = rig.fake.requests.total()
        found.append(page := await rig.reader.read_past(place, since, until, cursor, archived=archived))
        assert rig.fake.requests.total() <= before + 1
        cursor = page.cursor
    return found


def texts(found):
    return [incoming.said.text for page in reversed(found) for incoming in page.messages]


def threads(found):
    return {place for page in found for place in page.threads}


async def test_channels_come_in_discords_order_with_their_problems_for_no_request(rig):
    fake = rig.fake
    group = fake.special_channel("group", type=wire.CATEGORY)
    fake.special_channel("news", type=wire.ANNOUNCEMENTS, parent_id=group.id)
    voice = fake.special_channel("voice", type=wire.VOICE)
    fake.special_channel("stage", type=wire.STAGE)
    fake.channel("help", forum=True)
    fake.special_channel("art", type=wire.MEDIA, nsfw=True)
    hidden = fake.channel("___hidden___")
    fake.rootless_thread(rig.general)
    fake.bot_lacks |= {rig.random: wire.READ_HISTORY, voice: wire.CONNECT}
    await rig.start()
    fake.requests.clear()
    assert isinstance(rig.reader, PastReader) and not rig.reader.cannot_read_text()
    found = {channel.name: channel for channel in await rig.reader.channels(rig.server)}
    assert list(found) == ["general", "random", "help", "art", f"hidden-{hidden.id}", "voice", "stage", "news"]
    assert [name for name, channel in found.items() if channel.sealed] == ["art"]
    problems = [channel.problem for channel in found.values() if channel.problem]
    for problem, permission in zip(problems, ("Read Message History", "View Channel", "Connect"), strict=True):
        assert permission in problem and "Edit Channel" in problem
    assert not fake.requests


async def test_a_member_reads_what_they_may_view_and_scroll_back_in(rig):
    fake = rig.fake
    staff = fake.channel("staff", readers=[rig.ada])
    for kind, denied in ((wire.TEXT, wire.READ_HISTORY), (wire.VOICE, wire.CONNECT)):
        overwrite = {"id": fake.server, "type": 0, "allow": "0", "deny": str(denied)}
        fake.special_channel("closed", type=kind, permission_overwrites=[overwrite])
    await rig.start()
    fake.requests.clear()
    everyones = {fake.session_id(rig.general), fake.session_id(rig.random)}
    assert await rig.reader.readable_by(rig.server, rig.mina.id) == everyones
    assert fake.requests == {"GET /guilds/{guild}/members/{user}": 1}
    assert await rig.reader.readable_by(rig.server, rig.ada.id) == everyones | {fake.session_id(staff)}
    assert await rig.reader.readable_by(rig.server, fake.new_id("member")) == set()


async def test_messages_come_newest_page_first_and_a_cursor_works_in_a_new_process(rig):
    for number in range(250):
        rig.fake.past(rig.general, rig.mina, f"line {number}", DAY - number)
    await rig.start()
    first = await rig.reader.read_past(rig.place(rig.general), 0, time.time(), "", archived=False)
    await rig.stop()
    await rig.start()
    rest = await pages(rig, rig.place(rig.general), cursor=first.cursor)
    assert texts([first, *rest]) == [f"line {number}" for number in range(250)]
    assert rig.fake.requests[LIST_MESSAGES] == 3 and "line" not in first.cursor


async def test_a_range_includes_both_ends_and_reading_stops_at_its_start(rig):
    sent = [rig.fake.past(rig.general, rig.mina, str(number), DAY - number) for number in range(400)]
    await rig.start()
    since, until = (wire.time_of(sent[number].id) for number in (200, 349))
    found = await pages(rig, rig.place(rig.general), since, until, archived=False)
    assert texts(found) == [str(number) for number in range(200, 350)] and len(found) == 2


async def test_no_request_is_made_where_nothing_can_be(rig):
    thread = rig.fake.thread(rig.fake.past(rig.general, rig.mina, "old", 2 * DAY))
    rig.fake.past(thread, rig.mina, "old too", 2 * DAY - 60)
    forum = rig.fake.channel("help", forum=True)
    await rig.start()
    rig.fake.requests.clear()
    for place in (rig.general, rig.random, thread, forum):
        assert await pages(rig, rig.place(place), time.time() - DAY, archived=False) == [PastPage()]
    assert await pages(rig, rig.place(rig.general), 20, 10) == [PastPage()]
    assert await pages(rig, Place(f"{rig.server}:123")) == [PastPage()]
    assert not rig.fake.requests


@pytest.mark.parametrize(("lacks", "name"), [(wire.READ_HISTORY, "Read Message History"), (wire.VIEW_CHANNEL, "View")])
async def test_a_read_that_would_be_refused_is_not_tried(rig, lacks, name):
    thread = rig.fake.thread(rig.fake.past(rig.general, rig.mina, "old", DAY))
    rig.fake.bot_lacks[rig.general] = lacks
    await rig.start()
    rig.fake.requests.clear()
    for place in (rig.general, thread):
        with pytest.raises(CannotReadError, match=name):
            await pages(rig, rig.place(place))
    assert not rig.fake.requests


async def test_a_deleted_thread_is_empty_an_outage_may_pass_and_a_removal_is_final(live):
    assert await pages(live, Place(f"{live.server}:123", live.fake.session_id(live.general))) == [PastPage()]
    live.fake.begin_outage(live.fake.server)
    await live.flush(live.fake.dm(live.joon))
    with pytest.raises(PlatformError) as failure:
        await pages(live, live.place(live.general))
    assert not isinstance(failure.value, CannotReadError)
    live.fake.remove_bot(live.fake.server)
    await live.until(lambda: live.seen["removed"])
    with pytest.raises(NoAccessError):
        await pages(live, live.place(live.general))


async def test_a_channel_names_its_active_archived_and_joined_private_threads(rig):
    fake, made = rig.fake, {}
    for private in (False, True):
        for archived in (False, True):
            thread = made[private, archived] = fake.rootless_thread(rig.general, private=private)
            fake.past(thread, rig.mina, "inside", DAY)
            thread.archived = archived
    for archived in (False, True):
        fake.not_joined.add(foreign := fake.rootless_thread(rig.general, private=True))
        fake.past(foreign, rig.mina, "not for the bot", DAY)
        foreign.archived = archived
    fake.rootless_thread(rig.general, "empty")
    await rig.start()
    found = await pages(rig, rig.place(rig.general))
    assert threads(found) == {rig.place(thread, private) for (private, _), thread in made.items()}
    assert all(abs(moment + DAY - time.time()) < 60 for page in found for moment in page.threads.values())
    active = threads(await pages(rig, rig.place(rig.general), archived=False))
    assert active == {rig.place(made[private, False], private) for private in (False, True)}
    for place in threads(found):
        assert texts(await pages(rig, place)) == ["inside"]
    assert not threads(await pages(rig, rig.place(rig.general), time.time() - 60)) and not fake.refused


async def test_listings_are_paged_and_the_public_one_stops_at_the_start_of_the_range(rig):
    fake, forum = rig.fake, rig.fake.channel("help", forum=True)
    posts = [fake.post(forum, rig.mina, f"Post {age}", "text", age * DAY) for age in range(1, 351)]
    private = [fake.rootless_thread(rig.general, private=True) for _ in range(101)]
    for thread in private:
        fake.past(thread, rig.mina, "inside", DAY)
        thread.archived = True
    await rig.start()
    assert threads(await pages(rig, rig.place(forum))) == set(map(rig.place, posts))
    found = await pages(rig, rig.place(forum), time.time() - 150.5 * DAY)
    assert threads(found) == set(map(rig.place, posts[:150])) and len(found) == 2
    assert threads(await pages(rig, rig.place(rig.general))) == {rig.place(thread, True) for thread in private}
    assert not fake.refused


async def test_a_post_that_is_revived_during_the_listing_is_still_named(rig):
    forum = rig.fake.channel("help", forum=True)
    posts = [rig.fake.post(forum, rig.mina, "Title", "text", age * DAY) for age in range(1, 103)]
    await rig.start()
    first = await rig.reader.read_past(rig.place(forum), 0, math.inf, "", archived=True)
    rig.fake.rename(posts[-1], "Title")
    await rig.until(lambda: rig.seen["edited"])
    assert rig.place(posts[-1]) in threads(await pages(rig, rig.place(forum), cursor=first.cursor))


async def test_announcement_and_voice_channels_get_only_the_listings_that_they_have(rig):
    channels = [rig.fake.special_channel("other", type=kind) for kind in (wire.ANNOUNCEMENTS, wire.VOICE)]
    for channel in channels:
        rig.fake.past(channel, rig.mina, "hello", DAY)
    await rig.start()
    for channel, requests in zip(channels, (2, 1), strict=True):
        found = await pages(rig, rig.place(channel))
        assert (texts(found), len(found)) == (["hello"], requests)
    assert not rig.fake.refused


async def test_past_messages_are_what_live_events_gave(live):
    fake, here = live.fake, live.general
    asked = fake.say(here, live.mina, "hi", "bot")
    reply = fake.messages[await live.sender.post(live.place(here), "Hello", asked.id, 0)]
    fake.say(here, live.joon, "why?", reply_to=reply)
    fake.say(here, live.joon, "what?", reply_to=asked)
    fake.say(here, live.mina, "you", "role")
    fake.say_with(here, live.mina, f"<@{live.joon.id}> see <#{live.random.id}>", mentions=[user_json(live.joon)])
    fake.say_with(here, fake.member("CI", bot=True), "", embeds=[{"type": "rich", "title": "Build failed"}])
    fake.say_with(here, fake.member("Hook"), "Deployed", webhook_id="5")
    fake.say_with(here, live.mina, "pinned", type=6)
    fake.say(here, live.mina, "!memory help", "bot")
    fake.say(here, live.mina, "!memory wipe")
    await live.posted(2)
    await live.flush()
    [page] = await pages(live, live.place(here), archived=False)
    assert page.messages == live.seen["receive"] and len(page.messages) == 7
    assert [incoming.said.author.is_bot for incoming in page.messages[-2:]] == [True, True]


async def test_a_quote_costs_no_request_and_a_forward_names_its_author(rig):
    fake = rig.fake
    root = fake.past(rig.general, rig.joon, "the plan", DAY)
    thread, reference = fake.thread(root), {"channel_id": rig.general.id, "message_id": root.id}
    fake.past(thread, rig.mina, "what?", 60, wire={"type": 19, "message_reference": reference})
    snapshot = {"type": 0, "content": "the plan", "embeds": [], "attachments": [], "timestamp": iso(5)}
    forward = {"message_snapshots": [{"message": snapshot | {"edited_timestamp": None}}]}
    fake.past(thread, rig.mina, "", 30, wire=forward | {"message_reference": reference | {"type": 1}})
    await rig.start()
    page = await rig.reader.read_past(rig.place(thread), 0, math.inf, "", archived=True)
    assert rig.fake.requests["GET /channels/{channel}/messages/{message}"] == 1
    assert [incoming.said.full_text() for incoming in page.messages] == ["what?", "[forwarded from Joon]\nthe plan"]
    assert page.messages[0].quoted is None and page.messages[0].for_others


async def test_a_thread_that_began_before_the_period_comes_with_the_message_that_has_its_title(rig):
    fake = rig.fake
    post = fake.post(fake.channel("help", forum=True), rig.joon, "Sitemaps", "See above", 40 * DAY)
    rooted = fake.thread(fake.past(rig.general, rig.joon, "Look", 40 * DAY), "Gym")
    rootless = fake.rootless_thread(rig.general, "Plans", owner=rig.joon)
    since = wire.time_of(fake.unheard(rootless, rig.joon, "First").id) + 60
    for thread in (post, rooted, rootless):
        fake.past(thread, rig.mina, "New", -120)
    await rig.start()
    for thread, home, title in ((post, post, "Sitemaps"), (rooted, rig.general, "Gym"), (rootless, rootless, "Plans")):
        first = await rig.reader.read_past(rig.place(thread), since, math.inf, "", archived=True)
        last = await rig.reader.read_past(rig.place(thread), since, math.inf, first.cursor, archived=True)
        assert (texts([first]), last.root.place, last.root.said.title) == (["New"], rig.place(home), title)


async def test_a_dm_is_read_and_addresses_the_bot(rig):
    rig.fake.past(dm := rig.fake.dm(rig.mina), rig.mina, "hello", 60)
    await rig.start()
    [page] = await pages(rig, rig.place(dm))
    assert [(incoming.said.text, incoming.addressed) for incoming in page.messages] == [("hello", True)]


async def test_without_the_content_intent_only_mentions_are_read(rig):
    rig.fake.content_intent = False
    for mention in (None, "role", "bot"):
        rig.fake.past(rig.general, rig.mina, f"to {mention}", 60, mention)
    await rig.start()
    assert "Message Content Intent" in rig.reader.cannot_read_text()
    assert texts(await pages(rig, rig.place(rig.general))) == ["to bot"]


async def test_reads_keep_within_discords_rate_limits(rig, monkeypatch):
    monkeypatch.setattr(pace, "READS_PER_SECOND", 40)
    channels = [rig.fake.channel(f"c{number}") for number in range(55)]
    for channel in (*channels, *[rig.general] * 650):
        rig.fake.past(channel, rig.mina, "hello", DAY)
    await rig.start()
    rig.fake.rate_limits, rig.fake.read_window = True, 0.3

    async def read(channel, cursor=""):
        page = await rig.reader.read_past(rig.place(channel), 0, math.inf, cursor, archived=False)
        return len(page.messages) + (await read(channel, page.cursor) if page.cursor else 0)

    assert sum(await asyncio.gather(*map(read, (rig.general, *channels)))) == 705
    assert rig.fake.requests["429"] == 0


async def test_background_reads_leave_two_of_a_channels_five_to_replies_which_never_wait(live):
    for number in range(450):
        live.fake.past(live.fake.dm(live.mina), live.mina, "hello", DAY - number)
    live.fake.rate_limits, live.fake.read_window = True, 600
    place, pacing, cursor = live.fake.dm(live.mina), live.platform._api.pace, ""
    for _ in range(3):
        cursor = (await live.reader.read_past(live.place(place), 0, math.inf, cursor, archived=False)).cursor
    waiting = asyncio.create_task(pages(live, live.place(place), cursor=cursor))
    for _ in range(2):
        assert pacing.take(int(place.id))
        await asyncio.wait_for(live.reader.thread_start(live.place(place), "1", 1), 20)
    assert not pacing.take(int(place.id)) and pacing.take(int(live.general.id))
    assert (live.fake.requests[LIST_MESSAGES], live.fake.requests["429"]) == (5, 0)
    waiting.cancel()


async def test_the_stand_in_turns_away_reads_past_the_limit(live):
    live.fake.rate_limits = True
    await asyncio.gather(*(live.reader.latest(live.place(live.fake.dm(live.fake.member("M"))), 1) for _ in range(120)))
    assert live.fake.requests["429"] and live.fake.requests[LIST_MESSAGES] == 120


async def test_a_short_page_proves_no_older_message_deleted(live, monkeypatch):
    ids = [live.fake.unheard(live.general, live.mina, str(number)).id for number in range(5)]
    between = live.fake._between
    monkeypatch.setattr(live.fake, "_between", lambda *bounds, oldest: between(*bounds[:3], 2, oldest=oldest))
    found = await live.reader.check(live.place(live.general), ids, urgent=False)
    assert (set(found.present), found.gone) == (set(ids[-2:]), [])
