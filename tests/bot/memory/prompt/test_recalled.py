"""Whole `hybrid` and `vector` prompts, as `backscroll context` builds them."""

import time
from contextlib import asynccontextmanager
from itertools import count, pairwise

import pytest

from bot.app import open_app
from bot.cli.context import finish_indexing, preview
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.domain.transcript import total
from bot.import_export import seed
from bot.settings.environment import parse_config
from tests.fakes.fake_openai import FakeOpenAI

HERE = Place("terminal:test:chat")
MINA, BOT = Author("1", "Mina"), Author("9", "Backscroll", True, True)
MONTH = 30 * 86_400
numbers = count()


@asynccontextmanager
async def opened(**settings):
    async with FakeOpenAI() as model:
        settings = {"BACKSCROLL_DATABASE": ":memory:", "BACKSCROLL_EMBEDDINGS": "off"} | settings
        async with open_app(parse_config(model.environment() | settings), wait_for_tokenizer=True) as app:
            yield app.core


@pytest.fixture
async def core():
    async with opened() as core:
        yield core


async def talk(core, requests, ago=0):
    lines = [line for request in requests for line in ((MINA, request), (BOT, "Noted, thank you."))]
    start = time.time() - ago
    said = [Said(f"m{next(numbers)}", by, text, start + n / 1e6) for n, (by, text) in enumerate(lines)]
    await seed(core, [Entry(HERE, one) for one in said])


def reports(size, topic="weather"):
    return [f"The {topic} report number {n} says that it stays mild and dry" for n in range(size)]


async def ask(core, question, tokens=1000, strategy="hybrid"):
    prompt = await preview(core, HERE, (("tokens", str(tokens)), ("strategy", strategy)), question)
    assert prompt.memory_tokens <= tokens
    return prompt.memory


def texts(messages):
    return " | ".join(message.text for message in messages)


async def test_a_live_conversation_keeps_its_thread_however_much_matches(core):
    await talk(core, reports(200, "harbour"), ago=MONTH)
    await talk(core, reports(60))
    memory = await ask(core, "what does the harbour report say?")
    assert total(memory.recent) >= 220
    assert "weather report number 59" in texts(memory.recent)
    assert texts(memory.recalled).count("harbour") >= 10


async def test_after_a_pause_recall_gets_all_but_the_last_exchange(core):
    await talk(core, reports(200, "harbour"), ago=MONTH)
    await talk(core, reports(60), ago=86_400)
    assert len((await ask(core, "what does the harbour report say?")).recent) == 2
    assert total((await ask(core, "and why is that?")).recent) >= 350


async def test_a_short_chat_is_sent_whole_and_once(core):
    await talk(core, reports(8), ago=MONTH)
    memory = await ask(core, "what did the weather report say?")
    assert (len(memory.recent), list(memory.recalled)) == (16, [])


async def test_recent_messages_leave_in_blocks(core):
    await talk(core, reports(200, "harbour"), ago=MONTH)
    firsts = []
    for request in reports(120):
        await talk(core, [request])
        await finish_indexing(core, HERE, (("tokens", "2000"),))
        firsts.append((await ask(core, "what does the harbour report say?", 2000)).recent[0].id)
    assert 0 < sum(before != after for before, after in pairwise(firsts)) <= len(firsts) / 5


@pytest.mark.parametrize("tokens", [100, 300, 2000])
async def test_a_long_last_exchange_takes_at_most_half(core, tokens):
    await talk(core, [*reports(100, "harbour"), "word " * 5000], ago=MONTH)
    recent = (await ask(core, "what does the harbour report say?", tokens)).recent
    assert total(recent) <= tokens / 2
    assert "word" in texts(recent)


@pytest.mark.parametrize("tokens", [20, 30, 45, 700])
async def test_any_limit_holds_and_no_message_is_sent_twice(core, tokens):
    await talk(core, [*reports(3), "word " * 400])
    memory = await ask(core, "what does the weather report say?", tokens)
    ids = [message.id for message in (*memory.recalled, *memory.recent)]
    assert len(ids) == len(set(ids))


