"""What the bot reads in a thread, and whom it takes a message there to be for."""

from dataclasses import replace

import pytest

from bot.domain import notices
from bot.domain.messages import Attachment, Author
from bot.domain.places import Place
from bot.memory.strategies import STRATEGIES
from bot.turn.follow_ups import is_for_another
from tests.fakes.rig import GENERAL, JOON, THREAD, Rig

TOM, CI = Author("4", "Tom Reed"), Author("9", "CI", is_bot=True)
NAMES = ["Tom Reed", "Will", "Max", "Alex the Great", "민수", "小明"]
SELF = Author("0", "Backscroll", is_bot=True, is_self=True)


def screenshot(label):
    async def read():
        return b"\x89PNG\r\n\x1a\n" + label

    return (Attachment("error.png", "image/png", 20, read),)


def images_shown(rig):
    return [image.data[8:] for image in rig.model.replies[-1].messages[-1].images]


async def write(rig, text, by=JOON, *, addressed=False, **fields):
    """On the platform and as an event. Returns whether the bot answered."""
    posts, history = len(rig.posted), rig.platform.history.setdefault(THREAD.session, [])
    history.append(await rig.say(text, THREAD, by, addressed=addressed, **fields))
    history += [rig.said(post, SELF) for post in rig.posted[posts:]]
    return len(rig.posted) > posts


def count_reads(rig):
    reads, read = [], rig.platform.thread_start
    rig.platform.thread_start = lambda *arguments: reads.append(arguments) or read(*arguments)
    return reads


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("listen", ["addressed", "all"])
async def test_a_second_mention_sees_what_people_and_apps_wrote_meanwhile(strategy, listen, tmp_path):
    async with Rig(tmp_path / "db", default_strategy=strategy, default_listen=listen) as rig:
        await rig.say("Hello", THREAD)
        await write(rig, "Try port 8443")
        await write(rig, "Build 412 failed", CI)
        await rig.restart()
        prompt = await rig.ask("Who is right?", THREAD)
        assert "Joon: Try port 8443" in prompt and "CI: Build 412 failed" in prompt


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_under_listen_all_what_was_overheard_since_the_last_reply_is_in_the_prompt(strategy):
    async with Rig(default_strategy=strategy, default_listen="all") as rig:
        await rig.say("Hello", THREAD)
        for text in ("Try port 8443", "No, 9000", "Either will do"):
            await write(rig, text)
        assert "Joon: Try port 8443" in await rig.ask("Who is right?", THREAD)


async def test_a_mention_sees_a_message_whose_event_has_yet_to_come():
    async with Rig(default_strategy="vector") as rig:
        await write(rig, "Hello", addressed=True)
        rig.platform.history[THREAD.session].append(rig.said("Try port 8443", TOM))
        assert "Try port 8443" in await rig.ask(place=THREAD)


async def test_a_follow_up_costs_a_read_only_after_somebody_wrote_or_after_a_gap():
    async with Rig() as rig:
        reads = count_reads(rig)
        for addressed in (True, False, False):
            assert await write(rig, "Hello", addressed=addressed)
        assert len(reads) == 1
        rig.platform.history[THREAD.session].append(rig.said("Said while it was away", CI))
        rig.platform.serves = lambda server: False  # or the check for deletes would run beside the test
        await rig.service.connected("discord", [GENERAL.server])
        assert "while it was away" in await rig.ask(place=THREAD, by=JOON, addressed=False)
        reads.clear()
        assert await write(rig, "Hello") and not reads


async def test_a_screenshot_past_its_retention_is_not_shown():
    async with Rig(default_retention="1h") as rig:
        root = replace(rig.said("I get this", JOON, attachments=screenshot(b"root")), id="12")
        rig.platform.history[THREAD.session], rig.now = [root], rig.now + 86_400
        await rig.ask(place=THREAD)
        assert not images_shown(rig)


@pytest.mark.parametrize(("words", "by"), [("wipe here confirm", {}), ("opt-out", {"by": JOON})])
async def test_reading_a_thread_again_honours_wipes_and_opt_outs(words, by):
    async with Rig() as rig:
        await rig.say("Hello", THREAD)
        await write(rig, "The code is 4821", attachments=screenshot(b"joon"))
        await rig.command(words, THREAD, **by)
        await write(rig, "Anything new?", TOM)
        prompt = await rig.ask(place=THREAD)
        assert "4821" not in prompt and "Anything new?" in prompt and not images_shown(rig)


