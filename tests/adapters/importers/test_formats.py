import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from adapters.importers import folders
from adapters.importers.history import check
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.places import Place
from tests.fakes.imported import read_entries

USERS = [
    {"id": "U1", "team_id": "T1", "name": "mina.k", "profile": {"display_name": "Mina", "real_name": "Mina Kim"}},
    {"id": "U2", "team_id": "T1", "name": "joon", "profile": {"display_name": "", "real_name": "Joon Park"}},
]
GENERAL = [{"id": "C1", "name": "general", "is_general": True, "creator": "U1"}]
DAY = "general/2023-05-08.json"


def ts(number):
    return f"16835541{number:02}.000100"


def post(number, text="hello", **fields):
    return {"type": "message", "user": "U1", "ts": ts(number), "text": text, **fields}


@pytest.fixture
def pack(tmp_path):
    def pack(files, base=True, method=zipfile.ZIP_DEFLATED):
        path = tmp_path / "export.bin"
        with zipfile.ZipFile(path, "w", method) as archive:
            for name, content in (({"users.json": USERS, "channels.json": GENERAL} if base else {}) | files).items():
                archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content, indent=1))
        return path

    return pack


def sessions(path):
    return [entry.place.session for entry in read_entries(path)]


def test_slack_messages_land_where_the_live_bot_keeps_them(pack):
    thread = {"thread_ts": ts(2)}
    files = {
        DAY: [post(1), post(2, **thread)],
        "general/2023-05-09.json": [post(3, subtype="thread_broadcast", **thread)],
        "groups.json": [{"id": "G1", "name": "staff"}],
        "staff/2023-05-08.json": [post(4)],
        "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
        "D1/2023-05-08.json": [post(5)],
        "mpims.json": [{"id": "G2", "name": "mpdm-mina--joon-1"}],
        "mpdm-mina--joon-1/2023-05-08.json": [post(6)],
    }
    in_thread = Place(f"slack:T1:C1:{ts(2)}", "slack:T1:C1")
    assert {entry.said.id: entry.place for entry in read_entries(pack(files))} == {
        ts(1): Place("slack:T1:C1"),
        ts(2): in_thread,
        ts(3): in_thread,
        ts(4): Place("slack:T1:G1"),
        ts(5): Place("slack:T1:D1"),
        ts(6): Place("slack:T1:G2"),
    }


def test_every_folder_that_no_list_names_is_named_with_what_it_held(pack):
    files = {DAY: [post(1)], "old/2023-05-08.json": [post(2), post(3)], "renamed/2023-05-08.json": [post(4)]}
    assert check(pack(files)).skipped == {
        "in the folder old, which no list such as channels.json names": 2,
        "in the folder renamed, which no list such as channels.json names": 1,
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Wiadomości/c12/messages.json", [{"ID": 1, "Timestamp": "2023-05-08 13:56:00", "Contents": "hi"}]),
        ("messages/12/messages.csv", b"ID,Timestamp,Contents,Attachments\n"),
    ],
)
def test_discords_data_package_is_refused_once_with_what_to_do_instead(pack, tmp_path, name, content):
    channel = name.rpartition("/")[0] + "/channel.json"
    packed = pack({name: content, channel: {"id": "12"}, "Konto/user.json": {"id": "1"}}, base=False)
    with zipfile.ZipFile(packed) as archive:
        archive.extractall(package := tmp_path / "all/package")
    for path in (packed, package / name):
        with pytest.raises(InputError, match=r"personal data package.*/memory learn"):
            check(path)
    (other := tmp_path / "all/chat.jsonl").touch()
    histories = folders.search(tmp_path / "all", faults := [], remarks := [])
    assert (histories, remarks, len(faults)) == ([other], [], 1)
    assert faults[0].startswith(f"{package}: this is from Discord's personal data package")


