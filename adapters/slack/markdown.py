"""Turns Markdown into the content of a Slack message that pings nobody.

Slack renders Markdown itself, tables included, but does not say how its escapes work inside code, and response URLs
do not take it. Its older `mrkdwn` has exact rules, so it is used for any text that might be misread.

Parsing one part can take a tenth of a second, so give `content` and `sections` a long one on a thread.
"""

import html
import re
from collections.abc import Mapping
from typing import Any, Literal

from adapters.slack.markdown_parser import parse
from adapters.slack.markup import escape
from adapters.slack.mrkdwn import render as mrkdwn
from bot.domain.text import splitting

Layout = Literal["markdown_text", "markdown_block", "sections"]  # Slack holds the first two as rich text.

PART_SIZE = 10_000  # Slack takes 12,000. The rest is room for what `mrkdwn` adds.
_SECTION_SIZE = 3_000
_RISKY = re.compile("<[!@#]|&#")  # A mention or a numeric entity may begin like this.


def split(text: str) -> list[str]:
    return splitting.split(text, PART_SIZE, lambda part: len(escape(part)))


def content(markdown: str) -> dict[str, Any]:
    """Returns the arguments of chat.postMessage or chat.update for one part."""
    if _RISKY.search(markdown) or html.unescape(markdown) != markdown or not (safe := _for_slack(markdown)):
        return sections(markdown)
    return {"markdown_text": safe}


def in_blocks(markdown: str) -> dict[str, Any]:
    """Does what `content` does, for a message that will get more blocks, which `markdown_text` cannot go with."""
    plain = sections(markdown)
    if safe := content(markdown).get("markdown_text"):
        return {"text": plain["text"], "blocks": [{"type": "markdown", "text": safe}]}
    return plain


def layout(content: Mapping[str, Any]) -> Layout:
    if "blocks" not in content:
        return "markdown_text"
    return "markdown_block" if any(block["type"] == "markdown" for block in content["blocks"]) else "sections"


def section(text: str) -> dict[str, Any]:
    return {"type": "section", "expand": True, "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def sections(markdown: str) -> dict[str, Any]:
    """Uses `mrkdwn`, which works everywhere. `verbatim` stops Slack from reading a bare @channel."""
    texts = splitting.split(mrkdwn(markdown), _SECTION_SIZE) or ["…"]
    notification = re.sub(r"<[^>]*\Z|&\w*\Z", "", texts[0][:200])
    return {"text": notification or "…", "blocks": [section(text) for text in texts]}


def _for_slack(markdown: str) -> str | None:
    """Escapes each `<` of the prose. Returns None if that is unreliable, or for an image, which Slack would fetch."""
    if "<" not in markdown and "![" not in markdown:
        return markdown
    kinds: list[str] = []  # This lists the type of the token that holds each `<`, since tokens have no position.
    for block in parse(markdown):
        for token in block.children or [block]:
            if token.type == "image" or (token.type == "text" and "![" in token.content):
                return None
            opens_autolink = token.type == "link_open" and token.markup == "autolink"
            kinds += [token.type] * (token.content.count("<") + opens_autolink)
    *heads, tail = markdown.split("<")
    if len(kinds) != len(heads):  # One is in a link's target or title.
        return None
    return "".join(map(_with_bracket, heads, kinds)) + tail


def _with_bracket(head: str, kind: str) -> str:
    if kind == "text_special":  # It has a backslash before it.
        return head[:-1] + "&lt;"
    return head + ("&lt;" if kind == "text" else "<")
