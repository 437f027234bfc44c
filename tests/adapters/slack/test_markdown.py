"""What a model wrote reaches Slack, whichever format carries it."""

import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.slack import markdown


@pytest.mark.parametrize(
    "text",
    [
        "42.",
        "3) three\n7) seven",
        "2*3*4 and 2**3**4",
        "&amp; &copy; &#42; <b>bold</b> <!-- note -->",
        "[1]: a footnote",
        "Total\n=====",
        "one\n\n\nthree",
        "#",
        "[open](javascript:alert(1))",
    ],
)
def test_what_is_no_formatting_stays_as_written(text):
    assert html.unescape(markdown.mrkdwn(text)) == text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("**one\ntwo**", "*one*\n*two*"),
        ("https://a.test/__init__.py **https://b.test**", "<https://a.test/__init__.py> *<https://b.test>*"),
        ("https://a.test/a\\_b", "<https://a.test/a_b>"),
        ("[https://a.test](https://b.test/x|y)", "<https://b.test/x%7Cy|https://a.test>"),
        ("[![logo](https://a.test/l.png)](https://b.test)", "<https://b.test|logo>"),
        ("1. Run\n   ```sh\n   ls <dir>\n   ```\n2. Done", "1. Run\n```\nls &lt;dir&gt;\n```\n2. Done"),
        ("> - a\n> - b", "> • a\n> • b"),
        ("a | b\n--|--\n1 | 2 | 3", "```\na | b\n--|--\n1 | 2 | 3\n```"),
    ],
)
def test_formatting_looks_the_same_in_mrkdwn(source, expected):
    assert markdown.mrkdwn(source) == expected


@pytest.mark.parametrize("level", ["> ", "- ", "1. ", "[", "*a ", "![", "> - "])
def test_no_depth_of_nesting_loses_text(level):
    assert "needle" in markdown.mrkdwn(level * 300 + "needle" + "a* ](https://a.test)" * 100)


@pytest.mark.parametrize("text", ["![a](https://a.test/b.png)", "![a][b]\n\n[b]: https://a.test/b.png"])
def test_an_image_is_never_left_to_slack(text):
    assert "markdown_text" not in markdown.content(text)


def test_code_that_looks_like_an_image_or_a_tag_is_still_markdown():
    source = "| a |\n|---|\n| `<b>` <c |\n\n- x\n  ```rust\n  let v: Vec<u8> = vec![1];\n  ```"
    assert markdown.content(source) == {"markdown_text": source.replace("<c", "&lt;c")}


PIECES = [*"<>|`\n\\[]()*_~#-!& ", "```", "    ", "> ", "- ", "1. ", "|-|\n", "!here", "@U1", "https://a.test ", "Z"]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_markdown_keeps_its_words_and_makes_no_mention(source):
    assert not re.search("<[!@#]", json.dumps([markdown.content(source), markdown.sections(source)]))
    if "```" not in source and "~~~" not in source and "](" not in source:  # a language or a link's title is not shown
        assert markdown.mrkdwn(source).count("Z") == source.count("Z")
