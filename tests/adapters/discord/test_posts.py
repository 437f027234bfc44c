"""What only Discord asks of posts for staff and calls for a person."""

import time
from datetime import timedelta

import pytest

from adapters.discord import interactions, posts
from adapters.discord.setup import MENTION_EVERYONE
from bot.domain.commands import Button, File, Post
from bot.domain.mentions import Mention
from tests.fakes.fake_discord import ATTACH_FILES, READ_HISTORY, SILENT, user_json
from tests.fakes.world import button


async def sent(live, post, key="call1"):
    return live.fake.messages[await live.sender.send(live.place(live.general), post, key)]


async def test_a_call_is_not_silent_and_sending_it_twice_shows_it_once(live):
    call = Post("Somebody is needed", pings=(Mention("member", live.ada.id),))
    post = await sent(live, call)
    assert await sent(live, call) is post and not post.wire["flags"] & SILENT


@pytest.mark.parametrize(("before", "after"), [(0, 1100), (1100, 0)])
async def test_a_post_is_found_at_either_end_of_a_long_history(live, before, after):
    for number in range(before):
        live.fake.past(live.general, live.joon, "Chatter", 5 + number)
    post = await sent(live, Post("A draft"))
    for _ in range(after):
        live.fake.unheard(live.general, live.joon, "Chatter")
    assert await live.sender.find(live.place(live.general), "call1", time.time() - 3600) == post.id


async def test_a_reply_cannot_pass_for_a_post_with_a_key(live):
    new = await live.ask("Hello")
    reply = await live.sender.post(new.place, f"Hi{posts.footer_for('call1')}", new.said.id, 0)
    assert await live.sender.find(new.place, "call1", 0) is None
    assert await live.sender.find_posts(new.place, new.said.id) == [reply]


async def test_a_repeated_reply_gains_the_buttons_that_its_first_try_lacked(live):
    new = await live.ask("Hello")
    await live.sender.post(new.place, "Hi", new.said.id, 0)
    await live.sender.post_with_buttons(new.place, "Hi", new.said.id, 0, [Button("Solved", "solved 1", "solved")])
    [post] = live.fake.posts
    assert button(post, "solved")


async def test_a_button_on_a_post_never_expires(live, monkeypatch):
    monkeypatch.setattr(interactions, "BUTTON_LIFE", timedelta(seconds=-1))
    post = await sent(live, Post("A draft", (Button("Post", "post 1", "post"),)))
    live.fake.press(post, live.ada)
    assert (await live.posted(2))[1].text == live.core.answer.text


async def test_a_text_too_long_is_attached_whole_and_goes_when_the_post_is_replaced(live):
    post = await sent(live, Post(text := "word " * 399 + "end", pings=(Mention("member", live.ada.id),)))
    assert post.files == [text] and post.pings == {live.ada.id}
    assert await live.sender.replace(live.place(live.general), post.id, Post("Erased"))
    assert not post.files and "word" not in post.text


@pytest.mark.parametrize(("lacking", "files"), [(ATTACH_FILES, []), (READ_HISTORY, ["bars"])])
async def test_a_post_goes_up_and_can_be_replaced_where_the_bot_lacks_a_permission(live, lacking, files):
    live.fake.deny_bot(live.general, lacking)
    question = live.fake.unheard(live.general, live.mina, "How?")
    post = await sent(live, Post("This week", files=(File("chart.png", b"bars"),), reply_to=question.id))
    assert post.files == files
    assert await live.sender.replace(live.place(live.general), post.id, Post("Erased")) and "Erased" in post.text


@pytest.mark.parametrize("mention", [None, "bot"])
async def test_a_reply_to_a_call_for_a_person_is_for_the_bot_only_with_a_typed_mention(live, mention):
    post, pinged = await sent(live, Post("Somebody is needed")), {"mentions": [user_json(live.fake.bot)]}
    new = await live.received(live.fake.say(live.general, live.ada, "On it", mention, post, pinged))
    assert (new.addressed, new.said.addressed, new.quoted) == (bool(mention), bool(mention), None) and new.for_others


async def test_the_log_says_when_a_role_cannot_be_pinged(live, caplog):
    role = live.fake.role("Helpers", [live.joon])
    live.fake.deny_bot(live.general, MENTION_EVERYONE)
    await live.flush()
    await sent(live, Post("Somebody is needed", pings=(Mention("role", role),)))
    assert f"Role {role}" in caplog.text and "Allow anyone to @mention this role" in caplog.text
