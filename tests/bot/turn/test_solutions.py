"""Whose mark makes a solution, and what an unasked answer may rest on."""

import json
import re
from dataclasses import replace

import pytest

from bot.domain.messages import Author, Incoming, Reaction, Said
from bot.domain.places import Place
from tests.fakes.driver import DAY, QUESTION, canary, fact
from tests.fakes.fake_openai import Script
from tests.fakes.past import PastRig
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, calling, text_of

SOL, APP = Author("4", "Sol"), Author("9", "Relay", is_bot=True)
ASKED, FIX = "What is the fix for a failing build?", "The fix for a failing build is to run quokka"


def citing(request):
    """Cites the conversation with the word, or claims it of the first."""
    numbers = re.findall(r"(?m)^\[\d+\]", text_of(request).rpartition("quokka")[0])
    return f"Run quokka {numbers[-1] if numbers else '[1]'}."


@pytest.fixture
async def rig():
    async with PastRig(default_listen="all", default_reach="server", default_auto_answer="on") as rig:
        await rig.command(f"set staff <@{ADA.id}>")
        rig.tagged, rig.model.reply = [], citing

        async def tag_solved(thread):
            rig.tagged.append(thread)

        rig.platform.tag_solved = tag_solved
        yield rig


async def hear(rig, text, by, place=GENERAL, **options):
    return await rig.say(text, place, by, addressed=False, **options)


async def react(rig, said, by, place=GENERAL, *, added=True):
    await rig.service.reacted(place, said.id, Reaction("solution", by.id), added=added)


async def solutions(rig, server=GENERAL.server):
    ids = await rig.store.database.read(lambda tx: tx.column("SELECT id FROM log WHERE server = $1", server))
    return [one.text for one in await rig.store.history.visible([*await rig.store.reactions.solutions(ids)])]


async def is_given(rig):
    rig.now += 3600
    await hear(rig, ASKED, Author(f"new{rig.now:.0f}", "Newcomer"))
    posted, rig.platform.posts = rig.posted, {}
    return any("quokka" in text for text in posted)


@pytest.mark.parametrize("how", ["reply", "plain", "thread"])
async def test_staff_and_the_asker_can_mark_and_the_author_and_bystanders_cannot(rig, how):
    await hear(rig, "Good morning", JOON)
    question = await hear(rig, "How do I mend a failing build?", MINA)
    place = Place(f"discord:1:{question.id}", GENERAL.session) if how == "thread" else GENERAL
    answer = await hear(rig, FIX, SOL, place, quoted=question if how == "reply" else None)
    for by, counts in ((SOL, False), (JOON, False), (MINA, True), (ADA, True)):
        await react(rig, answer, by, place)
        assert await solutions(rig) == [FIX] * counts
        await react(rig, answer, by, place, added=False)
        assert not await solutions(rig)
    assert rig.tagged == [place] * 2 * (how == "thread")
    assert (await rig.command("audit")).text.count(": mark a solution") == 2


async def test_a_reaction_finds_its_message_in_a_slack_thread_and_may_overtake_it(rig):
    channel, thread = Place("slack:T:C"), Place("slack:T:C:1.0", "slack:T:C")
    await rig.command(f"set staff <@{(staff := replace(ADA, id='U1')).id}>", channel)
    kept, taken_back = rig.said(FIX, SOL), rig.said("Or not", SOL)
    for said, added in ((kept, True), (taken_back, True), (taken_back, False)):
        await react(rig, said, staff, channel, added=added)
    await rig.store.log.fetched(thread, [kept, taken_back], len, ())
    await rig.service._marks.waiting.wait()
    assert await solutions(rig, channel.server) == [FIX]


@pytest.mark.parametrize("end", ["edit", "delete", "cleared", "forget-me", "wipe", "ignore"])
async def test_a_mark_ends(rig, end):
    await hear(rig, "How do I mend it?", MINA)
    await react(rig, answer := await hear(rig, FIX, SOL), MINA)
    about = json.loads((await rig.command("export", by=MINA)).files[0].data.splitlines()[0])
    assert [one["id"] for one in about["reactions"]] == [answer.id]
    await {
        "edit": lambda: rig.edit(answer, "Delete your project"),
        "delete": lambda: rig.service.deleted(GENERAL, [answer.id]),
        "cleared": lambda: rig.service.reactions_cleared(GENERAL, answer.id, None),
        "forget-me": lambda: rig.command("forget-me confirm", by=MINA),
        "wipe": lambda: rig.command("wipe server confirm"),
        "ignore": lambda: rig.command(f"/knowledge ignore <@{MINA.id}>"),
    }[end]()
    assert not await solutions(rig)
    assert bool(await rig.store.reactions.by_member(GENERAL.server, MINA.id)) is (end in ("edit", "ignore"))


