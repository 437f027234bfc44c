import json

import pytest

from adapters.discord import answers
from adapters.discord.slash_command import definition
from adapters.slack import setup
from bot.commands.spec import DECLARED, Command, Option, is_slow
from bot.domain.commands import SLASH_COMMANDS, Answer, Button, Rank, command_words
from docs import generate
from tests.fakes.rig import GENERAL, MINA, Rig


@pytest.fixture
def garden(monkeypatch):
    monkeypatch.setitem(SLASH_COMMANDS, "garden", "Tend the garden")

    @Command("show", "Show a plant", (Option("text", "Its name"),), slash="garden", rank=Rank.ADMIN, slow=True)
    async def show(use):
        """It needs light."""
        return Answer(f"A {use.text('text')}")

    yield
    del DECLARED["/garden show"]


async def test_a_second_command_needs_only_its_declaration(garden):
    words = command_words("!Garden show fern")
    assert is_slow(words) and not is_slow("show") and command_words("!gardens show") is None
    async with Rig() as rig:
        assert (await rig.command(words)).text == "A fern"
        assert "only an admin can use /garden show" in (await rig.command(words, by=MINA)).text
        assert "/garden" in (await rig.command("help")).text
        assert "/garden show <text>" in (await rig.command("help garden")).text
        assert "It needs light" in (await rig.command(command_words("!garden help show"))).text
    assert [one["name"] for one in definition("garden")["options"]] == ["show"]
    assert json.loads(setup.manifest())["features"]["slash_commands"][-1]["command"] == "/garden"
    assert "`/garden show <text>` | admin" in generate.commands()


async def test_each_button_has_its_own_id_and_style():
    answer = Answer("A draft", button=Button("Wipe", "wipe"), buttons=(Button("Post", "show", "post", "primary"),))
    buttons = answers.messages(answer, GENERAL)[0]["view"].children
    assert [(one.custom_id, one.style.name) for one in buttons] == [
        ("memory:10:wipe", "danger"),
        ("post:10:show", "primary"),
    ]


async def test_a_member_is_shown_what_is_stored_and_the_way_out_but_no_settings():
    async with Rig() as rig:
        await rig.command("set retention 30d")
        shown = (await rig.command("show", by=MINA)).text
        assert len(shown.splitlines()) == 3 and "strategy" not in shown
        assert all(words in shown for words in ("said to me", "30d", "opt-out", "forget-me"))


async def test_why_fits_one_message_and_counts_what_it_leaves_out():
    async with Rig() as rig:
        await rig.command("strategy buffer")
        for number in range(20):
            await rig.ask(f"{number} " + "long_words " * 30)
        why = (await rig.command("why")).text
        assert 1500 < len(why) <= 2000 and "**The recent conversation** (38)" in why


async def test_the_audit_log_says_whose_message_was_forgotten_and_from_when():
    async with Rig() as rig:
        await rig.ask("Hello", by=MINA)
        await rig.ask("zq1x", by=MINA)
        await rig.command("forget zq1x")
        assert "forget a message of 2027-01-15, written by member Mina (2)" in (await rig.command("audit")).text


async def test_the_bot_goes_by_its_name_on_the_platform():
    async with Rig() as rig:
        rig.platform.own_name = lambda server: "Sage"
        prompt = await rig.ask("Who are you?")
        assert "You are Sage," in prompt and "My last reply here: Sage (" in (await rig.command("why")).text
