"""Posting replies, and reading Discord back."""

import asyncio

import pytest

from adapters.discord import api
from bot.domain.audience import may_feed
from bot.domain.commands import Answer
from bot.domain.errors import CannotPostError, PlatformError
from tests.fakes.fake_discord import (
    FORUM,
    READ_HISTORY,
    SEND_IN_THREADS,
    SEND_MESSAGES,
    SUPPRESS_EMBEDS,
    VIEW_CHANNEL,
    iso,
)


@pytest.fixture
def here(live):
    return live.place(live.general)


@pytest.fixture
def asked(live):
    return live.fake.say(live.general, live.mina, "hi", "bot")


async def test_only_the_first_part_replies_and_none_pings(live, here, asked):
    parts = live.sender.split(f"@everyone <@{live.joon.id}> <@&{live.fake.server}> and more. " * 80)
    ids = [await live.sender.post(here, text, asked.id, part) for part, text in enumerate(parts)]
    assert await live.sender.edit(here, ids[0], "@here")
    assert [post.reply_to for post in live.fake.posts] == [asked, None, None]
    assert not any(post.pings for post in live.fake.posts)


@pytest.mark.parametrize("may_reply", [True, False])
async def test_no_post_gets_a_link_preview(live, here, asked, may_reply):
    if not may_reply:
        live.fake.deny_bot(live.general, READ_HISTORY)
    for part in range(2):
        await live.sender.post(here, "https://a.test/?secret", asked.id, part)
    assert [post.wire["flags"] for post in live.fake.posts] == [SUPPRESS_EMBEDS] * 2


@pytest.mark.parametrize("by_nonce", [True, False])
async def test_an_edit_turns_previews_off_in_a_draft_that_had_them(live, here, asked, by_nonce):
    post, text = await live.sender.post(here, "See", asked.id, 0), "See https://a.test/?secret"
    del live.fake.posts[0].wire["flags"]
    await (live.sender.post(here, text, asked.id, 0) if by_nonce else live.sender.edit(here, post, text))
    assert [(post.text, post.wire["flags"]) for post in live.fake.posts] == [(text, SUPPRESS_EMBEDS)]


async def test_a_part_sent_twice_shows_once_with_its_newest_text(live, here, asked):
    first = await live.sender.post(here, "Hel", asked.id, 0)
    assert await live.sender.post(here, "Hello", asked.id, 0) == first
    assert [post.text for post in live.fake.posts] == ["Hello"]


async def test_a_part_that_was_taken_down_can_be_posted_anew(live, here, asked):
    for _ in range(2):
        await live.sender.delete(here, await live.sender.post(here, "Monday", asked.id, 0))
    await live.sender.post(here, "Monday", asked.id, 0)
    assert [post.deleted for post in live.fake.posts] == [True, True, False]


async def test_a_reply_is_posted_though_its_request_is_gone_or_history_is_barred(live, here, asked):
    live.fake.delete(asked)
    await live.sender.post(here, "One", asked.id, 0)
    live.fake.deny_bot(live.general, READ_HISTORY)
    await live.sender.post(here, "Two", live.fake.say(live.general, live.mina, "hi", "bot").id, 0)
    assert [post.text for post in live.fake.posts] == ["One", "Two"]


@pytest.mark.parametrize(
    ("lacks", "in_thread", "name"),
    [
        (SEND_MESSAGES, False, "Send Messages permission"),
        (SEND_IN_THREADS, True, "Send Messages in Threads permission"),
        (VIEW_CHANNEL, False, "View Channel permission"),
    ],
)
async def test_a_refusal_names_the_permission(live, asked, lacks, in_thread, name):
    live.fake.deny_bot(live.general, lacks)
    await live.flush(live.random)
    with pytest.raises(CannotPostError, match=name):
        await live.sender.post(live.place(live.fake.thread(asked) if in_thread else live.general), "Hi", asked.id, 0)


async def test_a_deleted_channel_takes_no_post_and_has_no_history(live, here, asked):
    live.fake.delete_place(live.general)
    with pytest.raises(CannotPostError, match="gone"):
        await live.sender.post(here, "Hi", asked.id, 0)
    assert await live.reader.latest(here, 10) is None


async def test_a_send_that_gets_no_answer_times_out_and_bars_no_other(live, here, asked, monkeypatch):
    live.fake.stalled = True
    with monkeypatch.context() as patch, pytest.raises(PlatformError, match="in time"):
        patch.setattr(api, "REQUEST_SECONDS", 0.1)
        await live.sender.post(here, "Hi", asked.id, 0)
    live.fake.stalled = False
    assert [await live.sender.post(here, "Hi", asked.id, 0)] == [post.id for post in live.fake.posts]


async def test_a_send_cancelled_during_a_global_rate_limit_bars_no_other(live, here, asked, caplog):
    live.fake.throttled, live.fake.throttle_all = 1, True
    sending = asyncio.create_task(live.sender.post(here, "Hi", asked.id, 0))
    await live.until(lambda: "Global rate limit" in caplog.text)
    sending.cancel()
    assert await live.sender.post(here, "Hi", asked.id, 0) == live.fake.posts[0].id


