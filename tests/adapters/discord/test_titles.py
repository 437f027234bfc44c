"""A thread's title is the first line of the message that opens it, however that message arrives."""

import math

import pytest

from tests.fakes.fake_discord import GUILDS, MEDIA, READ_HISTORY

DAY = 86_400
NAME_CHANGE = 4  # the type of Discord's notice
GET_CHANNEL = "GET /channels/{channel}"


async def read(rig, place, private=False):
    page = await rig.reader.read_past(rig.place(place, private), 0, math.inf, "", archived=False)
    return page.messages


async def edits(rig, count=1):
    await rig.until(lambda: len(rig.seen["edited"]) >= count)
    return [(place, said.id, said.title, said.text) for place, said in rig.seen["edited"]]


@pytest.mark.parametrize("media", [False, True])
async def test_a_posts_title_is_the_same_live_quoted_and_fetched(live, media):
    forum = live.fake.special_channel("art", type=MEDIA) if media else live.fake.channel("help", forum=True)
    post = live.fake.post(forum, live.mina, "Boot `loop", "Boot `loop again")
    first, place = live.fake.messages[post.id], live.place(post)
    reply = await live.received(live.fake.say(post, live.mina, "well?", reply_to=first))
    said = (await live.received(first)).said
    assert (said.title, said.text, reply.said.title) == ("Boot `loop", "Boot `loop\nBoot `loop again", "")
    assert reply.quoted == said == (await read(live, post))[0].said
    assert (await live.reader.thread_start(place, reply.said.id, 5))[0] == said
    assert (await live.reader.latest(place, 5)).messages[0] == said
    assert not live.seen["edited"]


@pytest.mark.parametrize("way", ["listed", "past", "latest", "edit"])
async def test_an_archived_posts_title_is_fetched_once_unless_a_listing_gave_it(rig, way):
    forum = rig.fake.channel("help", forum=True)
    post = rig.fake.post(forum, rig.mina, "Sitemap?", "See above", 40 * DAY)
    await rig.start()
    if way == "listed":
        await rig.reader.read_past(rig.place(forum), 0, math.inf, "", archived=True)
    elif way == "latest":
        assert (await rig.reader.latest(rig.place(post), 5)).messages[0].title == "Sitemap?"
    elif way == "edit":
        rig.fake.edit(rig.fake.messages[post.id], "See above")
        assert await edits(rig) == [(rig.place(post), post.id, "Sitemap?", "Sitemap?\nSee above")]
    assert (await read(rig, post))[0].said.text == "Sitemap?\nSee above"
    assert rig.fake.requests[GET_CHANNEL] == (way != "listed")


async def test_a_thread_on_a_message_gives_it_a_title_as_an_edit_and_takes_it_back(live):
    root, here = live.fake.say(live.general, live.mina, "It crashes", "bot"), live.place(live.general)
    await live.received(root)
    thread = live.fake.thread(root, "Boot loop")
    live.fake.say(live.general, live.joon, "later")
    assert await edits(live) == [(here, root.id, "Boot loop", "Boot loop\nIt crashes")]
    reply = await live.received(live.fake.say(thread, live.mina, "and again"))
    assert reply.said.text == "and again"
    live.fake.archive(thread)
    await live.flush()
    said = live.seen["edited"][0][1]
    assert (await read(live, live.general))[0].said == said
    assert await live.reader.thread_start(live.place(thread), reply.said.id, 5) == [said]
    live.fake.delete_place(thread)
    assert (await edits(live, 2))[1:] == [(here, root.id, "", "It crashes")]
    assert [incoming.said.id for incoming in live.seen["receive"]].count(root.id) == 1


@pytest.mark.parametrize("title", ["", "It crashes at...", "@Backscroll It crashes"])
async def test_a_title_that_only_repeats_the_first_words_is_left_out(live, title):
    root = live.fake.say(live.general, live.mina, "It crashes\nat every start", "bot")
    live.fake.thread(root, title)
    await live.flush()
    assert not live.seen["edited"] and (await read(live, live.general))[0].said.text == root.text


