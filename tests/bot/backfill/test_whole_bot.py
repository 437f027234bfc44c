import pytest

from bot.domain import notices
from tests.fakes.driver import DAY, canary, chatter, fact
from tests.fakes.world import shown


async def test_a_server_is_learned_kept_up_with_and_its_private_talk_kept_private(chat):
    platform, (old, threaded, private, alert, new) = chat.platform, (canary() for _ in range(5))
    secret = platform.channel("secret", readers=[chat.mina])
    platform.past(chat.random, chat.mina, fact(old), 90 * DAY, "bot")
    for number in range(120):
        platform.past(chat.random, chat.joon, chatter(number), 80 * DAY - number)
    thread = platform.thread(platform.past(chat.random, chat.ada, "About the gym", 70 * DAY))
    thread.archived = True
    platform.past(thread, chat.joon, fact(threaded), 69 * DAY)
    platform.past(chat.random, platform.member("Pager", bot=True), fact(alert), 2 * DAY, "bot")
    platform.past(secret, chat.mina, fact(private), DAY)
    await chat.start()

    preview = await chat.command(chat.general, "learn", scope="server")
    assert "#general, #random" in preview.text and preview.private and not chat.bot.stores(old)
    await chat.learn(chat.general, old, threaded, private, alert, scope="server")
    assert "read the past of this server's channels" in shown(chat.posts) and not (
        chat.model.replies or chat.model.background
    )
    chat.say(chat.random, fact(new), mention=None)
    await chat.until(lambda: "read the past of this channel too" in shown(chat.posts), "the notice")
    turn = await chat.ask(chat.session())
    assert turn.canaries == {old, threaded, alert, new} and "[app] Pager: " in turn.call.prompt
    held = (await chat.command(chat.general, "show", by=chat.joon)).text
    assert "secret" not in held and "#random: 125 messages since" in (await chat.command(chat.general, "show")).text


async def test_what_was_said_during_a_restart_is_stored_and_answered_once(chat):
    place, dm = chat.session(), chat.platform.dm(chat.joon)
    await chat.start(listen="all")
    await chat.ask(place, "Hello there")
    await chat.ask(dm, "Hello there")
    await chat.bot.stop()
    chat.platform.unheard(chat.random, chat.joon, fact(elsewhere := canary()))
    chat.platform.unheard(place, chat.joon, fact(word := canary()))
    chat.platform.unheard(place, chat.mina, "!memory wipe server confirm", "bot")
    chat.platform.unheard(chat.random, chat.ada, "!memory opt-out", "bot")
    chat.platform.unheard(place, chat.ada, fact(private := canary()))
    chat.platform.unheard(place, chat.mina, "Did you get that?", "bot")
    chat.platform.unheard(dm, chat.joon, "Are you back?")
    await chat.start()
    await chat.until(
        lambda: len(chat.platform.posts) == 6 and chat.bot.stores(elsewhere), "the missed requests' replies"
    )
    assert any(word in call.prompt and "Did you get that?" in call.prompt for call in chat.model.replies)
    await chat.restart()
    await chat.ask(place, "Goodbye")
    await chat.until(lambda: not chat.bot.query("SELECT 1 FROM backfills"), "the gap to be read")
    await chat.settle()
    assert len(chat.model.replies) == 5 and len(chat.platform.posts) == 7 and not chat.bot.stores(private)
    assert "only an admin" in shown(chat.platform.posts) and not any(
        private in call.prompt for call in chat.model.replies
    )


@pytest.mark.only("slack")
async def test_a_restart_misses_neither_a_first_dm_nor_a_reply_to_a_long_quiet_thread(chat):
    platform = chat.platform
    thread = platform.thread(platform.past(chat.general, chat.ada, fact(root := canary()), 400 * DAY))
    await chat.start(listen="all")
    await chat.ask(chat.session(), "Hello there")
    await chat.bot.stop()
    platform.page_size = 2
    for number in range(4):
        platform.past(chat.general, chat.joon, chatter(number), (20 + number) * DAY)
    platform.unheard(thread, chat.joon, fact(word := canary()))
    platform.unheard(dm := platform.dm(chat.joon), chat.joon, "Are you there?")
    await chat.start()
    await chat.until(lambda: chat.bot.stores(word) and chat.bot.stores(root), "the reply and its root")
    await chat.until(lambda: any(post.place is dm for post in chat.posts), "an answer to the DM")


@pytest.mark.only("slack")
async def test_learn_tells_the_admin_what_the_free_plan_hides(chat):
    chat.platform.free_plan = True
    chat.platform.past(chat.general, chat.mina, "Hidden", 100 * DAY)
    await chat.start()
    assert "90 days" not in (await chat.command(chat.general, "learn", since="30d")).text
    assert "only the last 90 days" in (await chat.command(chat.general, "learn", confirm=True)).text
    await chat.until(lambda: chat.bot.query("SELECT 1 FROM backfills WHERE problem <> ''"), "the end of the past")
    assert "only the last 90 days" in (await chat.command(chat.general, "show")).text


@pytest.mark.only("discord")
async def test_an_archived_post_is_found_by_its_title(chat):
    forum = chat.platform.channel("help")
    forum.forum = True
    post = chat.platform.post(forum, chat.joon, "How do I add a sitemap?", "See above", age=40 * DAY)
    chat.platform.past(post, chat.ada, f"Turn on {(word := canary())}", 40 * DAY - 600)
    await chat.start()
    await chat.learn(chat.general, word, scope="server")
    assert "How do I add a sitemap?" in (await chat.command(chat.general, "search", text="sitemap")).text


@pytest.mark.only("slack")
async def test_the_first_invitation_is_greeted_and_learn_joins_the_other_public_channels(chat):
    first, second, third = map(chat.platform.channel_without_bot, ("first", "second", "third"))
    chat.platform.past(third, chat.mina, fact(word := canary()), DAY)
    await chat.start()
    for channel in (first, second):
        chat.platform.invite_bot(channel, by=chat.ada)
        await chat.until(lambda: chat.posts, "the greeting")
    await chat.learn(chat.general, word, scope="server")
    greetings = [post.place for post in chat.posts if notices.GREETING[:30] in post.text]
    assert greetings == [first]