def test_slack_text_reads_as_it_does_live(pack):
    text = "<@U2> see <#C1> &amp; <https://example.com/a>"
    (entry,) = read_entries(pack({DAY: [post(1, text, edited={"user": "U1", "ts": ts(9)})]}))
    assert entry.said.text == "@Joon Park see #general & https://example.com/a"
    assert (entry.said.author.id, entry.said.author.name) == ("U1", "Mina")
    assert (entry.said.time, entry.said.edited) == (float(ts(1)), float(ts(9)))


def test_slack_notices_commands_and_deleted_text_are_skipped_and_apps_are_marked(pack):
    posts = [
        post(1, subtype="channel_join"),
        post(2, "<@U9> !memory export"),
        post(3, user="U9", bot_id="B1"),
        post(4, subtype="message_deleted", original={"text": "gone"}),
        post(5, "", files=[{"id": "F1", "mode": "tombstone"}]),
        post(6, "The build failed", user="U9", bot_id="B1", thread_ts=ts(6)),
        post(8, "A draft", user="U9", bot_id="B1", metadata={"event_type": "backscroll_answer"}),
    ]
    history = check(pack({DAY: posts, "stray/2023-05-08.json": [post(7)]}))
    kept = [(entry.said.text, entry.said.author.is_bot, entry.said.author.is_self) for entry in history.entries()]
    assert kept == [("hello", True, False), ("The build failed", True, False)]
    assert list(history.skipped.values()) == [1] * 6


def test_no_odd_record_that_slack_wrote_stops_an_import(pack):
    odd = [
        {"type": "message", "ts": ts(1), "text": "A file was commented on", "is_hidden_by_limit": True},
        {"type": "message", "ts": ts(2), "text": "A file was commented on"},
        {"type": "message", "user": "U1", "text": "no time"},
        post(3, ts="0000000000.000000"),
        post(4, "This message was deleted.", subtype="tombstone", user="USLACKBOT", hidden=True),
        post(5, "", subtype="huddle_thread", user="USLACKBOT", room={"participants": []}),
        post(6, "", subtype="document_comment_root", document_comment={}),
        post(7, None, files=[{"id": "F1", "mode": "hidden_by_limit"}, None], blocks=None, attachments=None),
        {"type": "message", "subtype": "file_comment", "ts": ts(8), "file": None, "comment": None},
        {},
        None,
    ]
    kept = [
        post(20, "one", thread_ts="0000000000.000000", edited={"ts": "0000000000.000000"}),
        post(20, "one, again"),
        post(21, "two", thread_ts=ts(5), user="U77", user_profile={"real_name": "N" * 250}),
    ]
    files = {
        DAY: odd + kept,
        "general/2023-05-09.json": b"",
        "general/2023-05-10.json": b"null",
        "general/canvas_in_the_conversation.json": [{"id": "F2"}],
        "FC:F2:Plan/2023-05-08.json": [post(22)],
        "users.json": [*USERS, {"name": "gone"}],
    }
    found = [(entry.place.session, entry.said.text) for entry in read_entries(pack(files))]
    assert found == [("slack:T1:C1", "one"), (f"slack:T1:C1:{ts(5)}", "two")]


def test_an_export_names_a_channel_only_to_those_who_can_see_it(pack):
    files = {
        "users.json": [*USERS, {"id": "U3", "team_id": "T1", "is_restricted": True}],
        "channels.json": [*GENERAL, {"id": "C2", "name": "clients", "members": ["U1", "U3"]}],
        "groups.json": [{"id": "G1", "name": "layoffs"}],
        DAY: [post(1, "<#C2> <#G1> <#G2|merger>")],
        "clients/2023-05-08.json": [post(2, "<#C1|general> <#C2>")],
    }
    assert [entry.said.text for entry in read_entries(pack(files))] == [
        "#private-channel #clients",
        "#clients #private-channel #private-channel",
    ]


def test_a_share_of_a_message_that_the_export_holds_is_a_reply_to_it(pack):
    share = {"is_share": True, "channel_id": "C1", "author_id": "U2", "text": "late"}
    posts = [post(1, "late", user="U2"), *(post(n + 5, attachments=[share | {"ts": ts(n)}]) for n in (1, 2))]
    _, held, absent = (entry.said for entry in read_entries(pack({DAY: posts})))
    assert (held.reply_to, held.forwards) == (ts(1), ())
    assert (absent.reply_to, absent.full_text()) == (None, "hello\n[forwarded from Joon Park]\nlate")


