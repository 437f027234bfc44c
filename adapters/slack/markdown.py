"""Markdown as the content of a Slack message that pings nobody.

Slack renders Markdown itself, tables included, but does not say how its escapes work inside code, and response URLs
do not take it. Its older `mrkdwn` has exact rules, so that carries whatever is in doubt.
"""

import html
import re
from collections.abc import Iterator
from typing import Any

from adapters.slack.text import escape
from bot import splitting

PART_SIZE = 10_000  # Slack takes 12,000; the rest is room for what `mrkdwn` adds
_SECTION_SIZE = 3_000
_INERT = "\u00ad"  # mrkdwn has no escape, but a marker that follows a soft hyphen does not format

_TOKEN_START = re.compile("<[!@#]")
_FENCE = re.compile(r"([ \t>]*)(`{3,}(?=[^`]*$)|~{3,})")
_TABLE_RULE = re.compile(r"(?=.*-)(?=.*\|)[ \t|:-]+")
_CODE = r"(?<!`)(?P<ticks>`++)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)"
_URL = r"(?:https?://|mailto:)(?:[^\s<>()|`]|\([^\s<>()|`]*+\))+"
_PROSE = re.compile(rf"\\[\\`]|{_CODE}|<{_URL}>|(?P<bracket>\\?<)")
_INLINE = re.compile(
    rf"\\(?P<literal>[!-/:-@\[-`{{-~])|{_CODE}"
    rf"|!?\[(?P<label>(?:\\.|[^\[\]\\])*+)\]\(<?(?P<target>{_URL})>?(?: \"[^\"]*\")?\)"
    rf"|<(?P<enclosed>{_URL})>|(?P<bare>{_URL}(?<![.,;:!?*_~\"']))"
    r"|\*\*\*(?P<both>[^\s*].{0,500}?)(?<![\s\\])\*\*\*"
    r"|\*\*(?P<bold>\S.{0,500}?)(?<![\s\\])\*\*(?!\*)|(?<!\w)__(?P<also_bold>\S.{0,500}?)(?<![\s\\])__(?!\w)"
    r"|(?<![\w*])\*(?P<italic>[^\s*][^*]{0,500}?)(?<![\s\\])\*(?![\w*])"
    r"|~~(?P<struck>\S.{0,500}?)~~|[&<>]"
)
_STYLES = {"both": "*_{}_*", "bold": "*{}*", "also_bold": "*{}*", "italic": "_{}_", "struck": "~{}~"}
_HEADING = re.compile(r" {0,3}#{1,6} +(.*)")
_LINE_START = re.compile(r"(?P<quote>(?: {0,3}> ?)*)(?:(?P<indent>[ \t]*)[-*+] +(?=\S))?")


def split(markdown: str) -> list[str]:
    return splitting.split(markdown, PART_SIZE, lambda part: len(escape(part)))


def content(markdown: str) -> dict[str, Any]:
    """The arguments of chat.postMessage or chat.update for one part."""
    if _TOKEN_START.search(markdown) or html.unescape(markdown) != markdown:
        return sections(markdown)
    lines = (_PROSE.sub(_hide_bracket, line) if kind == "prose" else line for kind, line in _lines(markdown))
    return {"markdown_text": "\n".join(lines)}


def sections(markdown: str) -> dict[str, Any]:
    """The same in `mrkdwn`, which works everywhere. `verbatim` stops Slack from reading a bare @channel."""
    texts = splitting.split(mrkdwn(markdown), _SECTION_SIZE) or ["…"]
    blocks = [
        {"type": "section", "expand": True, "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
        for text in texts
    ]
    notification = re.sub(r"<[^>]*\Z|&\w*\Z", "", texts[0][:200])
    return {"text": notification or "…", "blocks": blocks}


def mrkdwn(markdown: str) -> str:
    output: list[str] = []
    lines = list(_lines(markdown))
    in_table = False
    for (kind, line), (_, following) in zip(lines, [*lines[1:], ("prose", "")], strict=True):
        is_row = kind == "prose" and "|" in line and (in_table or bool(_TABLE_RULE.fullmatch(following)))
        if is_row != in_table:  # mrkdwn has no tables
            output.append("```")
        in_table = is_row
        if kind == "fence":
            output.append("```")
        elif kind == "code" or is_row:
            output.append(escape(line).replace("```", f"`{_INERT}`{_INERT}`"))
        else:
            output.append(_prose(line))
    if in_table or sum(kind == "fence" for kind, _ in lines) % 2:
        output.append("```")
    return "\n".join(output)


def _lines(markdown: str) -> Iterator[tuple[str, str]]:
    """Each line, and whether it is prose, a fence or code."""
    marker = ""
    for line in markdown.replace("\r\n", "\n").split("\n"):
        fence = _FENCE.match(line)
        if fence and not marker:
            marker = fence[2]
            yield "fence", line
        elif fence and fence[2].startswith(marker) and not line[fence.end() :].strip():
            marker = ""
            yield "fence", line
        else:
            yield "code" if marker else "prose", line


def _hide_bracket(match: re.Match[str]) -> str:
    return "&lt;" if match["bracket"] else match[0]


def _prose(line: str) -> str:
    if heading := _HEADING.fullmatch(line):
        return f"*{_inline(heading[1].replace('**', '').strip())}*"
    if re.fullmatch(r" {0,3}([-*_])( ?\1){2,} *", line):
        return "───"
    start = _LINE_START.match(line)
    assert start  # every part of the pattern is optional
    bullet = "" if start["indent"] is None else f"{start['indent']}• "
    return ("> " if start["quote"] else "") + bullet + _inline(line[start.end() :])


def _inline(text: str) -> str:
    return _INLINE.sub(_convert, text)


def _convert(match: re.Match[str]) -> str:
    if literal := match["literal"]:
        before, after = match.string[: match.start()][-1:], match.string[match.end() :][:1]
        formats = literal in "*_~`" and not (before.isalnum() and after.isalnum())
        return _INERT + literal if formats else escape(literal)
    if match["code"]:
        return f"`{escape(match['code'])}`"
    if url := match["target"] or match["enclosed"] or match["bare"]:
        label = re.sub(r"\\(\W|_)", r"\1", match["label"] or "")
        return f"<{escape(url)}|{escape(label)}>" if label else f"<{escape(url)}>"
    if match.lastgroup in _STYLES:
        return _STYLES[match.lastgroup].format(_inline(match[match.lastgroup]))
    return escape(match[0])
