"""Discord's own ways, through `backscroll run`."""

import pytest

from tests.fakes.driver import canary, fact
from tests.fakes.fake_discord import FORUM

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