def test_guests_who_outnumber_the_hosts_do_not_change_the_workspace(pack):
    guests = [{"id": f"U{number}", "team_id": "T9"} for number in range(5, 10)]
    assert sessions(pack({"users.json": guests + USERS, DAY: [post(1)]})) == ["slack:T1:C1"]


def test_a_grid_export_gives_each_workspace_its_own_sessions(pack):
    files = {
        "org_users.json": [user | {"team_id": "E1"} for user in USERS],
        "channels.json": [{"id": "C9", "name": "shared"}],
        "shared/2023-05-08.json": [post(1, team="T2")],
    }
    for team in "12":
        files[f"teams/w{team}/users.json"] = [user | {"team_id": f"T{team}"} for user in USERS]
        files[f"teams/w{team}/channels.json"] = [{"id": f"C{team}", "name": "general"}]
        files[f"teams/w{team}/{DAY}"] = [post(1)]
    assert sessions(pack(files, base=False)) == ["slack:T2:C9", "slack:T1:C1", "slack:T2:C2"]


def test_an_export_that_was_packed_again_on_a_mac_is_read(pack):
    files = {
        "Export/users.json": USERS,
        "Export/channels.json": [{"id": "C1", "name": "café"}],
        "Export/cafe\u0301/2023-05-08.json": json.dumps([post(1)]).encode("utf-8-sig"),
        "__MACOSX/Export/._channels.json": b"\x00\x05",
    }
    assert sessions(pack(files, base=False)) == ["slack:T1:C1"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({DAY: b'[\n{"ts": oops}]'}, f"{DAY}, line 2: not valid JSON"),
        ({DAY: [post(1, ts="NaN")]}, f'{DAY}, line 2: "ts" must be a Slack timestamp'),
        ({DAY: [post(1, "", blocks=[{"type": "rich_text_section", "elements": [1]}])]}, "not laid out"),
        ({DAY: [post(1)], "users.json": []}, "names no workspace"),
        ({DAY: b" " * 11_000_000}, "zip bomb"),
    ],
)
def test_a_bad_slack_export_is_refused_with_its_cause(pack, files, cause):
    with pytest.raises(InputError, match=cause):
        check(pack(files))