async def test_a_long_last_exchange_is_whole_if_nothing_else_needs_the_room(core):
    await talk(core, ["word " * 400])
    limit = core.count("word " * 400) * 7 // 4
    assert texts((await ask(core, "any zebras?", limit)).recent).count("word") == 400


@pytest.mark.parametrize("strategy", ["hybrid", "vector"])
async def test_a_pasted_document_is_quoted_where_it_matches(core, strategy):
    document = ". ".join([*reports(300), "The zeppelin leaves from gate 12", *reports(300)])
    await talk(core, [document], ago=MONTH)
    await talk(core, reports(50), ago=86_400)
    assert "from gate 12" in texts((await ask(core, "where does the zeppelin leave?", 500, strategy)).recalled)


async def test_vector_finds_by_meaning_with_the_real_model():
    async with opened(BACKSCROLL_EMBEDDINGS="local") as core:
        await talk(core, ["Our puppy chewed through the sofa", *reports(40)], ago=MONTH)
        await finish_indexing(core, HERE, (("strategy", "vector"),))
        if "could not be downloaded" in (core.embedder.problem or ""):
            pytest.skip("the model hub cannot be reached")
        memory = await ask(core, "who has a dog?", 100, "vector")
    assert memory.recalled[0].text == "Our puppy chewed through the sofa"
    assert {message.role for message in memory.recalled} == {"user"}


async def test_without_its_model_vector_goes_by_keywords(tmp_path):
    async with opened(BACKSCROLL_EMBEDDINGS="local", BACKSCROLL_EMBEDDING_MODEL=str(tmp_path)) as core:
        await talk(core, ["My locker code is 4711", *reports(40)], ago=MONTH)
        await finish_indexing(core, HERE, (("strategy", "vector"),))
        assert "4711" in texts((await ask(core, "what is the locker code?", 100, "vector")).recalled)


async def test_paid_embeddings_are_charged_to_the_server():
    async with opened(BACKSCROLL_EMBEDDINGS="openai") as core:
        await talk(core, ["My locker code is 4711", *reports(40)], ago=MONTH)
        await finish_indexing(core, HERE, (("strategy", "vector"),))
        assert "4711" in texts((await ask(core, "my locker code", 100, "vector")).recalled)
        sql = "SELECT sum(prompt_tokens) FROM usage WHERE purpose = 'embedding' AND server = $1"
        assert await core.store.database.read(lambda tx: tx.value(sql, HERE.server)) > 400


async def others_talk(core, size, place=HERE):
    authors, start = (Author("5", "Ada"), Author("6", "Joon")), time.time() - 1
    said = [Said(f"m{next(numbers)}", authors[n % 2], text, start + n / 1e6) for n, text in enumerate(reports(size))]
    await seed(core, [Entry(place, one) for one in said])


async def test_other_peoples_talk_makes_room_unless_the_question_points_at_it(core):
    await talk(core, reports(200, "harbour"), ago=MONTH)
    await others_talk(core, 60)
    assert 0 < total((await ask(core, "what does the old harbour report say?")).recent) <= 80
    for pointing in (
        "Who is right?", "누가 맞아?", "harbour report 谁说得对？", "harbour report: quem tem razão nessa discussão?",
        "do you agree with these harbour reports of theirs?", "which harbour report should we go by, then?",
        "will the weather stay mild and dry at the harbour?",
    ):  # fmt: skip
        assert total((await ask(core, pointing)).recent) >= 140


async def test_a_thread_keeps_its_own_messages(core):
    await talk(core, reports(200, "harbour"), ago=MONTH)
    await others_talk(core, 60, thread := Place("terminal:test:thread", HERE.session))
    prompt = await preview(core, thread, (("tokens", "1000"),), "what does the old harbour report say?")
    assert total(prompt.memory.recent) >= 220


async def test_the_askers_exchange_outlasts_other_peoples_talk(core):
    await talk(core, reports(200, "harbour"), ago=MONTH)
    await talk(core, ["Please answer in French from now on"], ago=60)
    await others_talk(core, 30)
    prompt = await preview(core, HERE, (("tokens", "1000"),), "what does the old harbour report say?", MINA)
    assert "French from now on | Noted" in texts(sorted(prompt.memory.recalled, key=lambda message: message.id))
