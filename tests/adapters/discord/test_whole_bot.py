"""Discord's own ways, through `backscroll run`."""

import pytest

from tests.fakes.driver import canary, fact
from tests.fakes.fake_discord import FORUM, MANAGE_THREADS, VIEW_AUDIT_LOG

pytestmark = pytest.mark.only("discord")


async def test_a_wipe_offered_by_dm_works_only_while_the_presser_is_an_admin(chat):
    await chat.start(strategy="buffer")
    fake, word = chat.platform, await chat.tell(chat.general)

    async def confirm(still_admin):
        chat.say(chat.general, "!memory wipe", by=chat.ada)
        offer = await chat.until(lambda: next(filter(fake.buttons, fake.posts), None), "a button")
        chat.ada.admin, before = still_admin, len(fake.posts)
        fake.press(offer, chat.ada)
        await chat.until(lambda: fake.posts[before:], "an answer to the press")
        chat.ada.admin = True
        assert offer.place is fake.dm(chat.ada)

    await confirm(still_admin=False)
    assert word in await chat.recalls(chat.general)
    await confirm(still_admin=True)
    assert word not in await chat.recalls(chat.general)


async def test_a_forum_post_is_read_with_its_title_and_a_file(chat):
    await chat.start()
    fake, (title, body, attached) = chat.platform, (canary() for _ in range(3))
    post = fake.forum_post(fake.special_channel("help", type=FORUM), chat.joon, title, fact(body))
    file = fake.attachment("log.txt", attached.encode(), "text/plain")
    fake.say_with(post.place, chat.mina, "What now?", "bot", attachments=[file])
    [call] = await chat.until(lambda: chat.model.replies, "a reply")
    assert all(word in call.prompt for word in (title, body, attached))


async def test_a_moderator_runs_a_forum_from_the_menus_and_a_member_cannot(chat):
    fake, right = chat.platform, canary()
    fake.bot_may |= MANAGE_THREADS | VIEW_AUDIT_LOG
    tag = {"id": "9", "name": "solved", "emoji_id": None, "emoji_name": None}
    forum, sol = fake.special_channel("help", type=FORUM, available_tags=[tag]), fake.member("Sol", moderator=True)
    await chat.start(listen="all")
    post = fake.forum_post(forum, chat.mina, "The build fails", "Why does the build fail?").place
    fix = chat.say(post, "Clear the cache first", by=chat.joon, mention=None)
    await chat.menu(fix, "Mark as solution", by=sol)
    await chat.until(lambda: fake.channel_fields[post.id].get("applied_tags") == ["9"], "the tag")

    reply = (await chat.ask(post)).post
    assert "only staff" in (await chat.menu(reply, "Correct this answer", by=chat.joon)).text and not fake.forms
    members = fake.say(chat.general, chat.mina, "Lunch is at one.")
    assert "not a reply of mine" in (await chat.menu(members, "Correct this answer", by=sol)).text and not fake.forms
    assert (await chat.menu(reply, "Correct this answer", by=sol, text=fact(right))).private
    assert right in reply.text

    fake.delete_as((await chat.ask(chat.general, "When is lunch?")).post, sol)
    [hint] = await chat.until(lambda: fake.dm(sol).messages, "a hint")
    assert "/knowledge" in hint.text
