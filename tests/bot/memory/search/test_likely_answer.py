"""The test that decides, with no chat model, whether an overheard question is worth a model call."""

import random
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from adapters.embeddings.local import LocalEmbedder
from adapters.tokens.estimate import estimate
from bot.background import embed
from bot.domain.audience import Reach
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.memory.search import recall
from bot.memory.search.likely_answer import THRESHOLD, may_ask
from bot.memory.search.recall import Recall
from storage.store import Store, open_store

DAY = 86_400
HERE, ELSEWHERE = Place("discord:1:10"), Place("discord:1:11")
BOTH = Reach(HERE.server, (HERE.pool, ELSEWHERE.pool))
ADA, MINA, JOON = Author("1", "Ada"), Author("2", "Mina"), Author("3", "Joon")
BOT = Author("9", "Backscroll", True, True)
FACT, QUESTION = "The locker code is X4711.", "What is the locker code?"
THINGS = ["build", "printer", "invoice", "roadmap", "backlog", "server", "spreadsheet", "newsletter", "contract"]
STATES = ["looks fine", "needs another review", "is late again", "was approved", "has two open comments"]


@dataclass
class Room:
    store: Store
    embedder: LocalEmbedder | None
    indexes: bool  # whether messages get their vectors
    now: float = 1_800_000_000.0

    async def say(self, *texts, by=JOON, at=HERE, reply_to=None):
        said = [Said(f"m{self.now + n}", by, text, self.now + n, reply_to=reply_to) for n, text in enumerate(texts)]
        self.now += len(texts)
        await self.store.log.seed([Entry(at, one) for one in said], estimate, self.now)
        return said[-1].id

    async def chatter(self, size):
        pick = random.Random(size).choice
        await self.say(*(f"The {pick(THINGS)} {pick(STATES)}" for _ in range(size)), by=Author("4", "Omar"))

    async def passes(self, text, by=MINA, reach=BOTH, after=DAY, opens_post=False):
        """Stores the question first, with no vector, as the bot does."""
        for place in (HERE, ELSEWHERE) if self.indexes else ():
            while await embed.step(SimpleNamespace(store=self.store, place=place, embedder=self.embedder)):
                pass
        self.now += after
        question = await self.store.history.find(HERE.session, await self.say(text, by=by))
        asks = may_ask(text, opens_post=opens_post)
        return (
            asks and await Recall(self.store, self.embedder).answer_score(question, reach, timezone="UTC") >= THRESHOLD
        )


@pytest.fixture(params=["vectors", "no vectors yet", "embeddings off"])
async def room(request, monkeypatch):
    monkeypatch.setattr(recall, "ROWS", 400)  # so that 500 messages are a long history
    embedder = None if request.param == "embeddings off" else LocalEmbedder()
    if request.param == "vectors":
        assert await embedder.load(), embedder.problem
    async with open_store(":memory:") as store:
        yield Room(store, embedder, request.param == "vectors")
    if embedder:
        await embedder.close()


@pytest.mark.parametrize(
    "text",
    [
        "What is the locker code?",
        "anyone know how to reset the router",
        "how do i get a parking permit",
        "hi all, where's the style guide",
        "my wifi keeps dropping, any ideas",
        "need help with the VPN",
        "Question: do you know when the gym opens?",
        "@here is the gym open today?",
        "what did @Joon say about the venue?",
        "have you guys seen the projector remote?",
        "사물함 비밀번호 아시는 분",
        "주차 등록은 어디서 하나요",
        "ロッカーの暗証番号は何ですか",
        "请问储物柜密码是多少",
        "打印机坏了吗",
        "alguien sabe la clave del wifi",
        "¿dónde está la impresora",
        "como faço para instalar o driver",
        "The build log says: " + "error in module " * 2000 + "so how do I fix the linker?",
    ],
    ids=lambda text: text[:40],
)
def test_a_question_to_the_room_needs_no_question_mark(text):
    assert may_ask(text, opens_post=False)


@pytest.mark.parametrize(
    "text",
    [
        *("", "?", "Good morning all", "how are you?", "what?", "right?", "anyone around?", "how's everyone doing?"),
        *("can someone help me please?", "¿qué tal?", "tudo bem?", "진짜?", "你好吗？", "お元気ですか"),
        "The locker code is 4711",
        "I know how the printer works",
        "see https://example.org/search?printer",
        "use `ready ? start : wait` in the loop",
        "> where is the printer?\nsecond floor",
    ],
)
def test_small_talk_and_statements_ask_nothing(text):
    assert not may_ask(text, opens_post=False)


@pytest.mark.parametrize(
    "text",
    [
        "bob: did you try the other cable?",
        "bob: is your cable plugged in?",
        "did you restart the router?",
        "@Bob what is the locker code?",
        "hey @Bob, what is the locker code?",
        "what is the locker code, @Bob?",
    ],
)
def test_words_for_one_person_ask_the_room_nothing(text):
    assert not may_ask(text, opens_post=False)


