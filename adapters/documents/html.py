"""Turns a web page into sections of Markdown, each with its headings and its anchor."""

import re
import secrets
import textwrap
from dataclasses import replace
from typing import NamedTuple

import html_to_markdown
from selectolax.lexbor import LexborHTMLParser, LexborNode

from adapters.documents.html_content import HEADINGS, content_of, remove, words_of
from adapters.documents.html_head import Head
from adapters.documents.html_markup import section_mark, simplify
from bot.domain.documents import Document, Section
from bot.domain.errors import InputError

_ENTRIES = "dt.sig[id], dl[class] > dt[id]:has(.descname), dl.glossary > dt[id], details[id] > summary"
_ENTRY_LEVEL = 7  # An entry lies below any heading.
_LONGEST_HEADING = 200
_DEEPEST = 500
_LITTLE_TEXT = 200  # A page with more characters than this has something of its own to say.
_LOGIN_TEXT = 600
_APPLICATION = "#root, #app, #__next, #__nuxt, #__docusaurus, #swagger-ui, app-root, redoc, rapi-doc"
_ASKS_FOR_SCRIPTS = re.compile(r"(?:enable|activate|requires|without|turn on) javascript|^loading\W*$", re.IGNORECASE)
_LOGIN_TITLE = re.compile(r"\b(?:log|sign).?[io]n\b", re.IGNORECASE)
_OPTIONS = html_to_markdown.ConversionOptions(
    bullets="-",
    compact_tables=True,
    extract_metadata=False,
    hidden_content="all",
    sup_symbol="^",
    preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
)


class _Start(NamedTuple):
    headings: tuple[str, ...]
    anchor: str


def read_html(text: str, address: str) -> Document:
    """Raises InputError for a page that shows nothing without JavaScript or a login."""
    page = LexborHTMLParser(text)
    head = Head(page, address)
    document = head.document()
    scripted = page.css_first("script") is not None
    empty_application = scripted and any(not node.text(strip=True) for node in page.css(_APPLICATION))
    if not (main := content_of(page)):
        return document
    if _is_a_login(main, document.title):
        raise InputError("it asks for a login")
    if not head.is_to_be_read:
        return document
    mark = f"x{secrets.token_hex(8)}x"
    title, starts = _mark_starts(page, main, mark, document.title)
    simplify(page, main, head.base)
    _refuse_deep_nesting(main)
    sections = _sections(main, mark, starts)
    words = " ".join(section.text for section in sections[:_LITTLE_TEXT])
    if scripted and len(words) < _LITTLE_TEXT:
        blank = not (words or title or document.links)
        if blank or empty_application or _ASKS_FOR_SCRIPTS.search(words or title):
            raise InputError("it needs JavaScript to show its text")
    return replace(document, title=title or document.title, sections=sections, unmarked=main.tag == "body")


def _is_a_login(main: LexborNode, title: str) -> bool:
    """A page with a password field may also be a manual's page that shows how to make one."""
    fields = "input[type=password i]"
    if _LOGIN_TITLE.search(title):
        fields += ", form input[type=email i], form input[autocomplete~=username]"
    return bool(main.css_first(fields)) and len(words_of(main)) < _LOGIN_TEXT and not main.css_first("pre")


def _refuse_deep_nesting(main: LexborNode) -> None:
    """The library would silently leave out what lies too deep."""
    level = [main]
    for _ in range(_DEEPEST):
        if not (level := [child for node in level for child in node.iter()]):
            return
    raise InputError(f"its elements are nested more than {_DEEPEST} deep")


def _mark_starts(page: LexborHTMLParser, main: LexborNode, mark: str, named: str) -> tuple[str, list[_Start]]:
    """Puts a numbered mark where each section begins, and returns the title and the sections' headings and anchors."""
    title = ""
    starts = [_Start((), "")]
    path: list[tuple[int, str, str]] = []  # Each has a level, a heading and an anchor.
    ends: dict[int, list[tuple[int, str, str]]] = {}  # By an entry's body: the path that goes on after it.

    def start() -> LexborNode:
        anchor = next((anchor for _, _, anchor in reversed(path) if 0 < len(anchor) <= _LONGEST_HEADING), "")
        starts.append(_Start(tuple(heading for _, heading, _ in path), anchor))
        return section_mark(page, f"{mark}{len(starts) - 1}{mark}")

    for node, entering in _outline(main):
        if not entering:
            if node.mem_id in ends:
                path = ends[node.mem_id]
                node.insert_after(start())
        elif not (words := words_of(node).strip("¶🔗 ").removesuffix(" #").removesuffix(" §")):
            continue
        elif node.tag in ("dt", "summary"):
            if (body := _body_of(node)) and body.mem_id not in ends:
                ends[body.mem_id] = path
                path = [*path, (_ENTRY_LEVEL, _entry_name(node, words), node.id or body.id or "")]
                (body if node.tag == "summary" else node).insert_before(start())
        else:
            level = int((node.tag or "")[1])
            if not title and len(starts) == 1 and _is_the_title(main, node, words, named):
                title = words[:_LONGEST_HEADING]
            else:
                path = [
                    *(outer for outer in path if outer[0] < level),
                    (level, words[:_LONGEST_HEADING], _anchor(node)),
                ]
                node.insert_before(start())
            if len(words) > _LONGEST_HEADING or node.css_first("a[href^=http]"):
                node.insert_before(_paragraph(page, node), move=True)
            remove([node])
    return title, starts


