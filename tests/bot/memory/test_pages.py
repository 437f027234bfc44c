"""Pages of documentation are found and read wherever memory is."""

import re

import pytest

from bot.cli.context import preview
from bot.cli.mcp_tools import SessionTools
from bot.documents import sources
from bot.documents.job import read_now
from bot.domain.errors import InputError
from bot.memory.prompt.layout import OF_DOCUMENTS
from tests.fakes.rig import ADA, GENERAL, JOON, Rig, calling, results_of, text_of

SITE = "https://docs.invalid"
LOCKERS = "# Lockers\n\n## Sizes\nThere are two sizes.\n\n## Codes\nThe locker code is quokka.\n"
STEPS = "# Towels\n\n" + "".join(f"## Step {n}\n{'Fold it neatly. ' * 40}Then fetch cloth{n}x.\n\n" for n in range(40))


@pytest.fixture
async def rig(tmp_path):
    (tmp_path / "lockers.md").write_text(LOCKERS)
    (tmp_path / "towels.md").write_text(STEPS)
    async with Rig(default_listen="all") as rig:
        rig.source = await sources.add(rig.core, GENERAL.server, str(tmp_path), "", local=True, base=SITE)
        await read_now(rig.core, rig.source)
        yield rig


async def look_up(rig, tool, question="Hm, and the rest of it?", **arguments):
    rig.model.reply = lambda request: "Noted." if request.steps else calling(tool, **arguments)
    await rig.say(question)
    return results_of(rig.model.replies[-1])[0]


async def test_search_and_ask_link_to_the_section_and_filters_leave_pages_out(rig):
    await rig.say("My locker code is numbat", addressed=False)
    found = (await rig.command("search locker code")).text
    assert re.search(rf"\[Lockers › Codes\]\({SITE}/lockers\S*#codes\): The locker code is quokka", found)
    for narrowed in ("from:Mina", "in:here"):
        found = (await rig.command(f"search locker code {narrowed}")).text
        assert "numbat" in found and "Lockers" not in found
    rig.model.reply = lambda request: "The code is quokka [1]."
    assert "#codes" in (await rig.command("ask What is the locker code?")).text


@pytest.mark.parametrize(
    ("narrowed", "counted", "has_pages"),
    [
        ({}, "1 of the messages and 1 of the pages hold", True),
        ({"order": "newest"}, "1 of the messages and 1 of the pages hold", True),
        ({"author": "Mina"}, "1 of the messages holds", False),
        ({"channel": "here"}, "1 of the messages holds", False),
    ],
)
async def test_the_tool_counts_pages_and_they_do_not_swamp_the_chat(rig, narrowed, counted, has_pages):
    await rig.say("I fold them neatly in numbat", addressed=False)
    tools = SessionTools(rig.core, [GENERAL])
    found = await tools.call(
        "search", {"query": "fold neatly", **narrowed} | ({"channel": "10"} if "channel" in narrowed else {})
    )
    assert found.startswith(counted) and ("cloth" in found, f"{SITE}/towels" in found) == (has_pages, has_pages)
    if narrowed:
        assert "numbat" in found.partition("Documentation")[0] and found.count("cloth") <= 3


async def test_read_gives_a_short_page_whole_and_a_long_one_in_parts(rig):
    found = await look_up(rig, "read", "What is the locker code?", source="1")
    assert found.startswith("The whole page.") and "two sizes" in found and "quokka" in found
    tools, source, read = SessionTools(rig.core, [GENERAL]), f"{SITE}/towels", []
    while len(read) < 40:
        found = await tools.call("read", {"source": source})
        read += re.findall(r"cloth(\d+)x", found)
        source = re.search(r'read the source "(.*?)"', found)[1]
    assert read == list(map(str, range(40)))
    found = await tools.call("read", {"source": f"{SITE}/towels#step-39"})
    assert "cloth39x" in found and "cloth35x" in found
    for wrong, error in (
        (f"{SITE}/towels from 41", "has 40 parts"),
        (f"{SITE}/saunas", "a link to a message or a page"),
    ):
        with pytest.raises(InputError, match=error):
            await tools.call("read", {"source": wrong})


@pytest.mark.parametrize("pasted", ["<{}/towels#step-33>", "{}/towels/?utm=1#step-33.", "({}/towels.html#step-33)"])
async def test_a_pasted_address_brings_its_section(rig, pasted):
    assert "cloth33x" in await rig.ask(f"Please explain {pasted.format(SITE)}")


async def test_a_page_backs_an_unasked_answer_which_says_so_and_other_questions_cost_no_call(rig):
    await rig.command("set auto-answer on confirm")
    rig.model.reply = lambda request: "The code is quokka [1]."
    await rig.say("Where can I park my bicycle?", addressed=False)
    assert not rig.model.replies
    await rig.say("Does anybody know the locker code?", by=JOON, addressed=False)
    assert "#codes" in rig.posted[0] and "An automatic answer from the documentation." in rig.posted[0]
    await rig.command("/knowledge answer Where can I park my bicycle? | Behind the gym.")
    await rig.say("Where can I park my bicycle?", by=JOON, addressed=False)
    assert "An automatic answer from an official answer." in rig.posted[1]


async def test_a_correction_overrules_the_cited_piece_even_after_a_refresh(rig, tmp_path):
    rig.model.reply = lambda request: "The locker code is quokka [1]."
    await rig.say("What is the locker code?")
    assert "rested on a page" in (await rig.command("/knowledge correct last It is numbat.", by=ADA)).text
    (tmp_path / "lockers.md").write_text(LOCKERS.replace("two sizes", "three sizes"))
    await sources.refresh(rig.core, rig.source)
    await read_now(rig.core, rig.source)
    rig.model.reply = lambda request: "Noted."
    prompt = await rig.ask("What is the locker code?", by=JOON)
    assert "numbat" in prompt and "quokka" not in prompt
    assert "quokka" not in (await rig.command("search locker code")).text
    assert "three sizes" in await rig.ask("What sizes of lockers are there?")


async def test_a_source_that_is_removed_during_a_turn_is_not_posted(rig):
    async def reply(request):
        if len(rig.model.replies) > 1:
            return "I do not know."
        await sources.remove(rig.core, rig.source, ADA.id)
        return "It is quokka [1]."

    rig.model.reply = reply
    await rig.say("What is the locker code?")
    assert rig.posted == ["I do not know."]


async def test_a_page_that_the_server_and_the_channel_both_have_is_quoted_once(rig, tmp_path):
    await read_now(rig.core, await sources.add(rig.core, GENERAL.pool, str(tmp_path), "", local=True, base=SITE))
    await rig.say("What is the locker code?")
    prompt = text_of(rig.model.replies[-1])
    assert (prompt.count("quokka"), prompt.count('Documentation "Lockers"')) == (1, 1)
    assert (await rig.command("search locker code")).text.count("quokka") == 1


async def test_the_guide_to_documents_counts_toward_the_token_limit(rig):
    guide, spare = rig.core.count(OF_DOCUMENTS), []
    for tokens in range(400, 600, 20):  # The steps are smaller than the guide, so some limit is filled that closely.
        prompt = await preview(rig.core, GENERAL, (("tokens", str(tokens)),), "How do I fold towels neatly?")
        assert OF_DOCUMENTS.strip() in prompt.wire()[0]["content"] and prompt.memory.recalled
        spare.append(tokens - guide - prompt.memory_tokens)
    assert 0 <= min(spare) < guide
