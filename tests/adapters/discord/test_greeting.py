"""What the bot posts unasked: its greeting in a new guild, and a command's announcement."""

import time

import pytest

from bot.domain.commands import Answer
from tests.fakes.fake_discord import SEND_MESSAGES, SILENT, VOICE

HOUR = 3600


def greet_with(rig, text):
    async def invited(place):
        rig.seen["invited"].append(place)
        rig.core.order.append("invited")
        return text

    rig.core.invited = invited


async def test_a_new_guild_is_greeted_in_its_system_channel(rig):
    greet_with(rig, "Hello @everyone")
    rig.fake.absent.add(rig.fake.server)
    rig.fake.system_channel = rig.random
    await rig.start()
    rig.fake.add_bot(rig.fake.server)
    [post] = await rig.posted()
    assert (post.place, post.text, post.pings) == (rig.random, "Hello @everyone", set())
    assert post.wire["flags"] & SILENT
    assert rig.core.order == ["connected", "joined", "access_regained", "invited"]


async def test_otherwise_in_the_first_text_channel_that_all_see_and_the_bot_may_post_in(rig):
    fake = rig.fake
    greet_with(rig, "Hello")
    fake.system_channel, fake.bot_lacks[rig.general], rig.random.readers = rig.general, SEND_MESSAGES, [rig.ada]
    fake.channel("help", forum=True)
    fake.special_channel("lounge", type=VOICE)
    chat, _ = fake.channel("chat"), fake.channel("later")
    fake.joined_at[fake.server] = time.time() - 23 * HOUR
    await rig.start()
    assert [post.place for post in await rig.posted()] == [chat]
    assert rig.core.order == ["connected", "invited"]


@pytest.mark.parametrize(("hours", "may_post", "asked"), [(25, True, 0), (1, False, 0), (1, True, 1)])
async def test_nothing_is_posted_long_after_joining_without_a_channel_or_if_the_core_has_no_text(
    rig, hours, may_post, asked
):
    greet_with(rig, None)
    rig.fake.joined_at[rig.fake.server] = time.time() - hours * HOUR
    if not may_post:
        rig.fake.bot_lacks = dict.fromkeys((rig.general, rig.random), SEND_MESSAGES)
    await rig.start()
    await rig.flush()
    assert len(rig.seen["invited"]) == asked and not rig.fake.posts


@pytest.mark.parametrize("kind", ["post", "archived post", "thread"])
async def test_an_announcement_is_posted_in_the_post_or_thread_where_the_command_was_run(live, kind):
    forum, age = live.fake.channel("help", forum=True), HOUR if kind == "archived post" else None
    place = live.thread() if kind == "thread" else live.fake.post(forum, live.mina, "Boot loop", "Any idea?", age)
    live.core.answer = Answer("Started.", announcement="I am reading this channel's past.")
    live.fake.command(place, live.ada, "show", {})
    seen_by_all = [(post.place, post.text) for post in await live.posted(2) if not post.only_for]
    assert seen_by_all == [(place, live.core.answer.announcement)]
