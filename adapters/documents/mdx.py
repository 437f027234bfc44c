"""Reads MDX, which is Markdown with imports and JSX components."""

import re

from adapters.documents.markdown import MDX_BLOCKS, read_page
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


def read_mdx(text: str, address: str = "") -> Document:
    return read_page(text, address, MDX_BLOCKS, Anchors(mkdocs=False), _without_jsx)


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