def test_a_zip_that_is_foreign_cut_short_or_too_large_is_refused(pack, monkeypatch):
    with pytest.raises(InputError, match="not a Slack export"):
        check(pack({"a.txt": b"a"}, base=False))
    with pytest.raises(InputError, match="compression method"):
        check(pack({}, method=zipfile.ZIP_BZIP2))
    path = pack({DAY: [post(1, "x" * 50_000)]})
    monkeypatch.setattr(limits, "IMPORT_BYTES", 10_000)
    with pytest.raises(InputError, match="the limit is 10,000"):
        check(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged or cut short"):
        check(path)


MINA = {"id": "7", "name": "mina.k", "nickname": "Mina", "isBot": False}
BOT = {"id": "8", "name": "Backscroll", "nickname": "Back Scroll", "isBot": True}


def message(id, content="hello", **fields):
    time = "2023-05-08T22:56:00.25+09:00"
    return {"id": id, "type": "Default", "timestamp": time, "content": content, "author": MINA, **fields}


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "saved"
        path.write_text(json.dumps(content, indent=2))
        return path

    return save


def channel(*messages, kind="GuildTextChat", guild="1"):
    return {"guild": {"id": guild}, "channel": {"id": "3", "type": kind, "categoryId": "2"}, "messages": messages}


@pytest.mark.parametrize(
    ("kind", "guild", "place"),
    [
        ("GuildTextChat", "1", Place("discord:1:3")),
        ("GuildPublicThread", "1", Place("discord:1:3", "discord:1:2")),
        ("GuildPrivateThread", "1", Place("discord:1:3", "discord:1:2", private=True)),
        ("DirectTextChat", "0", Place("discord:dm:3")),
    ],
)
def test_discord_messages_land_where_the_live_bot_keeps_them(save, kind, guild, place):
    export = channel(message("10"), kind=kind, guild=guild)
    for content in (export, dict(reversed(export.items()))):
        (entry,) = read_entries(save(content))
        assert (entry.place, entry.said.id, entry.said.time) == (place, "10", 1683554160.25)
        assert (entry.said.author.id, entry.said.author.name) == ("7", "Mina")


def test_discord_replies_and_mentions_are_kept_and_the_rest_is_skipped(save):
    export = channel(
        message("10", "hi <@!7> <:wave:55>", type="Reply", reference={"messageId": "9"}, mentions=[MINA]),
        message("11", type="ChannelPinnedMessage"),
        message("12", type="21"),
        message("14", "@Back Scroll !memory export", mentions=[BOT]),
        message("15", ""),
        message("16", "A draft\n-# Ref. 0123abcd", author=BOT),
    )
    history = check(save(export))
    assert [(entry.said.text, entry.said.reply_to) for entry in history.entries()] == [("hi @Mina :wave:", "9")]
    draft = "a post of this bot's that is no reply"
    assert history.skipped == {"a system message": 2, "a !memory command": 1, "no text": 1, draft: 1}


def test_an_apps_posts_are_kept_with_their_embeds_and_marked(save):
    embed = {"title": "Disk full", "url": None, "description": "on db2", "fields": []}
    export = channel(message("10", "", author=BOT, embeds=[embed]), message("11", "Pong", author=BOT, type="20"))
    alert, answer = (entry.said for entry in read_entries(save(export)))
    assert (alert.text, answer.text) == ("Disk full\non db2", "Pong")
    assert (alert.author.is_bot, alert.author.is_self) == (True, False)


THREAD = 1105000000000000000  # made on 2023-05-08


@pytest.mark.parametrize(
    ("name", "after", "said", "texts"),
    [
        ("post", None, {0: "Any idea?", 1: "No"}, ["Boot loop\nAny idea?", "No"]),
        ("root that begins with it", None, {0: "Boot loop again"}, ["Boot loop\nBoot loop again"]),
        ("root without text", None, {0: ""}, ["Boot loop"]),
        ("no root", None, {1: None, 2: "!memory show", 3: "Why?", 4: "No"}, ["Boot loop\nWhy?", "No"]),
        ("named by its first words", None, {1: "Boot\nloop again", 2: "No"}, ["Boot\nloop again", "No"]),
        ("newest first", None, {1: "No", 0: "Why?"}, ["No", "Boot loop\nWhy?"]),
        ("newest first, no root", None, {2: "No", 1: "Why?"}, ["No", "Boot loop\nWhy?"]),
        ("help [1] [part 2]", None, {5: "No"}, ["No"]),
        ("a later range", "2023-06-01T00:00:00+00:00", {5: "No"}, ["No"]),
        ("an earlier range", "2023-01-01T00:00:00+00:00", {1: "Why?"}, ["Boot loop\nWhy?"]),
    ],
)
def test_a_threads_title_goes_on_the_message_that_opens_it(tmp_path, name, after, said, texts):
    messages = [message(str(THREAD + n), text, type="21" if text is None else "Default") for n, text in said.items()]
    thread = {"id": str(THREAD), "type": "GuildPublicThread", "categoryId": "2", "name": "Boot loop"}
    export = {"guild": {"id": "1"}, "channel": thread, "dateRange": {"after": after}, "messages": messages}
    for content in (export, dict(reversed(export.items()))):
        (path := tmp_path / f"{name}.json").write_text(json.dumps(content))
        found = [entry.said for entry in read_entries(path)]
        assert [one.text for one in found] == texts
        assert [one.title for one in found] == ["Boot loop" * (text.split("\n")[0] == "Boot loop") for text in texts]


def test_a_discord_export_that_was_interrupted_is_refused(save):
    path = save(channel(message("10")))
    path.write_text(path.read_text().removesuffix("]\n}"))
    with pytest.raises(InputError, match=r"line 23: .*cut short"):
        check(path)


@pytest.mark.parametrize(
    "content",
    [
        {"participants": [{"name": "Mina"}], "messages": [{"sender_name": "Mina", "content": "hi"}]},
        {"name": "Club", "type": "private_group", "id": 7, "messages": [{"from": "Mina", "text": "hi"}]},
        {"ok": True, "messages": [post(1)]},
        {"channel": {"id": "3"}, "messages": []},
    ],
)
def test_json_from_another_tool_is_not_blamed_on_the_discord_exporter(save, content):
    with pytest.raises(InputError, match="a layout that is not known") as refusal:
        check(save(content))
    assert "DiscordChatExporter" not in str(refusal.value)


def test_a_channel_of_unknown_privacy_is_refused(save):
    with pytest.raises(InputError, match="the channel's type 'secretthread'"):
        check(save(channel(message("10"), kind="SecretThread")))


def turn(kind, content, **data):
    return {"type": kind, "data": {"content": content, "additional_kwargs": {}, "name": None, "id": None, **data}}


CHAT = [turn("human", "yes"), turn("ai", "Noted"), turn("human", "yes")]


def test_langchain_keeps_what_people_and_the_model_said(save):
    blocks = [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "data:"}}]
    turns = [turn("system", "Be brief"), turn("human", blocks, name="Jo"), turn("ai", ""), turn("tool", "42")]
    asked, answer, other = read_entries(save([*turns, turn("AIMessageChunk", "Nice"), turn("chat", "hi", role="Bo")]))
    assert (asked.said.author.name, asked.said.text, other.said.author.name) == ("Jo", "look", "Bo")
    assert (answer.said.author.is_self, answer.said.reply_to) == (True, asked.said.id)


