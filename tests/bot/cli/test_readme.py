"""What the README and the guide to a help channel quote is what the bot posts."""

import re

import pytest

from docs.generate import ROOT
from tests.fakes.driver import DAY
from tests.fakes.fake_openai import MARK, Script
from tests.fakes.fake_site import FakeSite, page
from tests.fakes.world import shown


def shape(line: str) -> str:
    """Leaves out what differs from run to run: addresses, dates and the bot's own wait."""
    line = re.sub(r"\[(\[\d+\]|[^][]+)\]\(\S+?\)", r"\1", MARK.sub("", line))
    return re.sub(r"`http\S+`|\d{4}-\d\d-\d\d|\d+ s$", "", line.removesuffix("<br>")).strip()


@pytest.mark.only("discord")
async def test_the_manual_quotes_the_lines_that_the_bot_posts(chat):
    platform, ada, joon = chat.platform, chat.ada, chat.joon
    desk, staff, sol = platform.channel("help"), platform.channel("staff", readers=[ada]), platform.member("Sol")
    for age, asker in ((5 * DAY, chat.mina), (4 * DAY, sol)):
        asked = platform.past(desk, asker, "How do I import my iPhone photos?", age)
        platform.past(platform.thread(asked), joon, "Plug it in, then use File > Import from device.", age - 1500)
    platform.past(desk, platform.member("Tom"), "Can I import my iPhone photos?", 3 * DAY)
    platform.past(chat.general, joon, "The free plan holds 5 GB of photos.", 40 * DAY)
    chat.model.scripts += [
        Script("Open Settings, choose Backups and press Restore [1]."),
        Script("The free plan holds 5 GB [1]."),
    ]
    chat.model.background_script = Script('{"names": ["Importing from an iPhone"]}')
    async with FakeSite() as site:
        site.pages = {
            "/": page("Manual", {"Welcome": "This is a photo library."}, ("backups.html", "sync.html")),
            "/backups.html": page("Backups", {"Restoring": "To restore a backup, open Settings and press Restore."}),
            "/sync.html": page("Sync", {"Ports": "Sync uses port 7420."}),
        }
        chat.bot.environment |= site.environment()
        await chat.start()
        await chat.command(desk, "learn", scope="server")
        await chat.learn(desk, scope="server")
        await chat.knowledge(desk, "add", text=f"{site.url}/")
        await chat.until(lambda: "I have read source" in shown(platform.posts), "the documents")
    await chat.command(desk, "set", setting="staff-channel", value=f"<#{staff.id}>")
    await chat.command(desk, "set", setting="auto-answer", value="review", scope="channel")
    chat.say(desk, "How do I restore a backup?", mention=None)
    await chat.press(await chat.offered("post"), "post", by=ada)
    await chat.offered("solved")
    await chat.command(desk, "set", setting="hand-off", value=f"<@&{platform.role('Helpers', [joon])}>")
    wrong = await chat.ask(desk, "How much does the free plan hold?", by=sol)
    await chat.menu(wrong.post, "Correct this answer", text="The free plan has held 10 GB since December.")
    await chat.command(desk, "set", setting="auto-answer", value="on", scope="channel")
    await chat.knowledge(desk, "report")
    await chat.until(lambda: "What to write next" in shown(platform.posts), "the report")

    posted = {shape(line) for post in platform.posts for text in post.drafts for line in text.splitlines()}
    for name in ("README.md", "docs/guide-help-channel.md"):
        quoted = set(map(shape, re.findall(r"(?m)^> > (.+)", (ROOT / name).read_text("utf-8"))))
        assert quoted and not quoted - posted
