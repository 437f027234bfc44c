"""`backscroll import` with many files and folders, and what it says of `reach`."""

import json
import os
import zipfile
from pathlib import Path

import pytest

from bot.cli import build_parser, import_
from bot.cli.import_ import check_many
from bot.domain.errors import InputError
from bot.domain.records import AuditEntry
from bot.settings.environment import parse_config
from storage.store import open_store
from tests.bot.cli.test_import import lines, on_one_platform, run
from tests.fakes.operator import texts

SLACK = {
    "users.json": [{"id": "U1", "team_id": "T1", "name": "mina"}],
    "channels.json": [{"id": "C1", "name": "café"}],
    "cafe\u0301/2023-05-08.json": [{"user": "U1", "ts": "1683554160.000100", "text": "From Slack"}],
}


def post(number, text="The title says it all", kind="GuildPublicThread"):
    said = {"id": str(number), "timestamp": "2023-05-08T13:56:00Z", "content": text, "author": {"id": "7"}}
    channel = {"id": str(number), "type": kind, "categoryId": "2", "name": f"Title{number}"}
    return {"guild": {"id": "1"}, "channel": channel, "dateRange": {}, "messages": [said]}


def line(text, **fields):
    return {"author": "Mina", "text": text, "time": "2023-05-08T13:56:00Z", **fields}


def write(files, folder="."):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def load(tmp_path, monkeypatch, capsys, no_download):
    monkeypatch.chdir(tmp_path)

    async def load(*words, **variables):
        usual = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "BACKSCROLL_DATABASE": str(tmp_path / "memory.db")}
        status = await import_.main(build_parser().parse_args(["import", *words]), parse_config(usual | variables))
        return status, *capsys.readouterr()

    return load


def stored():
    return texts(Path("memory.db").absolute())


@pytest.mark.parametrize("room", [0, 1000, 10**6])
async def test_a_folder_is_searched_and_its_clutter_is_passed_over(load, monkeypatch, room):
    monkeypatch.setattr(import_, "ROOM", room)
    write({"a.json": post(10), "help/deep/b.JSON": post(11), "groups.json": post(12), "users.json": post(13)}, "export")
    write(SLACK, "export/Acme")
    clutter = (".DS_Store", "._a.json", "__MACOSX/a.json", "Thumbs.db", "a.json_Files/c.json")
    write(dict.fromkeys((*clutter, "a.html", "media/c-0123456789abcdef.json"), post(99)), "export")
    os.mkfifo("export/pipe.json")
    os.symlink(".", "export/loop")
    status, out, err = await load("export", "./export/a.json")
    assert (status, out) == (0, "Imported 5 messages from 5 files into 5 sessions.\n")
    assert "Passed over 4 other files (first: export/a.html)" in err
    assert all(text in stored() for text in ("Title10\nThe title", "Title11", "Title12", "From Slack"))


async def test_an_unpacked_slack_export_reads_as_its_zip(load):
    write(SLACK, "Acme")
    with zipfile.ZipFile("Acme.zip", "w") as packed:
        for name in SLACK:
            packed.write(f"Acme/{name}")
    assert (await load("Acme"))[1] == "Imported 1 message from a Slack export into slack:T1:C1.\n"
    assert "Skipped 1: already stored" in (await load("Acme.zip"))[1]


async def test_a_broken_file_is_named_adds_nothing_and_stops_no_other(load):
    write({"a.json": post(10), "b\n\x1b[2J.jsonl": lines(600) + "{", "c.json": post(11, "!memory show")}, "export")
    write({"index.html": ""}, "pages")
    status, out, err = await load("absent.json", "export", "pages")
    assert status == 2
    assert out.splitlines() == [
        "Imported 1 message from 2 files into discord:1:10.",
        "Skipped 1: a !memory command (first at export/c.json, line 1)",
        "Could not import 3 files. Mend what is named, and run this again.",
    ]
    assert "backscroll: export/b\ufffd\ufffd[2J.jsonl, line 601: the file ends in the middle" in err
    assert "backscroll: absent.json cannot be read" in err and "backscroll: pages holds no Slack export" in err
    assert "line 0" not in stored()


async def test_empty_files_are_pointed_out(load):
    write({"a.json": post(10), "b.json": "", "c.json": ""}, "export")
    status, _, err = await load("export")
    assert status == 0 and "export/b.json and 1 other file: There are no messages" in err


