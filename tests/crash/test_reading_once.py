"""A source is read once, whichever real processes share its database."""

import asyncio

import pytest
from aiohttp import web

from tests.crash.test_many_processes import Fleet
from tests.fakes.fake_site import FakeSite, page
from tests.fakes.operator import execute, files_in


@pytest.mark.only("slack")
async def test_the_command_line_and_running_bots_fetch_each_page_once(chat, database_target, tmp_path):
    async def slow(request):
        await asyncio.sleep(1.2)  # Each running bot looks for work once a second.
        return web.Response(text=page("Lockers", {"Codes": "The locker code is zebra4711."}), content_type="text/html")

    fleet, shared = Fleet(chat, database_target), database_target.startswith("postgres")
    place = chat.session(fleet.channels[0])
    channel = chat.platform.session_id(fleet.channels[0])
    async with FakeSite() as site:
        site.pages["/docs/"] = page("Manual", {"Welcome": "This covers the club."}, ("lockers.html",))
        site.handlers["/docs/lockers.html"] = slow
        chat.bot.environment |= site.environment()
        try:
            await fleet.start(*range(1 + shared))
            done = await execute(chat.bot, "knowledge", "add", f"{site.url}/docs/", "--session", channel)
            assert done.returncode == 0 and "2 pages" in done.stdout, done.stderr
            assert "zebra4711" in (await chat.ask(place, "What is the locker code?")).call.prompt
            await chat.knowledge(fleet.channels[0], "refresh", source="1")
            await chat.until(lambda: any("I have read" in post.text for post in chat.posts), "the closing notice")
            done = await execute(chat.bot, "knowledge", "remove", "1", "--session", channel)
            assert done.returncode == 0, done.stderr
            assert (
                "zebra4711"
                not in (await chat.ask(chat.session(fleet.channels[0]), "What is the locker code?")).call.prompt
            )
            assert not any(b"zebra4711" in data for name, data in files_in(tmp_path).items() if "memory.db" in name)
        finally:
            for bot in fleet.bots:
                await bot.kill()
    assert site.requested.count("/robots.txt") == site.requested.count("/docs/lockers.html") == 2
    assert sum("I have read" in post.text for post in chat.posts) == 1