def test_a_grown_langchain_file_keeps_its_ids_and_another_file_has_others(save):
    def ids(turns):
        return [entry.said.id for entry in read_entries(save(turns))]

    first = ids(CHAT)
    assert len(set(first)) == 3
    assert ids([*CHAT, turn("ai", "Good")])[:3] == first
    assert set(first).isdisjoint(ids([turn("human", "no"), *CHAT[1:]]))


@pytest.fixture
def table(tmp_path):
    def table(rows, columns="id INTEGER PRIMARY KEY, session_id TEXT, message TEXT"):
        with closing(sqlite3.connect(path := tmp_path / "chat #1?.db")) as database, database:
            database.execute(f'CREATE TABLE "my ""store""" ({columns})')
            database.executemany('INSERT INTO "my ""store""" VALUES (NULL, ?, ?)', rows)
        return path

    return table


def test_each_conversation_of_a_langchain_table_is_a_session_with_its_own_person(table):
    rows = [(session, json.dumps(said)) for said in CHAT[:2] for session in ("mina", "user:2")]
    entries = list(read_entries(table(rows)))
    assert [entry.place.session for entry in entries] == ["terminal:local:mina", "terminal:local:user%3A2"] * 2
    assert [entry.said.reply_to for entry in entries[2:]] == [entry.said.id for entry in entries[:2]]
    assert entries[0].said.author.id != entries[1].said.author.id


def test_rows_that_postgresql_printed_as_json_are_read(save):
    assert sessions(save([{"id": 1, "session_id": "mina", "message": CHAT[0]}])) == ["terminal:local:mina"]


def test_a_broken_row_is_named(table):
    with pytest.raises(InputError, match='row 2: "message" is not valid JSON'):
        check(table([("a", json.dumps(CHAT[0])), ("a", "{")]))


def test_a_database_without_a_langchain_table_is_refused(table):
    with pytest.raises(InputError, match="no LangChain table"):
        check(table([], "a, b, c"))


def test_a_damaged_database_is_refused(table):
    path = table([])
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE TAB\xdfE"))
    with pytest.raises(InputError, match="this SQLite file cannot be read"):
        check(path)
