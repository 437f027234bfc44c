"""What only Slack has, through the whole running bot."""

import pytest

from tests.fakes.driver import QUESTION, canary, fact

pytestmark = pytest.mark.only("slack")


async def test_the_wipe_button_works_only_for_one_who_is_still_an_admin(chat):
    await chat.start()
    thread = chat.thread()
    word = await chat.tell(thread)
    for is_admin in (False, True):
        chat.ada.admin = True
        offer = (await chat.command(thread, "wipe")).posts[-1]
        chat.ada.admin = is_admin
        chat.platform.press(offer, chat.ada)
        await chat.until(lambda offer=offer: len(offer.drafts) == 2, "the answer to the press")
        assert await chat.recalls(thread) == (set() if is_admin else {word})


async def test_an_apps_root_a_file_and_a_forwarded_message_reach_the_prompt(chat):
    slack, (alert, filed, forwarded) = chat.platform, (canary() for _ in range(3))
    await chat.start()
    root = slack.send(chat.general, slack.member("Pager", bot=True), "", attachments=[{"text": fact(alert)}])
    share = slack.share(slack.say(chat.random, chat.joon, fact(forwarded)))
    file = slack.file("notes.txt", fact(filed).encode())
    request = slack.send(slack.thread(root), chat.mina, f"<@{slack.bot.id}> well?", files=[file], attachments=[share])
    (call,) = await chat.until(lambda: chat.model.replies, "the model call")
    assert [word in call.prompt for word in (alert, filed, forwarded)] == [True] * 3
    await chat.until(lambda: chat.posts and not slack.signs, "the reply, and the sign of work to go")
    slack.delete(request)
    await chat.erased(filed, forwarded)


async def test_a_guests_arrival_narrows_recall_and_an_uninstall_erases_after_the_grace(chat):
    slack = chat.platform
    chat.bot.environment["BACKSCROLL_REMOVAL_GRACE"] = "1s"
    slack.joined = {channel: [chat.ada, chat.mina] for channel in (chat.general, chat.random)}
    await chat.start(reach="server")
    word = await chat.tell(chat.random)
    await chat.ask_until(chat.thread(), lambda prompt: word in prompt)
    slack.joined[chat.general].append(slack.guest("Gus"))
    assert await chat.recalls(chat.thread()) == set()
    slack.emit({"type": "app_uninstalled"})
    await chat.erased(word)


async def test_a_user_group_corrects_from_the_menu_and_a_shared_channel_gets_no_official_answer(chat):
    slack, (official, corrected) = chat.platform, (canary() for _ in range(2))
    await chat.start()
    post = (await chat.ask(chat.thread(), "When is lunch?")).post
    assert "only staff" in (await chat.menu(post, "Correct this answer", by=chat.joon)).text
    await chat.command(chat.general, "set", setting="staff", value=f"<!subteam^{slack.role('mods', [chat.joon])}>")
    members = slack.say(chat.general, chat.mina, "Lunch is at one.")
    assert "not a reply of mine" in (await chat.menu(members, "Correct this answer", by=chat.joon)).text
    await chat.menu(post, "Correct this answer", by=chat.joon, text=f"At {corrected}, says <!channel>")
    assert corrected in post.text and not post.pings
    await chat.knowledge(chat.thread(), "answer", by=chat.joon, question=QUESTION, text=fact(official))
    assert official in await chat.recalls(chat.thread(chat.random))
    assert await chat.recalls(chat.thread(slack.shared_channel("partners"))) == set()
