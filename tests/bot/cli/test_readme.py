"""The README's example is what the bot posts."""

import re

import pytest

from docs.generate import ROOT
from tests.fakes.driver import DAY
from tests.fakes.fake_discord import user_json
from tests.fakes.fake_openai import MARK, Script
from tests.fakes.world import shown


def shape(line: str) -> str:
    """Without ids and the time, which differ from run to run."""
    return re.sub(r"\d{15,}|\d{4}-\d\d-\d\d \d\d:\d\d", "", MARK.sub("", line)).strip()


@pytest.mark.only("discord")
async def test_the_example_shows_the_lines_that_the_bot_posts(chat):
    platform, general, ada, mina, joon = chat.platform, chat.general, chat.ada, chat.mina, chat.joon
    port = platform.past(platform.channel("ops"), joon, "The staging database is on port 6543 now.", 75 * DAY)
    platform.past(general, mina, "I'm off for a few days.", 3 * DAY)
    mention = {"mentions": [user_json(mina)]}
    platform.past(general, ada, f"<@{mina.id}> could you review the changelog by Thursday?", 2 * DAY, wire=mention)
    bug = platform.thread(platform.past(general, joon, "The release candidate has a login bug.", DAY))
    decision = platform.past(bug, ada, "Then the release moves to Friday.", DAY - 600)
    chat.model.scripts += [
        Script("Port 6543. Joon moved it there in October [1]."),
        Script(
            "- Ada asks you to review the changelog by Thursday [1].\n- A login bug moved the release to Friday [3]."
        ),
    ]
    await chat.start()
    await chat.learn(general, scope="server")
    answer = await chat.ask(general, "which port is the staging database on?", by=ada)
    await chat.settle()
    platform.command(general, mina, "catch-up", {})
    await chat.until(lambda: platform.link(decision) in shown(platform.posts), "the catch-up")
    assert platform.link(port) in answer.post.text and platform.posts[-1].only_for is mina

    example = (ROOT / "README.md").read_text().partition("\n## ")[0].splitlines()
    quoted = [
        shape(line.removeprefix("> >").removesuffix("<br>").removesuffix("…"))
        for line in example
        if line.startswith("> >")
    ]
    assert quoted and set(quoted) <= set(map(shape, shown(platform.posts).splitlines()))