def test_a_forum_post_needs_a_topic_but_no_question_form():
    assert may_ask("Wifi drops after suspend", opens_post=True)
    assert not may_ask("Wifi drops after suspend", opens_post=False)
    assert not may_ask("Hello everyone", opens_post=True)


@pytest.mark.parametrize("size", [0, 30, 500])
async def test_one_statement_in_another_channel_answers_a_question_each_time(room, size):
    await room.say(FACT, at=ELSEWHERE)
    if size:
        await room.chatter(size)
    assert await room.passes("Does anybody know the locker code?", by=ADA)
    assert await room.passes(QUESTION, after=5)
    assert not await room.passes("Does anybody know when the gym opens?")
    assert not await room.passes("What is the dress code?")


async def test_a_statement_still_counts_after_many_askings_and_replies_of_the_bot(room):
    await room.say(FACT)
    for number in range(25):
        room.now += DAY
        asked = await room.say(QUESTION, by=Author(f"1{number}", f"Guest{number}"))
        await room.say("Joon said that the locker code is X4711.", by=BOT, reply_to=asked)
        await room.chatter(3)
    assert await room.passes(QUESTION)


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        ("사물함 비밀번호는 4711입니다", "사물함 비밀번호가 뭐예요?"),
        ("ロッカーの暗証番号は4711です", "ロッカーの暗証番号は何ですか"),
        ("储物柜密码是4711", "请问储物柜密码是多少"),
        ("La clave del wifi es 4711", "alguien sabe la clave del wifi"),
    ],
)
async def test_a_statement_answers_in_other_languages(room, fact, text):
    await room.say(fact)
    assert await room.passes(text)


async def test_an_answer_out_of_reach_or_erased_does_not_count(room):
    said = await room.say(FACT, at=ELSEWHERE)
    assert not await room.passes(QUESTION, reach=Reach(HERE.server, (HERE.pool,)))
    await room.store.eraser.erase(Selection(HERE.server, external_ids=(said,)), thorough=False, jobs_due=())
    assert not await room.passes(QUESTION)


@pytest.mark.parametrize("by", [MINA, BOT], ids=["the asker", "the bot"])
async def test_the_askers_and_the_bots_lines_are_no_answer(room, by):
    said = await room.say(FACT, by=by)
    await room.say("lovely, that opened it", by=ADA, reply_to=said if by is BOT else None)
    assert not await room.passes(QUESTION)


@pytest.mark.parametrize("earlier", [QUESTION, "anyone know the locker code", "The locker code? I lost mine."])
async def test_an_unanswered_copy_of_the_question_is_no_answer(room, earlier):
    await room.say(earlier, by=ADA)
    await room.say("Lunch has arrived")
    assert not await room.passes(QUESTION)


async def test_an_unanswered_copy_of_a_forum_post_is_no_answer(room):
    said = await room.say("Wifi drops after suspend", by=ADA)
    assert not await room.passes("My wifi drops after a suspend", opens_post=True)
    await room.say("Turn off power saving in the driver", reply_to=said)
    assert await room.passes("My wifi drops after a suspend", opens_post=True)


@pytest.mark.parametrize("reply", ["me too", "No idea, sorry", "+1", "Good morning all", "which locker?"])
async def test_a_reply_that_says_nothing_is_no_answer(room, reply):
    await room.say(reply, reply_to=await room.say(QUESTION, by=ADA))
    assert not await room.passes(QUESTION)


@pytest.mark.parametrize(
    ("answer", "linked"), [("look behind the clock", True), ("Ada: look behind the clock", False), ("4711", False)]
)
async def test_an_answer_needs_no_word_of_its_question(room, answer, linked):
    asked = await room.say(QUESTION, by=ADA)
    await room.say(answer, reply_to=asked if linked else None)
    await room.chatter(100)
    assert await room.passes("does anyone remember the code for the locker")


async def test_a_reply_that_the_asker_has_just_had_counts_only_later(room):
    await room.say("look behind the clock", reply_to=await room.say(QUESTION, by=MINA))
    assert not await room.passes(QUESTION, after=60)
    assert await room.passes(QUESTION, after=30 * DAY)


async def test_other_words_for_the_same_thing_pass_with_vectors(room):
    await room.say("run passwd", reply_to=await room.say("How do I change my password?", by=ADA))
    await room.chatter(100)
    assert await room.passes("What's the way to set new login credentials?") == room.indexes


@pytest.mark.parametrize(
    ("text", "for_the_room"),
    [
        ("Joon: what is the locker code?", False),
        ("hey joon, what is the locker code?", False),
        ("joon what is the locker code?", False),
        ("what is the locker code, Joon?", False),
        ("Joon님 locker code?", False),
        ("Folks, what is the locker code?", True),
        ("What locker code did Joon give?", True),
    ],
)
async def test_a_members_name_in_plain_text_makes_it_their_question(room, text, for_the_room):
    await room.say(FACT)
    assert await room.passes(text, after=60) == for_the_room