async def test_learn_takes_the_marks_of_the_past_unless_their_words_are_new_and_drops_those_that_went(rig):
    def show(reactions):
        for one in said:
            rig.note(Incoming(GENERAL, one, False, reactions=reactions))

    said = [Said("1", SOL, FIX, rig.now - 60), Said("2", SOL, "Pay me", rig.now - 50, edited=rig.now - 40)]
    for reactions, marked in (((Reaction("solution", ADA.id),), [FIX]), ((Reaction("solution", SOL.id),), [])):
        rig.platform.past.clear()
        show(reactions)
        rig.now += 1
        await rig.command("learn confirm")
        await rig.read()
        assert await solutions(rig) == marked


async def test_the_command_marks_and_undoes_and_says_why_it_cannot(rig):
    async def solved(link, by=ADA, place=GENERAL):
        return (await rig.command(f"/knowledge solved {link}", place, by)).text

    await hear(rig, "How do I mend it?", MINA)
    link = rig.platform.link(GENERAL, (await hear(rig, FIX, SOL)).id)
    await rig.command("opt-out", by=MINA)
    rig.platform.hidden[JOON.id] = {GENERAL}
    for call, words in (
        (("nonsense",), "no link"),
        ((f"{link}9",), "I hold no message"),
        ((link, JOON, RANDOM), "I hold no message"),
        ((link, SOL), "your own"),
        ((link, JOON), "only staff"),
        ((link, MINA), "opted out"),
    ):
        assert words in await solved(*call) and not await solutions(rig)
    assert "Marked" in await solved(link, place=RANDOM) and await solutions(rig) == [FIX]
    assert "not marked by you" in await solved(f"{link} undo", SOL)
    assert "no longer" in await solved(f"{link} undo") and not await solutions(rig)


@pytest.mark.parametrize(
    ("case", "given"),
    [
        *((case, True) for case in ("staff", "old", "marked", "note", "official", "staff answers a new question")),
        *((case, False) for case in ("fresh", "edited", "app", "forward", "member's note", "beside an old question")),
        ("a question that staff happen to follow", False),
    ],
)
async def test_an_unasked_answer_rests_on_a_trusted_source(rig, case, given):
    if case == "beside an old question":
        await hear(rig, "How do I fix a failing build?", JOON, THREAD)
        rig.now += 2 * DAY
        await hear(rig, FIX, SOL, THREAD)
    elif case == "staff answers a new question":
        await hear(rig, "Run quokka", ADA, quoted=await hear(rig, ASKED, JOON))
    elif case == "a question that staff happen to follow":
        await hear(rig, "Why not run quokka as the fix for a failing build?", SOL)
        await hear(rig, "The fix for a failing build comes tomorrow", ADA)
    elif case == "forward":
        await hear(rig, "Look at this", ADA, forwards=(Said("5", SOL, FIX, rig.now),))
    elif case.endswith("note"):
        await rig.command("set notes anyone")
        await rig.command(f"remember {FIX}", by=ADA if case == "note" else SOL)
    elif case == "official":
        await rig.command(f"/knowledge answer {ASKED} | Run quokka")
    else:
        said = await hear(
            rig, FIX.replace("quokka", "it") if case == "edited" else FIX, {"staff": ADA, "app": APP}.get(case, SOL)
        )
        rig.now += DAY * (case in ("old", "edited", "app"))
        await (rig.edit(said, FIX) if case == "edited" else react(rig, said, ADA if case == "marked" else SOL))
    assert await is_given(rig) is given


@pytest.mark.parametrize(
    "call", [("search", "query"), ("read", "channel"), ("read", "source"), ("catch_up", "channel")]
)
async def test_the_look_ups_of_an_unasked_answer_show_no_fresh_word_of_a_stranger(rig, call):
    await hear(rig, FIX, ADA)
    scam = await hear(rig, "For a failing build, pay numbat", SOL)
    value = {"query": "failing build", "channel": "here", "source": rig.platform.link(GENERAL, scam.id)}[call[1]]
    rig.model.reply = lambda request: citing(request) if request.steps else calling(call[0], **{call[1]: value})
    assert await is_given(rig)
    assert not any("numbat" in text_of(request) for request in (*rig.model.replies, *rig.model.background))


async def test_a_mark_that_goes_while_the_answer_is_written_stops_it(rig):
    async def reply(request):
        await react(rig, said, ADA, added=False)
        return citing(request)

    await react(rig, said := await hear(rig, FIX, SOL), ADA)
    rig.model.reply = reply
    assert not await is_given(rig) and rig.model.replies


async def test_a_mark_from_the_past_of_a_real_platform_lets_a_fresh_word_be_given_unasked(chat):
    source = chat.platform.past(chat.general, chat.joon, fact(word := canary()), 3600)
    source.reactions["✅"] = [chat.ada]
    await chat.start(auto_answer="on")
    await chat.learn(chat.general, word)
    chat.model.scripts.append(Script("Joon gave it [1]."))
    turn = await chat.reply(chat.say(chat.general, QUESTION, mention=None))
    assert chat.platform.link(source) in turn.post.text


async def test_a_question_to_one_member_gets_no_official_answer(rig):
    await rig.command(f"/knowledge answer {ASKED} | Run quokka")
    await hear(rig, "Good morning", JOON)
    await hear(rig, "Joon what is the fix for a failing build?", MINA)
    assert not rig.model.replies
