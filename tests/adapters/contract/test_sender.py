"""`Sender`: posting, editing and finding replies and digests."""

import re
import time

import pytest

from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.notices import DIGEST_MARK
from bot.domain.turns import DIGEST

WORDS = [f"w{number:04}" for number in range(2500)]
HOUR = 3600
HEADING = f"{DIGEST_MARK} of the day**"


def digest_due(age):
    return f"{DIGEST}{int(time.time() - age)}"


async def test_an_edit_replaces_the_text_of_a_post(any_rig):
    new = await any_rig.ask("Hello")
    post = await any_rig.sender.post(new.place, "Good", new.said.id, 0)
    assert await any_rig.sender.edit(new.place, post, "Good morning") is True
    assert any_rig.shown() == ["Good morning"]


async def test_a_long_reply_arrives_whole_in_parts_that_fit_a_post_and_an_edit(any_rig):
    new, sender = await any_rig.ask("Hello"), any_rig.sender
    for number, part in enumerate(sender.split(" & ".join(WORDS))):
        assert await sender.edit(new.place, await sender.post(new.place, part, new.said.id, number), part)
    assert re.findall(r"w\d+", " ".join(any_rig.shown())) == WORDS


async def test_a_sign_of_work_is_no_post(any_rig):
    new = await any_rig.ask("Hello")
    for active in (True, True, False):
        await any_rig.sender.typing(new.place, new.said.id, active)
    assert any_rig.shown() == await any_rig.sender.find_posts(new.place, new.said.id) == []


async def test_neither_a_post_nor_an_edit_pings(rig, asked):
    place, request = asked
    post = await rig.sender.post(place, rig.pings, request, 0)
    assert not rig.fake.posts[0].pings
    assert await rig.sender.edit(place, post, f"{rig.pings} again")
    assert not rig.fake.posts[0].pings


async def test_a_post_that_a_moderator_deleted_is_no_error(rig, asked):
    place, request = asked
    post = await rig.sender.post(place, "Hello", request, 0)
    rig.fake.delete(rig.fake.posts[0])
    assert await rig.sender.edit(place, post, "Hello!") is False
    await rig.sender.delete(place, post)


async def test_a_post_can_be_deleted_twice_and_then_not_edited(rig, asked):
    place, request = asked
    post = await rig.sender.post(place, "Hi", request, 0)
    await rig.sender.delete(place, post)
    await rig.sender.delete(place, post)
    assert await rig.sender.edit(place, post, "More") is False
    assert rig.shown() == []


@pytest.mark.parametrize("refusals", [1, 2])
async def test_a_rate_limit_is_waited_out(rig, asked, refusals):
    place, request = asked
    rig.throttle(refusals)
    assert [await rig.sender.post(place, "Hi", request, 0)] == [post.id for post in rig.fake.posts]


async def test_a_send_whose_answer_is_lost_may_pass_is_not_repeated_and_can_be_found(rig, asked):
    place, request = asked
    with rig.losing_an_answer(), pytest.raises(PlatformError) as raised:
        await rig.sender.post(place, "Hi", request, 0)
    assert not isinstance(raised.value, CannotPostError)
    [post] = rig.fake.posts
    assert await rig.sender.find_posts(place, request) == [post.id]


async def test_a_post_that_can_never_work_is_told_apart(rig):
    request = rig.fake.say(rig.general, rig.mina, "Hello", "bot")
    rig.bar_posting(rig.general)
    with pytest.raises(CannotPostError):
        await rig.sender.post(rig.place(rig.general), "Hi", request.id, 0)


async def test_the_next_process_finds_each_replys_parts_in_order(rig):
    thread = rig.thread()
    place, posts = rig.place(thread), {rig.fake.say(thread, rig.mina, text, "bot").id: [] for text in "ab"}
    for request, ids in posts.items():
        for part in range(3):
            ids.append(await rig.sender.post(place, "Part", request, part))
            rig.fake.say(thread, rig.joon, "Meanwhile")
    await rig.stop()
    await rig.start()
    assert {request: await rig.sender.find_posts(place, request) for request in posts} == posts


async def test_a_digest_arrives_whole_with_no_reference_sign_or_ping(rig):
    place, digest, sender = rig.place(rig.general), digest_due(0), rig.sender
    before = rig.fake.requests.total()
    for active in (True, False):
        await sender.typing(place, digest, active)
    assert rig.fake.requests.total() == before
    for number, part in enumerate(sender.split(f"{HEADING} {rig.pings} {' '.join(WORDS)}")):
        assert await sender.edit(place, await sender.post(place, part, digest, number), part)
    assert re.findall(r"w\d+", " ".join(rig.shown())) == WORDS
    assert all(post.place is rig.general and not (post.reply_to or post.pings) for post in rig.fake.posts)


async def test_channels_whose_digests_are_due_together_each_get_their_own(rig):
    digest, places = digest_due(0), [rig.place(rig.general), rig.place(rig.random)]
    posts = [[await rig.sender.post(place, HEADING, digest, 0)] for place in places]
    assert [post.place for post in rig.fake.posts] == [rig.general, rig.random]
    assert [await rig.sender.find_posts(place, digest) for place in places] == posts


@pytest.mark.parametrize("age", [-240, 0, 5 * HOUR])  # the first: the platform's clock is behind ours
async def test_the_next_process_tells_digests_and_replies_apart_however_their_parts_mix(rig, age):
    place, request = rig.place(rig.general), rig.fake.say(rig.general, rig.mina, "Hello", "bot").id
    posts = {digest_due(age + 12 * HOUR): [], request: [], digest_due(age): [], digest_due(age + 60): []}
    for part in range(3):
        for key, ids in posts.items():
            ids.append(await rig.sender.post(place, "More" if part and key != request else HEADING, key, part))
        rig.fake.say(rig.general, rig.joon, rig.fake.posts[-1].text)
    gone = rig.fake.say(rig.general, rig.mina, "Oops", "bot")
    rig.fake.delete(gone)
    for _ in range(2):
        await rig.stop()
        await rig.start()
        assert {key: await rig.sender.find_posts(place, key) for key in posts} == posts
        for ids in posts.values():
            assert await rig.sender.edit(place, ids[1], "Changed")
    await rig.sender.post(place, "A notice", gone.id, 0)
    del posts[request]
    assert {key: await rig.sender.find_posts(place, key) for key in posts} == posts


async def test_a_digest_is_found_in_a_busy_channel_without_reading_its_older_past(rig):
    place, digest = rig.place(rig.general), digest_due(3 * HOUR)
    for number in range(3000):
        rig.fake.past(rig.general, rig.joon, "Chatter", (4 * HOUR if number > 1100 else 0) + 1 + number)
    post = await rig.sender.post(place, HEADING, digest, 0)
    before = rig.fake.requests.total()
    assert await rig.sender.find_posts(place, digest) == [post]
    assert rig.fake.requests.total() - before <= 13
    assert await rig.sender.find_posts(place, digest_due(0)) == []