def _is_the_title(main: LexborNode, heading: LexborNode, words: str, named: str) -> bool:
    """`named` is the text of `title`, which often ends with the site's name. A plain site's `h1` may be that name."""
    if heading.tag != "h1" or words == named:
        return words == named
    if not named or named.startswith(words):
        return True
    return len(main.css("h1")) == 1 and not (main.tag == "body" and named.endswith(words))


def _paragraph(page: LexborHTMLParser, node: LexborNode) -> LexborNode:
    paragraph = page.create_node("p")
    for child in list(node.iter(include_text=True)):
        paragraph.insert_child(child, move=True)
    return paragraph


def _outline(main: LexborNode) -> list[tuple[LexborNode, bool]]:
    """Returns the headings and entries with True, and the ends of the entries' bodies with False, in order."""
    found = {node.mem_id: node for node in main.css(f"{HEADINGS}, {_ENTRIES}")}
    for node in main.css(f"pre :is({HEADINGS}), th :is({HEADINGS})"):
        found.pop(node.mem_id, None)
    bodies: set[int] = set()
    outline: list[tuple[LexborNode, bool]] = []
    unended: list[LexborNode] = []
    for node in found.values():
        if unended:
            around, outer = set(), node.parent
            while outer:
                around.add(outer.mem_id)
                outer = outer.parent
            own = _body_of(node) if node.tag == "dt" else None
            while unended and unended[-1].mem_id not in around and not (own and own.mem_id == unended[-1].mem_id):
                outline.append((unended.pop(), False))
        outline.append((node, True))
        if node.tag in ("dt", "summary") and (body := _body_of(node)) and body.mem_id not in bodies:
            bodies.add(body.mem_id)
            unended.append(body)
    return outline + [(body, False) for body in reversed(unended)]


def _body_of(entry: LexborNode) -> LexborNode | None:
    """Several signatures may share one description."""
    if entry.tag == "summary":
        return entry.parent
    node = entry.next
    while node and node.tag != "dd":
        node = node.next
    return node


def _entry_name(entry: LexborNode, words: str) -> str:
    """The anchor has the full name, as in `os.PathLike.__fspath__`, where the signature has only its last part."""
    name = entry.css_first(".descname, .sig-name")
    if name and (short := words_of(name)) and (entry.id or "").endswith(f".{short}"):
        return (entry.id or "").removeprefix("c.")[:_LONGEST_HEADING]
    return (words if not name or (entry.id or "").startswith("cmdoption") else words_of(name))[:_LONGEST_HEADING]


def _anchor(heading: LexborNode) -> str:
    if own := heading.id or _name(heading.css_first("a[name], [id]")):
        return own
    # Otherwise it is on what the heading opens, or on an empty element just before it.
    node, before = heading, ""
    for _ in range(8):
        if (previous := node.prev) is None:
            if (parent := node.parent) is None or parent.tag in ("body", "main"):
                break
            if name := _name(parent):
                return name
            node = parent
        elif previous.is_comment_node or not previous.text(strip=True):
            node = previous
            if previous.is_element_node:
                before = before or _name(previous) or _name(previous.css_first("a[name], a[id]"))
        else:
            break
    return before


def _name(node: LexborNode | None) -> str:
    return (node.id or (node.tag == "a" and node.attrs.get("name")) or "") if node else ""


def _is_within(start: _Start, headings: tuple[str, ...]) -> bool:
    return start.headings[: len(headings)] == headings


def _sections(main: LexborNode, mark: str, starts: list[_Start]) -> list[Section]:
    # The library would keep the source's line breaks within a paragraph, or else remove those of code too.
    parts = re.split(r"(<pre><code[^>]*>[^<]*</code></pre>)", main.inner_html or "")
    parts[::2] = [part.replace("\n", " ") for part in parts[::2]]
    markdown = html_to_markdown.convert("".join(parts), _OPTIONS).content or ""
    first, *rest = re.split(rf"{mark}(\d+){mark}", markdown)
    sections = []
    for number, text in [("0", first), *zip(rest[::2], rest[1::2], strict=True)]:
        text, _, last = text.rpartition("\n")
        if last.strip(" ->*#|.0123456789"):  # Otherwise it is what a list put before the next mark.
            text += f"\n{last}"
        headings, anchor = starts[at := int(number)]
        text = textwrap.dedent(text.removeprefix("\n>\n")).strip("\n").rstrip()
        if not text and headings and not any(_is_within(other, headings) for other in starts[at - 1 : at + 2 : 2]):
            text = headings[-1]  # A heading with nothing under it may itself be the news.
        if text:
            sections.append(Section(headings, anchor, text))
    return sections