async def test_a_replys_parts_are_found_among_other_messages(live, here, asked):
    later = [live.fake.say(live.general, live.joon, str(number)) for number in range(120)][-1]
    ids = [await live.sender.post(here, "One", asked.id, 0)]
    live.core.answer = Answer("The commands", private=False)
    live.fake.say(live.general, live.joon, "!memory help", "bot")
    await live.posted(2)
    ids.append(await live.sender.post(here, "Two", asked.id, 1))
    assert await live.sender.find_posts(here, later.id) == []
    others = [await live.sender.post(here, "Other", later.id, part) for part in range(2)]
    assert await live.sender.find_posts(here, asked.id) == ids
    assert await live.sender.find_posts(here, later.id) == others


async def test_typing_is_shown_only_when_active(live, here, asked):
    for active in (True, False):
        await live.sender.typing(here, asked.id, active)
    assert live.fake.typing_signs == 1


async def test_a_threads_start_is_its_root_and_last_replies_without_commands(live):
    fake, live.core.answer = live.fake, Answer("Found: an old secret", private=False)
    thread = fake.thread(fake.say(live.general, fake.member("CI", bot=True), "Build failed"))
    for text in ("one", "two", "three"):
        fake.say(thread, live.joon, text)
    fake.say(thread, live.joon, "!memory search secret", "bot")
    await live.posted()
    asked = fake.say(thread, live.mina, "why?", "bot")
    start = await live.reader.thread_start(live.place(thread), asked.id, 4)
    assert [said.text for said in start] == ["Build failed", "two", "three"]
    fake.delete(fake.messages[thread.id])
    assert [said.text for said in await live.reader.thread_start(live.place(thread), asked.id, 3)] == ["three"]


async def test_a_forum_posts_root_is_in_the_post(live):
    root = live.fake.forum_post(live.fake.special_channel("help", type=FORUM), live.joon, "Boot loop", "Any idea?")
    asked, place = live.fake.say(root.place, live.mina, "well?", "bot"), live.place(root.place)
    await live.received(asked)
    assert [said.id for said in await live.reader.thread_start(place, asked.id, 50)] == [root.id]
    assert await live.reader.thread_start(place, root.id, 50) == []
    assert [said.id for said in (await live.reader.latest(place, 50)).messages] == [root.id, asked.id]
    assert live.reader.link(place, root.id).endswith(live.fake.link(root))


async def test_a_threads_root_does_not_look_deleted(live, asked):
    reply = live.fake.say(live.fake.thread(asked), live.joon, "yes")
    page = await live.reader.latest(live.place(reply.place), 50)
    assert ([said.id for said in page.messages], page.since) == ([asked.id, reply.id], 0)


@pytest.mark.parametrize("lacks", [READ_HISTORY, VIEW_CHANNEL])
async def test_a_channel_that_the_bot_may_not_read_does_not_look_emptied(live, here, asked, lacks):
    live.fake.deny_bot(live.general, lacks)
    await live.flush(live.random)
    with pytest.raises(PlatformError):
        await live.reader.latest(here, 50)
    assert (await live.reader.latest(live.place(live.random), 50)).messages == []


async def test_audiences_follow_a_channel_that_turns_private(live, here):
    source, thread = live.fake.session_id(live.random), live.fake.session_id(live.fake.rootless_thread(live.random))
    before = await live.reader.audiences(here, [source, thread, "discord:1:2"])
    assert before.keys() == {here.session, source} and may_feed(before[source], before[here.session])
    live.fake.set_readers(live.random, [live.ada])
    await live.flush()
    after = await live.reader.audiences(here, [source])
    assert not may_feed(after.get(source), after[here.session])


async def test_links_lead_to_the_message(live, here, asked):
    dm, base = live.fake.dm(live.mina), "https://discord.com/channels"
    link = f"{base}/{live.fake.server}/{live.general.id}/{asked.id}"
    assert live.reader.link(here, asked.id) == live.reader.link(live.place(live.fake.thread(asked)), asked.id) == link
    assert live.reader.link(live.place(dm), asked.id) == f"{base}/@me/{dm.id}/{asked.id}"
    assert live.reader.link(here, "D1:3") is None and live.reader.link(here, "17") is None


@pytest.mark.parametrize("in_forum", [True, False])
async def test_a_long_thread_has_its_title_and_only_its_newest_forwards_are_looked_up(live, in_forum):
    fake, original = live.fake, live.fake.say(live.general, live.joon, "Look")
    if in_forum:
        thread = fake.post(fake.channel("help", forum=True), live.ada, "Outage", "The site is down", age=3600)
    else:
        thread = fake.thread(fake.say(live.general, live.ada, "The site is down"), "Outage")
    snapshot = {"type": 0, "timestamp": iso(5), "edited_timestamp": None, "content": "Look", "embeds": []}
    source = {"type": 1, "guild_id": fake.server, "channel_id": live.general.id, "message_id": original.id}
    forward = {"message_snapshots": [{"message": {**snapshot, "attachments": []}}], "message_reference": source}
    for _ in range(250):
        fake.unheard(thread, live.mina, "", wire=forward)
    await live.flush()
    before = fake.requests.total()
    root, *replies = (await live.reader.latest(live.place(thread), 2000)).messages
    assert (root.title, root.text) == ("Outage", "Outage\nThe site is down")
    assert [said.forwards[0].author.name for said in replies] == [""] * 230 + ["Joon"] * 20
    assert fake.requests.total() - before <= 25
