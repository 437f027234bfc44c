"""Slack's markup, in and out."""

import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.slack import events, markdown, setup
from adapters.slack import markup as text
from adapters.slack.files import is_slacks


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<@U1> <@U1|old> <@U2|joon> <@U3>", "@Mina @Mina @joon @U3"),
        ("<#C1> <#C1|> <#C2|random>", "#general #general #random"),
        ("<!here> <!channel|channel> <!subteam^S1|@ops> <!subteam^S2>", "@here @channel @ops @group-S2"),
        ("<!date^1392734382^{date}|18 February>", "18 February"),
        ("<https://a.test/?b=1&amp;copy=2>", "https://a.test/?b=1&copy=2"),
        ("<http://a.test|a.test> <mailto:m@a.test|m@a.test>", "a.test m@a.test"),
        ("<https://a.test|R&amp;D>", "R&D (https://a.test)"),
        ("&lt;@U1&gt; &amp;lt; &nbsp; :party_parrot:", "<@U1> &lt; &nbsp; :party_parrot:"),
        ("List<int> 수영", "List<int> 수영"),
    ],
)
def test_markup_becomes_what_a_reader_sees(markup, expected):
    assert text.readable(markup, {"U1": "Mina"}, {"C1": "general"}) == expected


@settings(derandomize=True, deadline=None)
@given(st.text("<>&@#!|;U1 ampltg"))
def test_typed_text_comes_back_as_typed(typed):
    assert text.readable(text.escape(typed), {"U1": "Mina"}, {}) == typed


def test_an_apps_rich_text_is_read_without_its_buttons():
    line = [{"type": "text", "text": "a<b "}, {"type": "user", "user_id": "U1"}, {"type": "emoji", "name": "x"}]
    blocks = [
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": line}]},
        {"type": "section", "fields": [{"type": "mrkdwn", "text": "Host"}], "accessory": {"text": {"text": "Go"}}},
        {"type": "actions", "elements": [{"type": "button", "text": {"type": "plain_text", "text": "Mute"}}]},
    ]
    markup = text.markup({"bot_id": "B1", "text": "Alert", "blocks": blocks})
    assert text.readable(markup, {"U1": "Mina"}, {}) == "Alert\na<b @Mina:x:\nHost"


def test_reading_text_loads_no_sdk():
    code = "import sys, adapters.slack.markup, adapters.slack.setup; sys.exit('slack_sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("**bold** *it* _it_ ~~no~~ ***both*** __b__", "*bold* _it_ _it_ ~no~ *_both_* *b*"),
        ("**a *b***, 2 * 3 * 4, snake_case_name", "*a _b_*, 2 * 3 * 4, snake_case_name"),
        ("## The **plan**\n- one\n  * two\n> said\n---", "*The plan*\n• one\n  • two\n> said\n───"),
        ("[a \\[b\\]](https://a.test/x_(y)?b&c)", "<https://a.test/x_(y)?b&amp;c|a [b]>"),
        ("See https://a.test/a_b_c. Or <https://b.test>", "See <https://a.test/a_b_c>. Or <https://b.test>"),
        ("[x](!channel) [x](@U1)", "[x](!channel) [x](@U1)"),
        ("`**a** <b>`\n```python\n# x **y** &\n```", "`**a** &lt;b&gt;`\n```\n# x **y** &amp;\n```"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\nafter", "```\n| a | b |\n|---|---|\n| 1 | 2 |\n```\nafter"),
        ("chat\\_01 \\*no\\* \\<3", "chat_01 \u00ad*no\u00ad* &lt;3"),
        ("```\nstill growing", "```\nstill growing\n```"),
    ],
)
def test_markdown_becomes_mrkdwn_that_looks_the_same(source, expected):
    assert markdown.mrkdwn(source) == expected


def test_slack_renders_ordinary_markdown_itself():
    source = "# Hi\n> a <b> & \\<c `<d>` <https://a.test?e&f>\n```c\n#include <g>\n```"
    assert markdown.content(source) == {"markdown_text": source.replace("<b", "&lt;b").replace("\\<", "&lt;")}


PIECES = ["<", ">", "!here", "@U1", "|", "`", "```", "\n", "\\", "[", "](", ")", "https://a.test", "&lt;", "*", " "]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_markdown_makes_a_mention(source):
    assert not re.search("<[!@]", json.dumps([markdown.content(source), markdown.sections(source)]))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://files.slack.com/a", True),
        ("https://files.slack-gov.com/a", True),
        ("http://127.0.0.1:8001/files/a", True),
        ("http://127.0.0.1:8002/files/a", False),
        ("http://files.slack.com/a", False),
        ("https://notslack.com/a", False),
        ("https://slack.com.a.test/a", False),
        ("https://slack.com@a.test/a", False),
        ("", False),
    ],
)
def test_only_slacks_hosts_and_the_configured_one_count_as_slacks(url, expected):
    assert is_slacks("http://127.0.0.1:8001/api/", url) is expected


def test_the_manifest_asks_for_every_event_that_is_handled():
    manifest = json.loads(setup.manifest())
    subscribed = {name.partition(".")[0] for name in manifest["settings"]["event_subscriptions"]["bot_events"]}
    assert subscribed == {*events.KINDS, "app_uninstalled", "tokens_revoked"}
    assert manifest["settings"]["socket_mode_enabled"]
    assert not manifest["features"]["app_home"]["messages_tab_read_only_enabled"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Why? | *Never* ~ever~ _so_, **so**", "Why? | **Never** ~~ever~~ _so_, **so**"),
        ("rm *.log and *.tmp in ~/a or ~/b, 2*3*4", "rm *.log and *.tmp in ~/a or ~/b, 2*3*4"),
        ("*See <https://a.test/x_(1)?b=1&amp;c|a [1]>*", "**See [a \\[1\\]](https://a.test/x_%281%29?b=1&c)**"),
        ("`*a* | <https://a.test> &amp;&amp; <http://b.test|b.test>`", "`*a* | https://a.test && b.test`"),
        ("Run ```make\nmake test &gt; *x*``` then wait", "Run \n```\nmake\nmake test > *x*\n```\nthen wait"),
        ("```python\nx = 1\n```\n• one\n• two", "```python\nx = 1\n```\n- one\n- two"),
    ],
)  # fmt: skip
def test_an_official_answer_reads_in_markdown_as_it_did_on_slack(typed, expected):
    assert text.as_markdown(typed, {}, {}) == expected
