"""Cuts Markdown into sections at its headings."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urljoin

from markdown_it import MarkdownIt
from mdit_py_plugins.admon import admon_plugin

from adapters.documents.markdown_anchors import Anchors
from adapters.documents.markdown_front_matter import front_matter, written
from adapters.documents.markdown_prose import Prose, with_code, without_code
from bot.domain.documents import Document, Section

# Only blocks are parsed. Sections are cut from the page's own lines, so that no syntax unknown here can lose text.
# Quotations are taken as prose, since markdown-it's work on them can grow with the square of their number.
UNPARSED = ["inline", "blockquote"]
_BLOCKS = MarkdownIt("commonmark", {"inline_definitions": True}).use(admon_plugin).disable(UNPARSED)
_HEADING_CHARACTERS = 300  # Each piece of a section repeats its headings.
_OWN_ID = re.compile(r"\\?\{(?::|/\*)? *+#([^\s{}*]++)[^{}]*+\}\s*+$")
_HTML_ID = re.compile(r"""<(?:a|h[1-6]|span)\s[^<>]*?\b(?:name|id)=["']?([^\s"'<>]++)""")
_HTML_HEADING = re.compile(r"\s*+<h([1-6])\b[^<>]*+>.*</h\1>\s*+$", re.IGNORECASE)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}+|_{1,3}+)(?=\S)([^*]+?)(?<=\S)\1(?![\w*])")


class Heading(NamedTuple):
    level: int
    words: str
    anchor: str = ""


class Code(NamedTuple):
    text: str


Block = Heading | Code | str


def read_markdown(text: str, address: str = "", media_type: str = "") -> Document:
    return read_page(text, address, _BLOCKS, Anchors(mkdocs="variant=mkdocs" in media_type))


def read_page(
    text: str, address: str, parser: MarkdownIt, anchors: Anchors, prepare: Callable[[str], str] = str
) -> Document:
    """`prepare` is given each stretch of prose, for a dialect to take its own syntax out."""
    fields, text = front_matter(normalized(text))
    if fields.get("draft") == "true":  # Site builders do not publish it.
        return Document(fields.get("title", ""), ())
    blocks, references = _blocks(text, parser)
    prose = Prose(references)

    def cleaned(block: Block) -> Block:
        if not isinstance(block, Heading):
            return prose.clean(prepare(block)) if isinstance(block, str) else block
        own = _OWN_ID.search(block.words) or _HTML_ID.search(block.words)
        words = _plain(prose.clean(prepare(f" {_OWN_ID.sub('', block.words)}")))
        return Heading(block.level, words, own[1] if own else anchors.of(words))

    document = assemble([fields.get("description", ""), *map(cleaned, blocks)], fields.get("title", ""))
    links = tuple(dict.fromkeys(_absolute(prose.links, address)))
    return replace(document, links=links, written=written(fields))


def assemble(blocks: Iterable[Block], title: str = "") -> Document:
    """A first heading of the top level is the title, unless the page has another title."""
    parts: list[tuple[list[Heading], list[str]]] = [([], [])]
    first = True
    for block in blocks:
        if not isinstance(block, Heading):
            parts[-1][1].append(block if isinstance(block, str) else block.text)
        elif block.words:
            if first and block.level == 1 and title.casefold() in ("", block.words.casefold()):
                title = block.words
            else:
                parts.append(([*(above for above in parts[-1][0] if above.level < block.level), block], []))
            first = False
    sections = []
    for (path, texts), (following, _) in zip(parts, [*parts[1:], ([], [])], strict=True):
        text = "\n\n".join(text.strip("\n") for text in texts if text.strip())
        # A heading with nothing under it may be the fact itself, as in a list of rules.
        if text := text or (path[-1].words if path and len(following) <= len(path) else ""):
            anchor = next((heading.anchor for heading in reversed(path) if heading.anchor), "")
            sections.append(Section(tuple(heading.words[:_HEADING_CHARACTERS] for heading in path), anchor, text))
    return Document(title[:_HEADING_CHARACTERS], sections)


def normalized(text: str) -> str:
    """Unifies line ends, and takes out NULs and a terminal's colour codes."""
    return re.sub(r"\x00|\x1b\[[\d;]*+m", "", text.replace("\r\n", "\n").replace("\r", "\n")).lstrip("\ufeff")


def _blocks(text: str, parser: MarkdownIt) -> tuple[list[Block], dict[str, str]]:
    lines, found = text.split("\n"), dict[str, Any]()
    # MkDocs indents a tab's content as it does an admonition's, and takes any space after a heading's marks.
    text = re.sub(r'(?m)^( *+)===(?= ")', r"\1!!! note", re.sub(r"(?m)^(#{1,6})[\xa0\u3000]", r"\1 ", text))
    blocks, done = list[Block](), 0
    for start, end, block in _marked(parser, text, lines, found):
        blocks += ["\n".join(lines[done:start]), block]
        done = end
    references = {name: link["href"] for name, link in found.get("references", {}).items()}
    return [*blocks, "\n".join(lines[done:])], {name: to for name, to in references.items() if name[0] != "^"}


def _marked(parser: MarkdownIt, text: str, lines: list[str], found: dict[str, Any]) -> Iterator[tuple[int, int, Block]]:
    """Yields what is not prose, with its range of lines."""
    tokens = parser.parse(text, found)
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            yield start, end, Code("\n".join(lines[start:end]))
        elif token.type == "heading_open" and not token.level and end - start <= 2 and lines[start][0] != ">":
            yield start, end, Heading(int(token.tag[1]), tokens[index + 1].content)
        elif token.type == "definition" and not token.meta["label"].startswith("^"):  # That would be a footnote.
            yield start, end, ""
        elif token.type == "html_block" and not token.content.lstrip().startswith(("<!--", "<pre", "<script")):
            for at in range(start, end):
                if heading := _HTML_HEADING.match(lines[at]):
                    yield at, at + 1, Heading(int(heading[1]), lines[at])


def _plain(heading: str) -> str:
    text, code = without_code(heading)
    if len(text) <= _HEADING_CHARACTERS:
        text = _EMPHASIS.sub(r"\2", re.sub(r"\[([^\[\]]*+)\]\([^()]*+\)", r"\1", text))
    return " ".join(with_code(text, [span.strip("`") for span in code]).split())


def _absolute(links: Iterable[str], address: str) -> Iterator[str]:
    for link in links:
        with suppress(ValueError):
            if "\0" not in link and (whole := urljoin(address, link)).startswith(("http://", "https://")):
                yield whole
