"""A Slack message reads the same as an event, as fetched history and in an export."""

import json
from zipfile import ZipFile

import pytest

from bot.attachments import with_file_names
from tests.fakes.imported import read_entries


def section(text):
    return {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}


def rich(*elements):
    return {"type": "rich_text", "elements": list(elements)}


def table(code="a|b"):
    head = [{"type": "raw_text", "text": "Locker"}, rich(section("Code\nnow"))]
    rows = [head, [{"type": "raw_number", "value": 0}, {"type": "raw_text", "text": code}], [None, rich(section("<3"))]]
    return {"type": "table", "rows": rows}


TABLE = "| Locker | Code now |\n| --- | --- |\n| 0 | a\\|b |\n|  | <3 |"
PASTED = {"fallback": "[no preview available]", "blocks": [table()]}
STEPS = {"type": "rich_text_list", "style": "ordered", "elements": [section("Stop"), section("Go")]}
FILE = {"id": "F1", "name": "plan.pdf", "url_private": "https://files.invalid/1"}
NAMED = "[unread file: plan.pdf; an export holds only its name]"
SHARE = {"is_share": True, "is_msg_unfurl": True, "author_name": "Bo", "channel_id": "C404", "ts": "5.000001"}
CASES = {
    "pasted table": ("Which?", {"attachments": [PASTED]}, f"Which?\n{TABLE}"),
    "table block": ("*Which?*", {"blocks": [rich(section("Which?")), table()]}, f"*Which?*\n{TABLE}"),
    "table that holds the text": ("Code", {"blocks": [table()]}, f"Code\n{TABLE}"),
    "list in the text": ("1. Stop\n2. _Go_", {"blocks": [rich(STEPS)]}, "1. Stop\n2. _Go_"),
    "list that the text lacks": ("Do:", {"blocks": [rich(section("Do:"), STEPS)]}, "Do:\n1. Stop\n2. Go"),
    "preview": ("See", {"attachments": [PASTED | {"from_url": "https://a.test"}]}, "See"),
    "file": ("", {"files": [FILE, {"mode": "tombstone"}]}, NAMED),
    "file before 2018": ("Here", {"subtype": "file_share", "file": FILE}, f"Here\n{NAMED}"),
    "file comment": (
        "Mina commented on a file: Fine",
        {"subtype": "file_comment", "user": None, "file": FILE, "comment": {"user": "U9", "comment": "Fine"}},
        "[comment on plan.pdf] Fine",
    ),
    "forward with a file": (
        "Look",
        {"attachments": [SHARE | {"text": "Mine", "files": [FILE]}]},
        f"Look\n[forwarded from Bo]\nMine\n{NAMED}",
    ),
    "forward with a table": (
        "",
        {"attachments": [SHARE | {"text": "Mine", "attachments": [PASTED]}]},
        f"[forwarded from Bo]\nMine\n{TABLE}",
    ),
    "forward in blocks": (
        "",
        {"attachments": [SHARE | {"message_blocks": [{"message": {"blocks": [rich(section("Mine")), table()]}}]}]},
        f"[forwarded from Bo]\nMine\n{TABLE}",
    ),
    "forward of a forward": (
        "",
        {"attachments": [SHARE | {"text": "Hm", "attachments": [SHARE | {"author_name": "Al", "text": "First"}]}]},
        "[forwarded from Bo]\nHm\n[forwarded from Al]\nFirst",
    ),
    "person through an app": ("Hello", {"bot_id": "B77", "blocks": [rich(section("Hello"))]}, "Hello"),
}


@pytest.mark.parametrize("case", CASES)
async def test_a_message_reads_the_same_live_fetched_and_imported(rig, slack, tmp_path, case):
    markup, fields, expected = CASES[case]
    message = slack.send(rig.general, rig.mina, markup, **fields)
    with ZipFile(tmp_path / "export.zip", "w") as export:
        export.writestr("users.json", json.dumps([slack._user_json(rig.mina)]))
        export.writestr("channels.json", json.dumps([slack._channel_json(rig.general)]))
        export.writestr("general/2023-05-08.json", json.dumps([slack._message_json(message)]))
    live = with_file_names((await rig.received(message)).said)
    (fetched,) = (await rig.reader.latest(rig.place(rig.general), 10)).messages
    (imported,) = read_entries(tmp_path / "export.zip")
    assert live == with_file_names(fetched) == with_file_names(imported.said)
    assert (live.full_text(), live.author.is_bot) == (expected, False)


async def test_an_edit_of_a_table_alone_is_an_edit(rig, slack):
    message = slack.send(rig.general, rig.mina, "Codes", attachments=[PASTED])
    before = slack._message_json(message)
    change = {"message": before | {"attachments": [{"blocks": [table("4711")]}]}, "previous_message": before}
    slack.emit({"type": "message", "subtype": "message_changed", "channel": rig.general.id, **change})
    await rig.flush()
    [(_, said)] = rig.seen["edited"]
    assert "| 0 | 4711 |" in said.text


async def test_a_quoted_share_keeps_its_table_and_its_file(rig, slack):
    thread = rig.thread()
    share = slack.share(slack.say(thread, rig.joon, "Mine"))
    share |= {"blocks": [table()], "files": [slack.file("a.txt", b"words")]}
    quoted = (await rig.received(slack.send(thread, rig.mina, rig.mention, attachments=[share]))).quoted
    assert (quoted.text, await quoted.attachments[0].read()) == (f"Mine\n{TABLE}", b"words")
