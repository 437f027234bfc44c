"""`backscroll mcp`, through the official client, beside a running bot."""

import os
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from bot.cli.mcp_tools import SessionTools
from bot.domain.errors import InputError
from bot.domain.messages import Incoming, Said
from bot.domain.places import Place
from tests.fakes.operator import command
from tests.fakes.rig import GENERAL, MINA, Rig


@asynccontextmanager
async def connected(chat, *places):
    words = ["mcp", "--session", *(chat.platform.session_id(place) for place in places)]
    environment = {**os.environ, **chat.bot.environment}
    async with Client(StdioServerParameters(command=chat.bot.executable, args=words, env=environment)) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return "Error: " * result.is_error + result.content[0].text


async def said(chat, place, text):
    message = chat.say(place, text, mention=None)
    await chat.until(lambda: chat.bot.stores(text), "the message to be stored")
    return message


@pytest.mark.slow
async def test_a_client_reads_the_named_sessions_alone_and_as_they_are_now(chat):
    await chat.start(listen="all", reach="server")
    source = await said(chat, chat.general, "The locker code is quokka")
    await said(chat, chat.thread(chat.general), "The other locker code is numbat")
    outside = await said(chat, chat.random, "The third locker code is wombat")
    async with connected(chat, chat.general) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search", "read", "catch_up"]
        found = await call(client, "search", query="locker code")
        assert found.startswith("2 of the messages") and source.id.replace(".", "") in found
        for text in (found, await call(client, "read", channel=chat.general.id), await call(client, "catch_up")):
            assert "quokka" in text and "numbat" in text and "wombat" not in text
        assert "locker code" in await call(client, "read", source="1")
        assert "quokka" in await call(client, "functions.search", query="locker", author="null", since=None, limit=5)
        for arguments in ({"source": chat.platform.link(outside)}, {"channel": chat.random.id}, {"page": 2}):
            assert (await call(client, "read", **arguments)).startswith("Error: ")

        chat.platform.delete(source)
        await chat.erased("quokka")
        await said(chat, chat.general, "The new locker code is bilby")
        found = await call(client, "search", query="locker code")
        assert "bilby" in found and "quokka" not in found
    assert not chat.posts


async def test_a_missing_database_or_session_is_named(tmp_path):
    path = tmp_path / "memory.db"
    with pytest.raises(InputError, match=r"no database at .*memory.db"):
        await command(path, "mcp", "--session", "discord:1:10")
    assert not path.exists()
    async with Rig(path) as rig:
        await rig.say("Hello")
    with pytest.raises(InputError, match="no session discord:1:99"):
        await command(path, "mcp", "--session", "discord:1:10", "discord:1:99")


async def test_each_server_pays_for_its_own_notes():
    other = Place("discord:2:20")
    async with Rig(default_listen="all") as rig:
        await rig.say("Hello", GENERAL, addressed=False)
        for number in range(300):
            await rig.send(f"Remark {number} on the weather", other, addressed=False)
        assert "They talked" in await SessionTools(rig.core, [GENERAL, other]).call("catch_up", {})
        assert ["mcp" in (await rig.command("usage", place)).text for place in (GENERAL, other)] == [False, True]


async def test_all_times_are_in_the_first_sessions_timezone_and_each_result_names_it():
    other = Place("discord:2:20")
    async with Rig(default_listen="all") as rig:  # at 08:00 UTC
        await rig.command("set timezone Asia/Seoul")
        for place in (GENERAL, other):
            await rig.say("The locker is dented", place, addressed=False)
        tools = SessionTools(rig.core, [GENERAL, other])
        for name, arguments in (("search", {"query": "locker"}), ("catch_up", {})):
            text = await tools.call(name, arguments)
            assert text.count(" 17:00") == 2 and text.endswith("Times are in Asia/Seoul.")


async def test_a_conversation_that_is_read_again_comes_with_its_number_and_its_link():
    async with Rig(default_listen="all") as rig:
        source = Said("1" * 18, MINA, "The locker is dented", rig.now)
        await rig.service.receive(Incoming(GENERAL, source, False))
        await rig.service.idle()
        tools = SessionTools(rig.core, [GENERAL])
        for name, arguments in (("search", {"query": "locker"}), ("read", {"source": "1"})):
            assert (await tools.call(name, arguments)).endswith(f"[1]: https://discord.com/channels/1/10/{source.id}")
