"""One correction ends a wrong answer."""

import asyncio
import json

import pytest

from bot.domain.audience import OPEN, Audience
from bot.domain.errors import CannotPostError
from bot.domain.messages import Author
from bot.domain.places import Place
from bot.turn import deleted_replies
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, Rig

QUESTION, WRONG, RIGHT = "What is the locker code?", "zq4821", "xv7305"
ELSEWHERE = Place("discord:1:13", GENERAL.session)


def link(post):
    return f"https://discord.com/channels/1/{post.place.root_id}/{post.id}"


async def wrong_reply(rig, reply=f"It is {WRONG} [1].", source=f"The locker code is {WRONG}.", place=THREAD):
    """Returns Joon's message, Mina's question, and the first post of the reply."""
    await rig.command("set listen all")
    said = await rig.say(source, by=JOON, addressed=False)
    rig.model.reply, before = lambda request: reply, len(rig.posted)
    asked = await rig.say(QUESTION, place)
    rig.model.reply = lambda request: "Noted."
    return said, asked, next(p for p in list(rig.platform.posts.values())[before:] if p.request_id == asked.id)


async def correct(rig, post, text=f"Use {RIGHT}.", place=GENERAL, by=ADA):
    return (await rig.command(f"/knowledge correct {link(post)} {text}", place, by)).text


async def held(rig, word):
    async def count(tx):
        return await tx.value("SELECT count(*) FROM messages WHERE hidden = 0 AND text LIKE $1", f"%{word}%")

    return await rig.store.database.read(count)


@pytest.mark.parametrize(
    ("strategy", "reply"),
    [
        *((strategy, f"It is {WRONG} [1].") for strategy in ("hybrid", "vector", "buffer", "window")),
        ("hybrid", f"I believe that it is {WRONG}."),
    ],
)
async def test_neither_the_source_nor_its_copies_are_recalled_until_the_correction_is_removed(reply, strategy):
    async with Rig() as rig:
        source, _, post = await wrong_reply(rig, reply)
        await rig.say(f"Thanks, {WRONG} then", addressed=False)
        assert "official answer 1" in await correct(rig, post)
        assert post.text == f"**Corrected by Ada:**\nUse {RIGHT}."
        await rig.edit(source, f"Our locker code: {WRONG}")
        await rig.say(f"I heard that the locker opens with {WRONG}", by=JOON, addressed=False)
        await rig.command(f"set strategy {strategy}")
        for place in (GENERAL, THREAD):
            prompt = await rig.ask("Could you tell me the code of the locker?", place)
            assert RIGHT in prompt and WRONG not in prompt
        assert "correct a reply" in (await rig.command("audit")).text
        await rig.command("/knowledge remove 1")
        await rig.command("set strategy hybrid")
        prompt = await rig.ask(QUESTION, ELSEWHERE)
        assert WRONG in prompt and RIGHT not in prompt


@pytest.mark.parametrize("text", [f"Use {RIGHT}.", "No."])
@pytest.mark.parametrize("order", [1, -1], ids=["ignored later", "ignored before"])
async def test_the_correction_of_an_ignored_member_neither_shows_nor_overrules(order, text):
    async with Rig() as rig:
        *_, post = await wrong_reply(rig)
        await rig.say("Hello", by=(sol := Author("4", "Sol")))
        await rig.command(f"set staff <@{sol.id}>")
        commands = [(f"/knowledge correct {link(post)} {text}", sol), (f"/knowledge ignore <@{sol.id}>", ADA)]
        for words, by in commands[::order]:
            assert "did not work" not in (await rig.command(words, by=by)).text
        prompt = await rig.ask(QUESTION, THREAD)
        assert WRONG in prompt and text not in prompt


async def test_another_question_gets_the_other_facts_with_the_correction_beside_them():
    async with Rig() as rig:
        *_, post = await wrong_reply(rig, source=f"The locker code is {WRONG}, and the printer stands in room 77b.")
        await correct(rig, post)
        prompt = await rig.ask("Where does the printer stand?", ELSEWHERE)
        assert "77b" in prompt and RIGHT in prompt


@pytest.mark.parametrize(
    ("copy", "stays"),
    [
        (f"Jammed locker? Just type {WRONG}", False),
        (f"If the locker is jammed, type {WRONG}", False),
        (f"Our locker code is {WRONG}. The jammed door needs a kick", True),
    ],
)
async def test_a_question_in_a_copys_words_brings_back_only_another_fact(copy, stays):
    async with Rig() as rig:
        source, _, post = await wrong_reply(rig)
        await rig.say(copy, by=JOON, addressed=False)
        await correct(rig, post)
        prompt = await rig.ask("My locker is jammed, any tips?", ELSEWHERE)
        assert RIGHT in prompt and source.text not in prompt and (copy in prompt) is stays


