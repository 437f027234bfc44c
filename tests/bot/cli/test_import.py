"""`backscroll import`, as a process."""

import asyncio
import json
import zipfile
from subprocess import PIPE

import pytest

from tests.fakes.driver import canary, fact

on_one_platform = pytest.mark.only("discord")


async def run(chat, *arguments, stdin=""):
    bot = chat.bot
    process = await asyncio.create_subprocess_exec(
        bot.executable, *map(str, arguments), cwd=bot.folder, env=bot.environment, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    out, err = await process.communicate(stdin.encode())
    return process.returncode, out.decode(), err.decode()


def lines(count):
    fields = ({"id": n, "author": "Mina", "text": f"line {n}", "time": 1_700_000_000 + n} for n in range(count))
    return "".join(json.dumps(line) + "\n" for line in fields)


@on_one_platform
async def test_a_file_that_breaks_on_its_last_line_adds_nothing(chat):
    (chat.bot.folder / "past").write_text(lines(1200) + '{"id": ')
    status, out, err = await run(chat, "import", "past")
    assert (status, out) == (2, "")
    assert "past, line 1201" in err
    assert "Traceback" not in err
    assert not list(chat.bot.data.iterdir())


@on_one_platform
async def test_an_export_comes_back_the_same_and_a_second_import_adds_nothing(chat):
    thread = {"session": "discord:1:3", "parent": "discord:1:2", "private": True, "author": "Jo", "author_id": "5"}
    more = [
        {"id": role, "role": role, "text": "네\n<3", "time": "2024-01-01T00:00:00.000123Z", **thread}
        for role in ("user", "assistant", "note")
    ]
    _, out, _ = await run(chat, "import", "-", stdin=lines(600) + "\n".join(map(json.dumps, more)))
    assert out == "Imported 603 messages from history lines into 2 sessions.\n"
    _, exported, _ = await run(chat, "export")
    assert "Skipped 603: already stored" in (await run(chat, "import", "-", stdin=exported))[1]
    chat.bot.environment["BACKSCROLL_DATABASE"] = str(chat.bot.data / "second.db")
    await run(chat, "import", "-", stdin=exported)
    assert (await run(chat, "export"))[1] == exported


def write_export(chat, path, message):
    server, channel, author = chat.platform.server, message.place.id, message.author.id
    if chat.platform.name == "discord":
        said = {"id": message.id, "timestamp": message.created, "content": message.text, "author": {"id": author}}
        head = {"guild": {"id": server}, "channel": {"id": channel, "type": "GuildTextChat"}}
        path.write_text(json.dumps(head | {"messages": [said]}))
        return
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("users.json", json.dumps([{"id": author, "team_id": server, "name": "mina"}]))
        archive.writestr("channels.json", json.dumps([{"id": channel, "name": "general"}]))
        archive.writestr(
            "general/2024-01-01.json", json.dumps([{"ts": message.id, "user": author, "text": message.text}])
        )


async def test_the_live_bot_recalls_an_imported_message_until_it_is_deleted_on_the_platform(chat):
    await chat.start()
    message = chat.say(chat.general, fact(word := canary()), mention=None)  # unaddressed, so not stored
    write_export(chat, path := chat.bot.folder / "export", message)
    assert (await run(chat, "import", path))[1].startswith("Imported 1 message ")
    assert word in await chat.recalls(chat.session())
    chat.platform.delete(message)
    await chat.erased(word)
    assert "Skipped 1: erased earlier" in (await run(chat, "import", path))[1]
