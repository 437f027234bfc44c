"""Staff marks, official answers and corrections in what is read beside a prompt."""

import pytest

from bot.cli.mcp_tools import SessionTools
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, THREAD, Rig, calling, results_of, text_of

QUESTION = "What is the locker code?"
CALLS = {
    "search": {"query": "locker code"},
    "newest": {"query": "locker code", "order": "newest", "author": "Joon"},
    "read": {"channel": "10"},
    "catch_up": {},
}


@pytest.fixture
async def rig():
    async with Rig(default_listen="all") as rig:
        await rig.command(f"set staff <@{ADA.id}>")
        await rig.say("The locker code is quokka", by=JOON, addressed=False)
        await rig.say("The locker is by the stairs", by=ADA, addressed=False)
        yield rig


async def read(rig, way):
    if way in CALLS:
        return await SessionTools(rig.core, [GENERAL]).call(way.replace("newest", "search"), CALLS[way])
    if way == "look-up":
        rig.model.reply = lambda request: "Done." if request.steps else calling("search", query="locker code")
        await rig.ask("사물함 비밀번호?", THREAD)
        return results_of(rig.model.replies[-1])[0]
    rig.model.reply = lambda request: "It was settled [1] [2] [3] [4]."
    answer = await rig.command(way, by=MINA)
    assert "::" not in answer.text
    return text_of(rig.model.replies[-1]) if way.startswith("catch-up") else answer.text


@pytest.mark.parametrize("way", ["search", "read", "catch_up", "look-up", "catch-up 1d"])
async def test_only_the_words_of_staff_are_marked(rig, way):
    text = await read(rig, way)
    assert "[staff] Ada: The locker is" in text and "Joon: The locker code" in text and "[staff] Joon" not in text


@pytest.mark.parametrize("way", ["search", "look-up", "search locker code"])
async def test_a_matching_official_answer_comes_first_and_whole(rig, way):
    await rig.command(f"/knowledge answer {QUESTION} | Ask at the desk")
    await rig.command("/knowledge answer When is lunch? | At noon")
    text = await read(rig, way)
    assert text.index(QUESTION) < text.index("Ask at the desk") < text.index("quokka") and "noon" not in text


@pytest.mark.parametrize("way", [*CALLS, "look-up", "search locker code", "search from:Joon", "catch-up 1d"])
async def test_a_correction_takes_the_place_of_what_it_overrules(rig, way):
    rig.model.reply = lambda request: "It is quokka [1]."
    await rig.say(QUESTION, THREAD)
    await rig.command("/knowledge correct last It is wombat", THREAD)
    text = await read(rig, way)
    assert "quokka" not in text and "wombat" in text


async def test_an_official_answer_that_is_longer_than_a_result_is_shortened(rig):
    await rig.command("set tokens 300")
    await rig.command(f"/knowledge answer {QUESTION} | Ask at the desk. {'Then turn the crank. ' * 80}That is all.")
    text = await read(rig, "search")
    assert "Ask at the desk" in text and "That is all" in text
