"""Parses Markdown as chat has it, and drops none of its text: HTML, entities and link definitions stay as written."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_inline import StateInline

_MAX_DEPTH = 16  # markdown-it drops whatever is nested 20 deep, and a list takes two levels.
_SCHEME = re.compile(r"(?:https?|mailto)\Z")
_AFTER_SCHEME = re.compile(r"(?:(?<=mailto):|(?<!mailto)://)(?:[^\s<>()|`]|\([^\s<>()|`]*+\))+(?<![\\.,;:!?*_~\"'])")


class _ChatMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """To Slack, a link to `!channel` is a mention."""
        return url.lower().startswith(("http://", "https://", "mailto:"))

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _table_rows(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Keeps whole rows, since markdown-it's own rule drops the cells that the header lacks."""
    if not table(state, start, end, True):
        return False
    if not silent:
        state.push("table_open", "table", 1)
        line = start
        while line < end and "|" in (row := state.getLines(line, line + 1, state.blkIndent, False)):
            token = state.push("inline", "", 0)
            token.content, token.map, token.children = row, [line, line + 1], []
            line += 1
        state.push("table_close", "table", -1)
        state.line = line
    return True


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= _MAX_DEPTH and paragraph(state, start, end, silent)


def _bare_url(state: StateInline, silent: bool) -> bool:
    """This rule is tried at the colon, so the scheme has been read as text."""
    if silent or state.linkLevel or not (scheme := _SCHEME.search(state.pending[-6:])):
        return False
    if not (rest := _AFTER_SCHEME.match(state.src, state.pos, state.posMax)):
        return False
    state.pending = state.pending[: -len(scheme[0])]
    state.push("url", "", 0).content = scheme[0] + re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", rest[0])
    state.pos = rest.end()
    return True


_parser = _ChatMarkdown("commonmark").enable(["table", "strikethrough"])
_parser.disable(["entity", "html_block", "html_inline", "reference", "lheading", "text_join"])
_parser.block.ruler.at("table", _table_rows, {"alt": ["paragraph"]})
_parser.block.ruler.before("blockquote", "too_deep", _too_deep)
_parser.inline.ruler.after("text", "bare_url", _bare_url)
_parser.parse("Compiles the rules, which two threads must not do at once.")
# Unlike in markdown-it, a table holds one `inline` token for each row, and a bare URL is a `url` token.
parse = _parser.parse