@pytest.mark.parametrize("listen", ["addressed", "all"])
async def test_the_model_sees_the_roots_screenshot_at_every_turn_and_later_ones_once(listen):
    async with Rig(default_listen=listen) as rig:
        root = replace(rig.said("I get this", JOON, attachments=screenshot(b"root")), id="12")
        rig.platform.history[THREAD.session] = [root]
        await write(rig, "What does it say?", TOM, addressed=True)
        assert images_shown(rig) == [b"root"]
        await write(rig, "And now this", attachments=screenshot(b"later"))
        await write(rig, "And that?", TOM, addressed=True)
        assert images_shown(rig) == [b"root", b"later"]
        await write(rig, "And the second line?", TOM)
        assert images_shown(rig) == [b"root"]
        await rig.command(f"forget {rig.platform.link(THREAD, '12')}", THREAD)
        await write(rig, "And now?", TOM)
        assert images_shown(rig) == []


@pytest.mark.parametrize("listen", ["addressed", "all"])
@pytest.mark.parametrize("choice", ["opt-in", "opt-out"])
async def test_a_thread_is_left_to_somebody_who_joins_it_until_the_bot_is_mentioned(listen, choice, tmp_path):
    async with Rig(tmp_path / "db", default_listen=listen) as rig:
        await rig.command(choice, by=TOM)
        await write(rig, "My build fails", addressed=True)
        await write(rig, "Build 7 failed", CI)
        assert await write(rig, "Why?")
        await write(rig, "Which shell do you use?", TOM)
        await rig.restart()
        assert not await write(rig, "PowerShell 7")
        assert not await write(rig, "Is that the wrong one?")
        assert await write(rig, "What do you think?", addressed=True)
        assert await write(rig, "Is Tom right about the shell?")
        # Once the thread has been read, only stored names are known.
        assert await write(rig, "Tom, can you look at this too?") == (choice == "opt-out")
        await write(rig, "Try bash", TOM)
        assert not await write(rig, "How?")


async def test_a_thread_is_left_to_somebody_who_joined_it_while_the_bot_was_away():
    async with Rig() as rig:
        await write(rig, "My build fails", addressed=True)
        rig.platform.history[THREAD.session] += [rig.said("Noted.", SELF), rig.said("Which shell?", TOM)]
        await rig.store.sessions.mark_threads_unread("discord", rig.now)
        assert not await write(rig, "PowerShell 7")


@pytest.mark.parametrize(
    ("text", "for_another"),
    [
        ("THANK YOU TOM!", True), ("good idea tom", True), ("Are you sure, Tom?", True), ("@tom any news?", True),
        ("Reed: same here", True), ("민수님 감사합니다", True), ("谢谢小明，解决了", True), ("obrigado Tom", True),
        ("Will it work on Windows?", False), ("Summarise what Tom said", False), ("What about Tom?", False),
        ("Thanks. Now translate Tom's post", False), ("tomorrow, please", False), ("민수가 말한 게 맞아?", False),
        ("that fixed it Tom", True), ("Tom can you take a look at this?", True), ("Will you try again?", False),
        ("Tom is wrong. Can you check the maths?", False), ("Tom says 5, is that right?", False),
        ("That will fail. What else can I try?", False), ("Fix the bug", False), ("Thanks for the help", False),
        ("Set max retries, then show me the config", False),
    ],
)  # fmt: skip
def test_a_name_makes_a_message_anothers_only_if_it_addresses_them(text, for_another):
    assert is_for_another(text, NAMES) == for_another


async def test_a_forum_gets_one_listen_notice_and_a_channel_and_a_private_thread_their_own():
    async with Rig() as rig:
        await rig.command("set listen all", Place("discord:1:99"))
        posts = [Place(f"discord:1:{number}", GENERAL.session) for number in (20, 21, 22)]
        private = Place("discord:1:30", GENERAL.session, private=True)
        for place in (*posts, private, GENERAL, *posts):
            await rig.say("Hello", place, addressed=False)
        told = [(post.place, post.text) for post in rig.platform.posts.values()]
        assert told == [(place, notices.LISTENING) for place in (posts[0], private, GENERAL)]