async def test_a_question_in_the_sources_words_is_corrected_and_a_wrong_everyday_word_stays_elsewhere():
    async with Rig() as rig:
        *_, post = await wrong_reply(rig, "It is tulip [1].", "The locker code or cabinet password is tulip.")
        await rig.say("Our mascot is a tulip", by=JOON, addressed=False)
        await correct(rig, post)
        assert "mascot is a tulip" in await rig.ask("Which mascot do we have?")
        prompt = await rig.ask("What is the cabinet password?", ELSEWHERE)
        assert RIGHT in prompt and "password is tulip" not in prompt


async def test_an_official_answer_that_the_wrong_reply_cited_is_overruled_and_named():
    async with Rig() as rig:
        await rig.command(f"/knowledge answer {QUESTION} | Try {WRONG}.")
        *_, post = await wrong_reply(rig, source="Good morning")
        assert "rested on official answer 1" in await correct(rig, post)
        prompt = await rig.ask(QUESTION, ELSEWHERE)
        assert RIGHT in prompt and WRONG not in prompt


async def test_a_summary_loses_only_the_wrong_statement(database_target):
    async with Rig(database_target) as rig:
        source, _, post = await wrong_reply(rig)
        await correct(rig, post)
        await rig.edit(source, f"Good news, friends: the locker code is {WRONG}.")
        rig.model.derive = lambda request: f"Lunch is in Lyon. Joon gave the locker code as {WRONG}. It rained."
        for words in ("set strategy summary-buffer", "set tokens 600"):
            await rig.command(words)
        for day in range(16):
            await rig.say(f"Report {day}: " + "it was a grey day, " * 8)
        await rig.work()
        prompt = await rig.ask("Which code opens the locker?")
        assert "Lyon" in prompt and RIGHT in prompt and WRONG not in prompt


@pytest.mark.parametrize("strategy", ["graph", "entity"])
async def test_a_wrong_fact_gives_way_to_the_correction(strategy):
    fact = {"message": 1, "subject": "locker code", "relation": "is", "object": WRONG}
    async with Rig() as rig:
        await rig.command(f"set strategy {strategy}")
        await rig.say(f"The locker code is {WRONG}.", by=JOON)
        rig.model.derive = lambda request: json.dumps({"facts": [fact]})
        rig.now += 60
        await rig.work()
        rig.model.reply = lambda request: f"It is {WRONG}."
        assert WRONG in await rig.ask(QUESTION, THREAD)
        await rig.command(f"/knowledge correct last Use {RIGHT}.", THREAD)
        prompt = await rig.ask("Tell me the code for the locker", ELSEWHERE)
        assert RIGHT in prompt and WRONG not in prompt


async def test_correcting_twice_replaces_the_first_in_all_posts_and_keeps_the_source_overruled(database_target):
    async with Rig(database_target) as rig:
        *_, post = await wrong_reply(rig, f"It is {WRONG} [1]. " + "So be it. " * 250)
        second = list(rig.platform.posts.values())[-1]
        await correct(rig, second, "Use kk1111.")
        assert second.id not in rig.platform.posts
        await rig.service.deleted(THREAD, [second.id])
        assert "official answer 1" in await correct(rig, post, "Mind the gap. " * 200 + f"Use {RIGHT}.")
        assert RIGHT in rig.posted[-1] and "Corrected" in post.text and not await held(rig, "kk1111")
        prompt = await rig.ask(QUESTION, ELSEWHERE)
        assert RIGHT in prompt and WRONG not in prompt


async def test_a_follow_up_is_found_by_its_topic_which_goes_with_its_author(database_target):
    async with Rig(database_target) as rig:
        await rig.say("How do I install the frobnicator?", THREAD, JOON)
        await rig.say("and on Windows?", THREAD)
        answer = await rig.command(f"/knowledge correct last {RIGHT}", THREAD)
        assert "install the frobnicator? and on Windows?" in answer.text
        assert RIGHT in await rig.ask("How do I install the frobnicator on Windows?", ELSEWHERE, JOON)
        await rig.command("forget-me confirm", by=JOON)
        assert not await held(rig, "frobnicator") and await held(rig, RIGHT)