@pytest.mark.parametrize("private", [False, True])
async def test_a_thread_without_a_root_is_opened_by_its_owners_first_message(live, private):
    fake = live.fake
    thread = fake.rootless_thread(live.general, "Pay review", private=private, owner=live.mina)
    other, first = fake.say(thread, live.joon, "hi"), fake.say(thread, live.mina, "Thoughts?")
    fake.past(thread, live.mina, "Anybody?", -60)
    assert [(await live.received(each)).said.text for each in (other, first)] == ["hi", "Pay review\nThoughts?"]
    assert [incoming.said.title for incoming in await read(live, thread, private)] == ["", "Pay review", ""]
    fake.rename(thread, "Pay")
    await live.flush(thread)
    assert await edits(live) == [(live.place(thread, private), first.id, "Pay", "Pay\nThoughts?")]


async def test_a_rename_is_an_edit_in_order_and_archiving_is_none(rig):
    fake, forum = rig.fake, rig.fake.channel("help", forum=True)
    active, old = fake.post(forum, rig.mina, "Loop", "Why?"), fake.post(forum, rig.mina, "Map", "How?", DAY)
    thread = fake.thread(fake.say(rig.general, rig.mina, "It crashes"), "Crash")
    await rig.start()
    fake.requests.clear()
    fake.archive(active)
    fake.rename(active, "Loop")
    fake.dispatch("THREAD_UPDATE", fake.channel_json(old), GUILDS)
    await rig.flush(active)
    assert not fake.requests
    fake.rename(active, "[solved] Loop")
    await rig.flush(active)
    assert rig.core.order[-1] == "edited"
    fake.rename(old, "Sitemap")
    await rig.flush(old)
    fake.rename(thread, "It crashes")
    assert await edits(rig, 3) == [
        (rig.place(active), active.id, "[solved] Loop", "[solved] Loop\nWhy?"),
        (rig.place(old), old.id, "Sitemap", "Sitemap\nHow?"),
        (rig.place(rig.general), thread.id, "", "It crashes"),
    ]
    assert not rig.seen["receive"]


async def test_no_edit_comes_of_a_root_that_is_the_bots_is_gone_or_may_not_be_read(live, caplog):
    fake = live.fake
    gone = fake.say(live.general, live.mina, "hi", "bot")
    fake.thread(fake.messages[await live.sender.post(live.place(live.general), "Hello", gone.id, 0)], "A title")
    fake.delete(gone)
    fake.thread(gone, "A title")
    fake.deny_bot(live.random, READ_HISTORY)
    fake.thread(fake.say(live.random, live.mina, "hi"), "A title")
    await live.flush()
    await live.flush(live.random)
    assert not live.seen["edited"] and not caplog.records
    assert not [refusal for refusal in fake.refused if ": 403" in refusal]


async def test_an_edit_brings_the_threads_name_and_says_that_it_is_older(live):
    root = live.fake.past(live.general, live.mina, "It fials", 60)
    live.fake.thread(root, "Boot loop")
    live.fake.edit(root, "It fails")
    await live.until(lambda: any(said.edited for _, said in live.seen["edited"]))
    said = live.seen["edited"][-1][1]
    assert (said.text, said.naming.author_id, said.naming.before_edit) == ("Boot loop\nIt fails", live.mina.id, True)


@pytest.mark.parametrize("notice_first", [False, True])
async def test_a_new_name_is_that_of_who_renamed_the_thread(live, notice_first):
    thread = live.fake.thread(live.fake.say(live.general, live.mina, "It crashes"), "Crash")
    await edits(live)
    steps = [
        lambda: live.fake.rename(thread, "Boot loop"),
        lambda: live.fake.say_with(thread, live.joon, "Boot loop", type=NAME_CHANGE),
    ]
    for step in reversed(steps) if notice_first else steps:
        step()
        await live.flush(thread)
    await live.flush()
    said = live.seen["edited"][-1][1]
    assert (said.title, said.naming.author_id) == ("Boot loop", live.joon.id)
