"""A Discord message reads the same as an event, as fetched history and in an export."""

import json
import subprocess
import sys

import pytest

from bot.attachments import with_file_names
from tests.fakes.fake_discord import FORUM, iso
from tests.fakes.imported import read_entries

EMBED = {"title": "Build 7", "author": {"name": "CI"}, "fields": [{"name": "Branch", "value": "main"}]}
PREVIEW = {"url": "https://a.test/page", "title": "A page"}
NAMED = "[unread file: log.txt; an export holds only its name]"
CASES = {
    "markup": ({"content": "<:wave:5> at <t:1700000000:R>"}, ":wave: at 2023-11-14 22:13 UTC"),
    "preview": ({"content": "https://a.test/page", "embeds": [PREVIEW]}, "https://a.test/page"),
    "sticker": ({"sticker": "Wave"}, "[sticker: Wave]"),
    "file": ({"content": "Here", "file": "log.txt"}, f"Here\n{NAMED}"),
    "forward": (
        {"forward": {"content": "https://a.test/page", "embeds": [PREVIEW, EMBED], "sticker": "Hi", "file": "log.txt"}},
        f"[forwarded]\nhttps://a.test/page\nCI\nBuild 7\nBranch: main\n[sticker: Hi]\n{NAMED}",
    ),
}


def from_api(fake, content="", embeds=(), sticker=None, file=None, forward=None):
    fields = {
        "content": content,
        "embeds": [{"type": "rich", **embed} for embed in embeds],
        "sticker_items": [{"id": "1", "name": sticker, "format_type": 1}] if sticker else [],
        "attachments": [fake.attachment(file, b"ok")] if file else [],
    }
    if forward:
        snapshot = {"type": 0, "timestamp": iso(5), "edited_timestamp": None, **from_api(fake, **forward)}
        fields["message_snapshots"] = [{"message": snapshot}]
        fields["message_reference"] = {"type": 1, "guild_id": "7", "channel_id": "8", "message_id": "9"}
    return fields


def from_exporter(content="", embeds=(), sticker=None, file=None, forward=None):
    fields = {
        "timestamp": iso(5),
        "content": content,
        "embeds": [{"title": "", "url": None, "description": "", "fields": [], **embed} for embed in embeds],
        "stickers": [{"id": "1", "name": sticker, "format": "Png"}] if sticker else [],
        "attachments": [{"id": "1", "fileName": file, "fileSizeBytes": 2}] if file else [],
    }
    if forward:
        fields |= {"forwardedMessage": from_exporter(**forward), "reference": {"type": "Forward", "messageId": "9"}}
    return fields


async def readings(live, message, channel, fields, path):
    row = {"id": message.id, "type": "Default", "author": {"id": live.mina.id, "name": "Mina"}, **fields}
    path.write_text(json.dumps({"guild": {"id": live.fake.server}, "channel": channel, "messages": [row]}))
    (fetched,) = (await live.reader.latest(live.place(message.place), 10)).messages
    (imported,) = read_entries(path)
    return [with_file_names(said) for said in ((await live.received(message)).said, fetched, imported.said)]


@pytest.mark.parametrize("case", CASES)
async def test_a_message_reads_the_same_live_fetched_and_imported(live, tmp_path, case):
    parts, expected = CASES[case]
    message = live.fake.say_with(live.general, live.mina, "", **from_api(live.fake, **parts))
    channel = {"id": live.general.id, "type": "GuildTextChat"}
    found = await readings(live, message, channel, from_exporter(**parts), tmp_path / "export.json")
    assert [(said.full_text(), said.forwards) for said in found] == [(expected, found[0].forwards)] * 3


async def test_a_forum_post_keeps_its_title_live_fetched_and_imported(live, tmp_path):
    forum = live.fake.special_channel("help", type=FORUM)
    post = live.fake.forum_post(forum, live.mina, "Boot loop", "Any idea?")
    await live.received(post)
    channel = {"id": post.id, "type": "GuildPublicThread", "categoryId": forum.id, "name": "Boot loop"}
    found = await readings(live, post, channel, from_exporter("Any idea?"), tmp_path / "export.json")
    assert [said.text for said in found] == ["Boot loop\nAny idea?"] * 3


async def test_a_poll_reads_the_same_live_and_fetched(live):
    answers = [{"answer_id": number, "poll_media": {"text": day}} for number, day in enumerate(("Mon", "Fri"), 1)]
    poll = {"question": {"text": "When?"}, "answers": answers, "expiry": iso(5), "allow_multiselect": False}
    message = live.fake.say_with(live.general, live.mina, "", poll=poll | {"layout_type": 1})
    (fetched,) = (await live.reader.latest(live.place(live.general), 10)).messages
    assert (await live.received(message)).said.text == fetched.text == "[poll: When? (Mon / Fri)]"


def test_importing_loads_no_platforms_sdk():
    code = "import sys, adapters.importers.history; sys.exit(bool({'discord', 'slack_sdk'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
