"""Reads MDX, which is Markdown with imports and JSX components."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from adapters.documents.markdown import UNPARSED, read_page
from adapters.documents.markdown_anchors import Anchors
from adapters.documents.markdown_prose import with_code, without_code
from bot.domain.documents import Document

_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_JSX = re.compile(
    r"(?:\A|(?<=\n\n))\n?(?:import|export)[ {](?:.++\n?)++"  # Such a statement runs to the next empty line.
    r"|\{/\*(?:(?!\{/\*)[\s\S])*?\*/\}|</?>"
    rf"""|(?<!\\)</?(?P<name>[A-Za-z][\w.]*+)(?P<props>\s(?:=>|"[^"]*+"|{_BRACES}|[^<>{{"])*+|/)?>"""
    r"""|\{(?P<quote>["'])(?P<string>[^"'{}\n]*+)(?P=quote)\}"""
)
_SHOWN_PROP = re.compile(r"""\b(?:title|label|description|summary|caption|name|path)=(?:"([^"]*+)"|'([^']*+)')""")


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Passes over a comment's lines, so that a heading or code in it is not taken for the page's own."""
    begin = state.bMarks[start] + state.tShift[start]
    if not (closing := {"<!-": "-->", "{/*": "*/"}.get(state.src[begin : begin + 3])):
        return False
    if not silent:
        lines = (at for at in range(start, end) if closing in state.src[state.bMarks[at] : state.eMarks[at]])
        state.line = next(lines, end - 1) + 1
    return True


_BLOCKS = MarkdownIt("commonmark", {"inline_definitions": True}).disable([*UNPARSED, "code", "html_block"])
_BLOCKS.block.ruler.before("fence", "comment", _comment, {"alt": ["paragraph"]})


def read_mdx(text: str, address: str = "") -> Document:
    return read_page(text, address, _BLOCKS, Anchors(mkdocs=False), _without_jsx)


def _without_jsx(prose: str) -> str:
    text, code = without_code(prose)
    return with_code(_JSX.sub(_shown, text), code)


def _shown(found: re.Match[str]) -> str:
    if not (name := found["name"]):
        return found["string"] or ""
    if name.islower():
        return f"<{'/' * found[0].startswith('</')}{name}>"  # This is HTML, which is taken out later.
    words = ": ".join(map("".join, _SHOWN_PROP.findall(found["props"] or "")))
    return words and f"{words}: "
