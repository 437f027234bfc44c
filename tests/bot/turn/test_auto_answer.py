"""An unasked answer is posted only if it cites, and if no person was quicker."""

import asyncio

import pytest

from bot.domain import notices
from bot.domain.errors import ModelError
from bot.domain.messages import Author, Incoming, Said
from bot.domain.places import Place
from tests.fakes.driver import DAY, QUESTION, canary, fact
from tests.fakes.fake_openai import Script
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, THREAD, Rig, calling, text_of

ASKED = "Does anybody know the locker code?"


@pytest.fixture
async def rig():
    async with Rig(default_listen="all", default_auto_answer="on") as rig:
        rig.source = await rig.say("The locker code is quokka", by=ADA, addressed=False)
        rig.model.reply = lambda request: "It is quokka [1]."
        rig.now += DAY
        yield rig


async def test_a_known_question_is_answered_with_a_link_and_marked_as_automatic(rig):
    question = await rig.say(ASKED, addressed=False)
    (post,) = rig.platform.posts.values()
    assert post.request_id == question.id and post.text.endswith(notices.AUTOMATIC.format("earlier messages"))
    assert rig.platform.link(GENERAL, rig.source.id) in post.text and rig.model.on_text is None
    assert rig.platform.link(GENERAL, rig.source.id) in (await rig.command("why")).text
    await rig.service.deleted(GENERAL, [question.id])
    assert "no reply" in (await rig.command("why")).text


@pytest.mark.parametrize(("answer", "posts"), [("It is now numbat [2].", 1), ("It may be numbat.", 0)])
async def test_it_may_look_for_newer_word_and_must_still_cite(rig, answer, posts):
    rig.now += DAY
    newer = await rig.say("Padlocks were swapped: use numbat", by=ADA, addressed=False)
    rig.now += DAY
    rig.model.reply = lambda request: answer if request.steps else calling("search", query="padlock", order="newest")
    await rig.say(ASKED, addressed=False)
    assert len(rig.model.replies) == 2
    assert [rig.platform.link(GENERAL, newer.id) in text for text in rig.posted] == [True] * posts


async def test_nothing_is_posted_without_a_citation_or_on_a_failure_and_usage_counts_both(rig):
    def fail(request):
        raise ModelError("the provider is down")

    await rig.say(ASKED, addressed=False)
    for reply in ("Perhaps quokka.", "NOTHING, though [1] is near.", "See [9].", fail):
        rig.model.reply = reply if callable(reply) else lambda request, reply=reply: reply
        await rig.say(ASKED, by=JOON, addressed=False)
    assert len(rig.posted) == 1 and len(rig.model.replies) == 5
    assert "tried 4 times, and posted 1." in (await rig.command("usage")).text


@pytest.mark.parametrize("case", ["chatter", "unknown", "reply", "thread", "bot", "opted out", "off", "budget", "old"])
async def test_the_model_is_not_asked(rig, case):
    for words in {"opted out": ["opt-out"], "off": ["set auto-answer off"], "budget": ["set daily-tokens 0"]}.get(
        case, ()
    ):
        await rig.command(words, by=MINA if case == "opted out" else ADA)
    text = {"chatter": "Good morning all", "unknown": "How do I repot a cactus?"}.get(case, ASKED)
    author = Author("9", "Helper", is_bot=True) if case == "bot" else MINA
    said = Said(
        "77", author, text, rig.now - 3600 * (case == "old"), reply_to=rig.source.id if case == "reply" else None
    )
    await rig.service.receive(Incoming(THREAD if case == "thread" else GENERAL, said, False))
    await rig.service.idle()
    assert not rig.model.replies and not rig.posted


async def test_a_forum_post_is_answered_and_starts_no_follow_ups(rig):
    post = Place("discord:1:77", GENERAL.session)
    await rig.service.receive(Incoming(post, Said("77", MINA, "Locker code\nI forgot the locker code", rig.now), False))
    await rig.service.idle()
    await rig.say("And where is the locker?", post, addressed=False)
    assert [one.place for one in rig.platform.posts.values()] == [post]


