"""Posting, editing and finding replies."""

import asyncio
import re

import aiohttp
import pytest

from adapters.slack import api
from bot.domain.errors import CannotPostError, PlatformError
from tests.fakes.adapter_rig import until
from tests.fakes.slack_rig import SlackRig
from tests.fakes.world import shown

PINGS = SlackRig.pings


@pytest.mark.parametrize("text", [PINGS, f"`{PINGS}`", f"```\n{PINGS}\n```", "@channel &lt;!here&gt;", "@channel"])
async def test_a_reply_pings_nobody_and_still_reads_as_written(rig, slack, text):
    place = rig.place(rig.thread())
    await rig.sender.edit(place, await rig.sender.post(place, text, "1.1", 0), text)
    assert (slack.posts[0].drafts, slack.posts[0].pings) == ([text, text], set())


@pytest.mark.parametrize("code", ["if a < b && c > d: **x", "<!DOCTYPE html>&nbsp;&amp;", "curl a.test?b=1&copy=2"])
async def test_code_stays_intact(rig, slack, code):
    await rig.sender.post(rig.place(rig.general), text := f"1 < 2 & `{code}`\n```\n{code}\n```", "1.1", 0)
    assert slack.posts[0].text == text


@pytest.mark.parametrize("filler", ["&<>", "<@U1>", "수영", "https://a.test", "**b**"])
async def test_every_part_of_a_long_reply_fits_a_post_and_an_edit(rig, slack, filler):
    words, place = [f"w{number:04}" for number in range(2500)], rig.place(rig.general)
    for number, part in enumerate(rig.sender.split(f" {filler} ".join(words))):
        assert await rig.sender.edit(place, await rig.sender.post(place, part, "1.1", number), part)
    assert re.findall(r"w\d+", shown(slack.posts)) == words
    assert slack.refused == []


async def test_markdown_that_slack_will_not_lay_out_goes_as_mrkdwn(rig, slack):
    slack.faults["chat.postMessage"] = ["invalid_blocks"]
    await rig.sender.post(rig.place(rig.general), "# Plan", "1.1", 0)
    assert [post.text for post in slack.posts] == ["*Plan*"]


IN_DOUBT = ["<!DOCTYPE html>", "a &amp; b", "x?a=1&region=eu", "&#" + "1" * 4400, "<@U1> and <#C1>"]


@pytest.mark.parametrize("text", IN_DOUBT, ids=range(len(IN_DOUBT)))
async def test_a_growing_reply_may_change_format_both_ways(rig, slack, text):
    place = rig.place(rig.thread())
    post = await rig.sender.post(place, "Here", "1.1", 0)
    for draft in (f"Here {text}", "Afresh", text, f"{text} and more"):
        assert await rig.sender.edit(place, post, draft)
        assert slack.posts[0].text.replace("\n", " ").replace(" ", "") == draft.replace(" ", "")
    assert (slack.refused, slack.posts[0].pings) == ([], set())
    assert len(slack.called("chat.update")) == 6  # only a change away from Markdown takes a second call


@pytest.mark.parametrize(("draft", "final"), [("Here", "<!DOCTYPE html>"), ("<!DOCTYPE html>", "Here")])
async def test_a_post_from_before_a_crash_may_change_format(rig, slack, draft, final):
    place = rig.place(rig.thread())
    await rig.sender.post(place, draft, "1.1", 0)
    async with SlackRig(slack).running() as restarted:
        (post,) = await restarted.sender.find_posts(place, "1.1")
        assert await restarted.sender.edit(place, post, final)
        assert await restarted.sender.find_posts(place, "1.1") == [post]
    assert ([post.text for post in slack.posts], slack.refused) == ([final], [])


async def test_an_edit_arrives_though_another_process_changed_the_format(rig, slack):
    place = rig.place(rig.thread())
    post = await rig.sender.post(place, "&amp;", "1.1", 0)
    async with SlackRig(slack).running() as other:
        await other.sender.edit(place, post, "Markdown")
    assert await rig.sender.edit(place, post, "&amp; more")
    assert slack.posts[0].text.strip() == "&amp; more"


