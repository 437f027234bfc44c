"""What is special to Slack about posts with buttons, files and forms."""

import asyncio

import pytest

from bot.commands.spec import DECLARED, Command, Option
from bot.domain.commands import Answer, Button, File, Post
from bot.domain.mentions import Mention
from tests.fakes.adapter_rig import until
from tests.fakes.slack_rig import SlackRig
from tests.fakes.world import button

SOLVED = Button("Solved", "/knowledge solved 7", "solved", "primary")
REWRITE = Command("rewrite", "Edit", (Option("id", "Its id"), Option("text", "Text")), slash="knowledge", hidden=True)


@pytest.mark.parametrize("first", ["| a |\n|---|\n| b |", "Ask <!here>"])
@pytest.mark.parametrize("second", ["**Right**", "Right <@U1>"])
async def test_another_process_can_edit_a_reply_and_its_buttons_go(rig, slack, first, second):
    place = rig.place(rig.thread())
    post_id = await rig.sender.post_with_buttons(place, first, "1.000000", 0, [SOLVED])
    assert button(post := slack.messages[post_id], "solved")
    async with SlackRig(slack).running() as other:
        assert await other.sender.edit(place, post_id, second)
    assert "Right" in post.text and not button(post) and not post.pings
    assert slack.called("chat.update")[-1]["blocks"], "without new blocks, Slack may keep the old ones"
    assert await rig.sender.find_posts(place, "1.000000") == [post_id]


async def test_markdown_that_slack_refuses_goes_as_sections_with_its_buttons(rig, slack):
    slack.faults["chat.postMessage"] = ["invalid_blocks"]
    await rig.sender.send(rig.place(rig.general), Post("# Draft", (SOLVED,)), "key")
    (post,) = slack.posts
    assert [block["type"] for block in post.wire["blocks"]] == ["section", "actions"]


async def test_a_replaced_post_names_its_members_and_pings_nobody(rig, slack):
    place, rig.ada.name = rig.place(rig.general), "Ada <!here>"
    post_id = await rig.sender.send(place, Post("Draft", (SOLVED,)), "key")
    await rig.sender.replace(place, post_id, Post("posted it.", pings=(Mention("member", rig.ada.id),)))
    assert (slack.posts[0].text, slack.posts[0].pings) == ("Ada <!here> posted it.", set())


@pytest.mark.parametrize("may_upload", [True, False])
async def test_a_post_outlives_its_files_and_neither_is_read_back(rig, slack, may_upload):
    place = rig.place(rig.general)
    slack.scopes = slack.scopes if may_upload else slack.scopes.replace("files:write,", "")
    post_id = await rig.sender.send(place, Post("This week", files=(File("chart.png", b"chart"),)), "week1")
    assert [(post.text, post.files) for post in slack.posts] == [("This week", []), ("", ["chart"])][: 1 + may_upload]
    assert await rig.sender.find(place, "week1", slack.posts[0].created + 60) == post_id
    await rig.sender.post_with_buttons(place, "See [1](https://a.invalid/)", "1.000000", 0, [SOLVED])
    assert [said.text.count("See") for said in (await rig.reader.latest(place, 10)).messages] == [1]


@pytest.mark.parametrize("words", ["/knowledge solved 7", "catch-up"])
async def test_a_press_is_acknowledged_only_once_it_has_run(rig, slack, words):
    post_id = await rig.sender.send(rig.place(rig.general), Post("Draft", (Button("Go", words),)), "key")
    await rig.flush()
    begun, may_end = asyncio.Event(), asyncio.Event()
    rig.core.before = lambda name: begun.set() or may_end.wait()
    slack.press(slack.messages[post_id], rig.ada)
    await begun.wait()
    marker = slack.emit({"type": "nothing_known"})
    await until(lambda: slack.acknowledged[-1]["payload"] is marker)
    assert [envelope["type"] for envelope, _ in slack.unacked.values()] == ["interactive"]
    may_end.set()
    await rig.flush()
    assert [call.pressed for call in rig.seen["command"]] == [post_id] and not slack.refused


@pytest.mark.parametrize("faults", [[], ["fatal_error"]])
async def test_a_long_text_comes_back_whole_from_its_form(rig, slack, monkeypatch, faults):
    monkeypatch.setitem(DECLARED, REWRITE.words, (REWRITE, None))
    text = "\n\n".join(f"Step {number}: " + "and so on " * 40 + "to the end." for number in range(20))
    edit = Button("Edit", f"{REWRITE.words} 7", "edit", form=True)
    post_id = await rig.sender.send(rig.place(rig.general), Post("Draft", (edit,)), "key")
    rig.core.refusal, slack.faults["users.info"] = Answer("", filled={"text": text}), faults
    slack.press(slack.messages[post_id], rig.ada, "edit")
    slack.submit((await until(lambda: slack.forms))[0])
    await rig.posted(2)
    sent = rig.seen["command"][-1]
    assert (sent.words, sent.options, sent.pressed) == (edit.words, {"text": text}, post_id)
