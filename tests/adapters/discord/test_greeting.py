"""What the bot posts unasked: its greeting in a new guild, and a command's announcement."""

import time

import pytest

from bot.domain.commands import Answer
from tests.fakes.fake_discord import SEND_MESSAGES, VOICE

HOUR = 3600


@pytest.fixture
def invitations(rig):
    async def invited(place):
        rig.seen["invited"].append(place)
        rig.core.order.append("invited")

    rig.core.invited = invited
    return rig.seen["invited"]


async def test_a_new_guild_is_greeted_in_its_system_channel(rig, invitations):
    rig.fake.absent.add(rig.fake.server)
    rig.fake.system_channel = rig.random
    await rig.start()
    rig.fake.add_bot(rig.fake.server)
    await rig.until(lambda: invitations)
    assert invitations == [rig.place(rig.random)]
    assert rig.core.order == ["connected", "joined", "access_regained", "invited"]


async def test_otherwise_in_the_first_text_channel_that_all_see_and_the_bot_may_post_in(rig, invitations):
    fake = rig.fake
    fake.system_channel, fake.bot_lacks[rig.general], rig.random.readers = rig.general, SEND_MESSAGES, [rig.ada]
    fake.channel("help", forum=True)
    fake.special_channel("lounge", type=VOICE)
    chat, _ = fake.channel("chat"), fake.channel("later")
    fake.joined_at[fake.server] = time.time() - 29 * 24 * HOUR
    await rig.start()
    await rig.until(lambda: invitations)
    assert invitations == [rig.place(chat)]
    assert rig.core.order == ["connected", "invited"]


@pytest.mark.parametrize(("days", "may_post"), [(31, True), (0, False)])
async def test_no_guild_is_greeted_long_after_joining_or_without_a_channel(rig, invitations, days, may_post):
    rig.fake.joined_at[rig.fake.server] = time.time() - days * 24 * HOUR
    if not may_post:
        rig.fake.bot_lacks = dict.fromkeys((rig.general, rig.random), SEND_MESSAGES)
    await rig.start()
    rig.fake.begin_outage(rig.fake.server)
    rig.fake.add_bot(rig.fake.server)
    await rig.flush()
    assert not invitations


@pytest.mark.parametrize("kind", ["post", "archived post", "thread"])
async def test_an_announcement_is_posted_in_the_post_or_thread_where_the_command_was_run(live, kind):
    forum, age = live.fake.channel("help", forum=True), HOUR if kind == "archived post" else None
    place = live.thread() if kind == "thread" else live.fake.post(forum, live.mina, "Boot loop", "Any idea?", age)
    live.core.answer = Answer("Started.", announcement="I am reading this channel's past.")
    live.fake.command(place, live.ada, "show", {})
    seen_by_all = [(post.place, post.text) for post in await live.posted(2) if not post.only_for]
    assert seen_by_all == [(place, live.core.answer.announcement)]