async def test_an_edit_that_slack_will_not_lay_out_goes_as_mrkdwn(rig, slack):
    place = rig.place(rig.general)
    post = await rig.sender.post(place, "Here", "1.1", 0)
    slack.faults["chat.update"] = ["invalid_blocks"]
    assert await rig.sender.edit(place, post, "# Plan")
    assert [post.text for post in slack.posts] == ["*Plan*"]


async def test_no_post_or_edit_lets_slack_fetch_a_link_or_an_image(rig, slack):
    place = rig.place(rig.general)
    post = await rig.sender.post(place, "https://a.test/1", "1.1", 0)
    await rig.sender.edit(place, post, "![chart](https://a.test/2.png)")
    calls = [arguments for method, arguments in slack.calls if method.startswith("chat.")]
    assert {(call["unfurl_links"], call["unfurl_media"]) for call in calls} == {(False, False)}
    assert slack.posts[0].text == "<https://a.test/2.png|chart>"


@pytest.mark.parametrize("in_thread", [True, False])
async def test_the_parts_of_a_reply_are_found_again_across_pages(rig, slack, in_thread):
    where = rig.thread() if in_thread else slack.dm(rig.mina)
    request, place, slack.page_size = slack.say(where, rig.mina, "Hello").id, rig.place(where), 2
    posts = []
    for part in range(3):
        posts.append(await rig.sender.post(place, "Part", request, part))
        await rig.sender.post(place, "Another reply", "9.9", part)
    slack.send(where, rig.joon, "Not ours", metadata=slack.posts[0].wire["metadata"])
    await rig.sender.edit(place, posts[0], "Grown")
    assert await rig.sender.find_posts(place, request) == posts
    assert await rig.sender.find_posts(place, "8.8") == []


async def test_a_send_that_times_out_is_an_error_that_may_pass(slack, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT", aiohttp.ClientTimeout(sock_read=1))
    async with SlackRig(slack).running() as rig:
        slack.gates["chat.postMessage"] = asyncio.Event()
        with pytest.raises(PlatformError, match="did not answer"):
            await rig.sender.post(rig.place(rig.general), "Hi", "1.1", 0)


@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update", "chat.delete"])
@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("not_in_channel", CannotPostError, "/invite"),
        ("is_archived", CannotPostError, "archived"),
        ("restricted_action", CannotPostError, "posting permissions"),
        ("token_revoked", CannotPostError, "SLACK_BOT_TOKEN"),
        ("a_rule_added_next_year", CannotPostError, "a_rule_added_next_year"),
        ("invalid_arguments", CannotPostError, "invalid_arguments"),
        ("service_unavailable", PlatformError, "service_unavailable"),
        ("ratelimited", PlatformError, "ratelimited"),
        ("internal_error", PlatformError, "internal_error"),
        (503, PlatformError, "503"),
    ],
)
async def test_a_refusal_names_its_cause_and_whether_to_try_again(rig, slack, method, fault, error, words):
    slack.faults[method], place = [fault], rig.place(rig.general)
    with pytest.raises(PlatformError, match=words) as raised:
        post = await rig.sender.post(place, "Hi", "1.1", 0)
        await rig.sender.edit(place, post, "Hi there")
        await rig.sender.delete(place, post)
    assert isinstance(raised.value, CannotPostError) == (error is CannotPostError)


@pytest.mark.parametrize("faults", [[], [429, 429], [503]])
async def test_the_sign_of_work_is_shown_once_is_no_post_and_is_taken_away(rig, slack, faults):
    thread, slack.faults["reactions.remove"] = rig.thread(), faults
    request = slack.say(thread, rig.mina, "Hello").id
    for _ in range(3):
        await rig.sender.typing(rig.place(thread), request, True)
    assert (slack.signs, len(slack.called("reactions.add"))) == ({("eyes", request)}, 1)
    await rig.sender.typing(rig.place(thread), request, False)
    await until(lambda: not slack.signs)
    assert slack.posts == []


@pytest.mark.parametrize("fault", ["missing_scope", 429, 500])
async def test_a_sign_of_work_that_fails_does_no_harm_and_is_not_insisted_on(rig, slack, fault):
    slack.faults["reactions.add"] = [fault]
    for active in (True, True, False):
        await rig.sender.typing(rig.place(rig.general), "1.1", active)
    assert (len(slack.called("reactions.add")), slack.signs) == (1, set())