@pytest.mark.parametrize(
    ("case", "quiet"),
    [("reply", True), ("thread", True), ("plain", True), ("opted out", True), ("own", False), ("other talk", False)],
)
async def test_it_stays_quiet_if_a_person_answers_first(rig, case, quiet):
    async def reply(request):
        question = Said(str(int(rig.source.id) + 1), MINA, ASKED, rig.now)
        place = Place(f"discord:1:{question.id}", GENERAL.session) if case == "thread" else GENERAL
        quoted = {"reply": question, "other talk": rig.source}.get(case)
        await rig.send("Try 1234", place, MINA if case == "own" else JOON, addressed=False, quoted=quoted)
        return "It is quokka [1]."

    if case == "opted out":
        await rig.command("opt-out", by=JOON)
    rig.model.reply = reply
    await rig.say(ASKED, addressed=False)
    assert rig.model.replies and (not rig.posted) is quiet


@pytest.mark.parametrize("erased", ["source", "question"])
async def test_a_delete_while_it_is_written_stops_it(rig, erased):
    async def reply(request):
        await rig.service.deleted(GENERAL, [str(int(rig.source.id) + (erased == "question"))])
        return "It is quokka [1]." if "quokka" in text_of(request) else "NOTHING"

    rig.model.reply = reply
    await rig.say(ASKED, addressed=False)
    assert not rig.posted


async def test_it_leaves_half_of_a_members_rate_to_their_requests(rig):
    await rig.command("set member-rate 4")
    for _ in range(4):
        await rig.say(ASKED, addressed=False)
    assert len(rig.model.replies) == 2
    assert await rig.ask()


async def test_it_is_posted_whole_where_the_platform_answers_and_goes_with_its_question(chat):
    source = chat.platform.past(chat.general, chat.joon, fact(word := canary()), DAY)
    await chat.start(stream="on", auto_answer="on")
    await chat.learn(chat.general, word)
    chat.model.scripts.append(Script(["Joon gave it ", f"[1], {(said := canary())}."], pace=0.3))
    turn = await chat.reply(question := chat.say(chat.general, QUESTION, mention=None))
    assert chat.platform.link(source) in turn.post.text and len(turn.post.drafts) <= 1
    assert (turn.post.place is chat.general) is (chat.platform.name == "discord")
    await chat.until(lambda: chat.bot.stores(said), "the reply to be stored")
    chat.platform.delete(question)
    await chat.erased(said)


@pytest.mark.parametrize("text", ["[1] is about another locker, so: NOTHING", "Nothing in [1] answers that."])
async def test_a_refusal_that_cites_is_not_posted(rig, text):
    rig.model.reply = lambda request: text
    await rig.say(ASKED, addressed=False)
    assert rig.model.replies and not rig.posted


async def test_an_answer_that_waits_behind_a_reply_is_dropped_if_a_person_answers_meanwhile(rig):
    gate = asyncio.Event()

    async def reply(request):
        if ASKED in text_of(request) and "not addressed to you" in text_of(request):
            return "It is quokka [1]."
        await gate.wait()
        return "A poem."

    rig.model.reply = reply
    await rig.send("Write a poem", by=JOON)
    question = await rig.send(ASKED, addressed=False)
    while not await rig.store.database.read(lambda tx: tx.value("SELECT 1 FROM texts WHERE body LIKE 'It is quo%'")):
        await asyncio.sleep(0.01)
    await rig.send("It changed, it is 1234 now", by=ADA, addressed=False, quoted=question)
    gate.set()
    await rig.service.idle()
    assert rig.posted == ["A poem."]


async def test_it_never_uses_up_a_members_only_request(rig):
    await rig.command("set member-rate 1")
    await rig.say(ASKED, addressed=False)
    assert not rig.model.replies


async def test_the_mark_that_two_answers_share_does_not_erase_the_later_with_the_earlier(rig):
    await rig.say(ASKED, addressed=False)
    (first,) = rig.platform.posts.values()
    rig.now += 60
    rig.model.reply = lambda request: f"See above.\n{notices.AUTOMATIC.format('earlier messages')}"
    await rig.say("Which one was that?", by=JOON)
    assert notices.AUTOMATIC.format("earlier messages") in text_of(rig.model.replies[-1])
    await rig.service.deleted(GENERAL, [first.id])
    prompt = await rig.ask()
    assert "See above" in prompt and "It is quokka" not in prompt