@pytest.mark.parametrize(("member", "gone", "stays"), [(MINA, QUESTION, RIGHT), (ADA, RIGHT, QUESTION)])
async def test_forget_me_reaches_every_copy(member, gone, stays):
    async with Rig() as rig:
        *_, post = await wrong_reply(rig)
        await correct(rig, post)
        await rig.command("forget-me confirm", by=member)
        assert (await held(rig, gone), await held(rig, stays)) == (0, 1)


async def test_a_bad_call_gets_a_clear_answer_and_changes_nothing():
    async with Rig() as rig:
        source, _, post = await wrong_reply(rig)
        await rig.say(QUESTION, RANDOM)
        unreadable, posted = list(rig.platform.posts.values())[-1], rig.posted
        for words, answer in {
            f"htps:/discord {RIGHT}": "is no link to a message",
            f"https://discord.com/channels/1/12 {RIGHT}": "is no link to a message",
            f"https://discord.com/channels/2/12/{post.id} {RIGHT}": "another server",
            f"https://discord.com/channels/1/10/{source.id} {RIGHT}": "not a reply of mine",
            f"{link(post)}7 {RIGHT}": "no reply stored",
            f"{link(unreadable)} {RIGHT}": "no reply stored",
            link(post): "text is missing",
            f"{link(post)} {RIGHT * 700}": "can have up to",
        }.items():
            assert answer in (await rig.command(f"/knowledge correct {words}")).text
        assert "only staff" in await correct(rig, post, by=MINA)
        assert rig.posted == posted and not await held(rig, RIGHT)


@pytest.mark.parametrize("fault", ["has been deleted", "the thread is locked"])
async def test_a_post_that_cannot_be_edited_is_corrected_in_memory(fault):
    async def edit(*_):
        if "locked" in fault:
            raise CannotPostError(fault)
        return False

    async with Rig() as rig:
        *_, post = await wrong_reply(rig)
        rig.platform.edit = edit
        assert fault in await correct(rig, post)
        prompt = await rig.ask(QUESTION, THREAD)
        assert RIGHT in prompt and WRONG not in prompt


async def test_a_correction_waits_for_a_growing_reply(monkeypatch):
    monkeypatch.setattr("bot.turn.delivery._FIRST_DRAFT", 0)
    async with Rig() as rig:
        go_on = asyncio.Event()

        async def reply(request):
            rig.model.on_text("It is")
            await go_on.wait()
            return f"It is {WRONG}."

        rig.model.reply = reply
        await rig.send(QUESTION)
        while not rig.posted:
            await asyncio.sleep(0.01)
        asyncio.get_running_loop().call_later(0.05, go_on.set)
        await correct(rig, *rig.platform.posts.values())
        assert rig.posted == [f"**Corrected by Ada:**\nUse {RIGHT}."]


@pytest.mark.parametrize(
    ("deleter", "audience", "others", "told"),
    [("1", OPEN, [], ["1"]), ("", OPEN, [], ["11"]), ("", Audience(), [], []), ("", OPEN, ["5"], [])],
    ids=["named", "unnamed", "private", "purge"],
)
async def test_staff_who_delete_a_reply_are_told_how_to_correct_one(monkeypatch, deleter, audience, others, told):
    async def tell(server, member, text):
        await rig.platform.post(Place(f"discord:dm:{member}"), text, "", 0)

    monkeypatch.setattr(deleted_replies, "NAMED_WITHIN", 0.1)
    async with Rig() as rig:
        rig.platform.tell, rig.platform.audience = tell, {GENERAL.session: audience, RANDOM.session: OPEN}
        for words in ("set staff <@1>", "set staff-channel <#11>"):
            await rig.command(words)
        *_, post = await wrong_reply(rig)
        await rig.service.deleted(THREAD, [post.id, *others])
        for _ in range(2 if deleter else 0):
            await rig.service.post_deleted_by(THREAD, deleter)
        await rig.service.deleted_replies.tasks.wait()
        assert [one.place.root_id for one in rig.platform.posts.values() if "/knowledge correct" in one.text] == told


@pytest.mark.parametrize("words", ["forget-me confirm", "opt-out"])
async def test_a_correction_does_not_keep_what_its_question_forwarded_from_a_member_who_leaves(words):
    async with Rig() as rig:
        await rig.say(QUESTION, forwards=(rig.said("Mine is zq1x", JOON),))
        await rig.command(f"/knowledge correct last Use {RIGHT}.")
        await rig.command(words, by=JOON)
        assert RIGHT in (await rig.command("/knowledge list")).text and not await held(rig, "zq1x")