async def test_a_file_that_goes_away_after_its_check_stops_no_other(load, monkeypatch):
    def check_then_remove(*arguments):
        checked = check_many(*arguments)
        os.remove("a.json")
        return checked

    write({"a.json": post(10), "b.json": post(11)})
    monkeypatch.setattr(import_, "ROOM", 0)
    monkeypatch.setattr(import_, "check_many", check_then_remove)
    status, _, err = await load("a.json", "b.json")
    assert status == 2 and "a.json cannot be read" in err and "Title11" in stored()


async def test_files_may_overlap_but_not_give_one_id_to_two_messages(load):
    write({
        "a.json": [line("one"), line("two", id=1)],
        "b.json": [line("one"), line("three")],
        "c.json": [line("four", id=2), line("other", id=1)],
        "d.json": [line("five", id=2)],
        "e.json": post(10, "as typed"),
        "f.json": post(10, "as edited"),
    }, "past")  # fmt: skip
    status, out, err = await load("past")
    assert status == 2 and out.startswith("Imported 5 messages from 5 files into 2 sessions.\nSkipped 2: already")
    assert "past/c.json: past/a.json has the id '1' for another message in terminal:local:default" in err
    assert "four" not in stored() and "five" in stored()


async def test_session_merges_files_unless_their_readers_may_differ(load):
    write({"a.json": post(10, kind="GuildTextChat"), "b.json": post(11, kind="GuildTextChat")}, "export")
    with pytest.raises(InputError, match="the files hold 2 conversations that may have different readers"):
        await load("export", "--session", "discord:1:10")
    assert not Path("memory.db").exists()
    assert (await load("export", "--session", "all"))[
        1
    ] == "Imported 2 messages from 2 files into terminal:local:all.\n"


async def test_each_langchain_file_among_many_is_its_own_conversation(load):
    write({name: [{"type": "human", "data": {"content": "hi"}}] for name in ("mina.json", "joon.json")}, "chats")
    _, out, err = await load("chats")
    assert out == "Imported 2 messages from 2 files into 2 sessions.\n"
    assert err.count("LangChain saves no times") == 1
    assert "Skipped 2: already stored" in (await load("chats/mina.json", "chats/joon.json"))[1]


async def test_it_ends_by_saying_what_reach_allows(load):
    async def last_words(channel, value):
        async with open_store(str(Path("memory.db").absolute())) as store:
            await store.settings.change("discord:1", channel, "reach", value, AuditEntry(0, "1", "set", "reach"))
        return (await load("a.json"))[2]

    write({"a.json": post(10), "private.json": post(11, kind="GuildPrivateThread")})
    err = (await load("a.json"))[2]
    assert "`reach` is `channel` in discord:1" in err and err.endswith("`/memory set reach server` there.\n")
    assert "reach" not in (await load("private.json"))[2]
    assert "in other channels too" in (await load("a.json", BACKSCROLL_DEFAULT_REACH="server"))[2]
    assert "already be recalled in discord:1:5" in await last_words("discord:1:5", "server")
    assert "/memory" not in await last_words("", "server")
    assert "out of discord:1:5. To change that" in await last_words("discord:1:5", "session")


@on_one_platform
async def test_titles_and_apps_are_recalled_and_come_back_from_an_export(chat):
    alert = post(11, "Disk full")
    alert["messages"][0]["author"] = {"id": "8", "name": "Pager", "isBot": True}
    write({"a.json": post(10), "b.json": alert}, chat.bot.folder / "export")
    status, out, _ = await run(chat, "import", "export", "-", stdin=lines(2))
    assert (status, out) == (0, "Imported 4 messages from 3 files into 3 sessions.\n")
    _, context, _ = await run(chat, "context", "--session", "discord:1:2", stdin="What of Title10?\n")
    assert "10" in json.loads(context)["sources"]
    _, exported, _ = await run(chat, "export")
    assert [said["author"] for said in map(json.loads, exported.splitlines()) if said.get("app")] == ["Pager"]
    chat.bot.environment["BACKSCROLL_DATABASE"] = str(chat.bot.data / "second.db")
    await run(chat, "import", "-", stdin=exported)
    assert (await run(chat, "export"))[1] == exported and exported.count("Title10") == 1
