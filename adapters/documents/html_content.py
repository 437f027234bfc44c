"""Finds the part of a web page that its author wrote, and removes what the theme put around it."""

import re
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

HEADINGS = "h1, h2, h3, h4, h5, h6"
# Each is tried in turn, so that a theme's own mark wins over a `main` that also holds its menus.
_MAIN = (
    ".theme-doc-markdown, .md-content__inner, [itemprop=articleBody], article[role=main], .vp-doc",
    "main, [role=main]",
    "#main-content, #maincontent, div.body, #yui-main",
)
_NEVER_TEXT = (
    "script, style, template, svg, canvas, iframe, object, embed, audio, video, dialog, select, textarea, "
    "[role=dialog], [role=alertdialog], .MathJax_Preview, .katex-html"
)
_HIDDEN = "[hidden], [aria-hidden=true], [style], .sr-only, .visually-hidden, .hidden"
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_NO_SIZE = re.compile(r"font-size\s*:\s*0[a-z]*\s*(?:;|$)", re.IGNORECASE)  # Its children may set their own.
# A click shows these, and React sends the later parts of a page hidden, with ids that begin with `S:`.
_SHOWN_LATER = (
    "[role=tabpanel], [role=region], [hidden=until-found], .tab-pane, .tab-content, .tabcontent, .answer, .collapse, "
    "[id^='S:']"
)
_PERMALINKS = "a.headerlink, a.hash-link, a.header-anchor"
_NOTICE_CHARACTERS = 500  # Forums put a whole thread in `noscript`, and other sites only a notice.
_THEME = (
    "nav, [role=navigation], [role=search], [role=contentinfo], [role=banner], "
    ".anchorjs-link, .viewcode-link, "
    ".toctree-wrapper, .contents.topic, div.toc, #toc, .breadcrumb, .breadcrumbs, "
    ".wy-breadcrumbs, .rst-footer-buttons, .prev-next-area, .md-content__button, .md-source-file, .md-feedback, "
    ".theme-edit-this-page, .edit-this-page, .edit-link, .mw-editsection, .linenos, .lineno, .line-numbers-wrapper, "
    ".copybtn, .footnote-backref, .skip-link, .navheader, .navfooter, .cookie-banner, .cookie-consent, .cookie-notice, "
    "#cookie-banner, #cookie-consent, #cookie-notice, #onetrust-consent-sdk, .cc-window, .md-consent"
)
_FRAME_NAME = re.compile(
    r"(?:(?:site|page|top|main|left|side|global|sphinx)[-_]?)?"
    r"(?:nav(?:bar|igation)?|(?:sub)?menu(?:bar)?|sidebar|footer|ft|header|hd|masthead|related|search(?:box|menu)?)",
    re.IGNORECASE,
)
DOWNLOAD = re.compile(
    r"\.(?:zip|gz|tgz|bz2|xz|zst|7z|rar|exe|msi|dmg|pkg|deb|rpm|apk|appimage|jar|whl|iso|img|bin|pdf|epub|"
    r"docx?|xlsx?|pptx?|od[tsp]|csv|ics|ipynb|stl)$",
    re.IGNORECASE,
)
_MENUS = "ul, ol, div, p, td, center"
_LINKS_IN_A_MENU = 3
_LINKED_SHARE_OF_A_MENU = 0.8


def content_of(page: LexborHTMLParser) -> LexborNode | None:
    """Changes the page, so its links and its head are to be read first."""
    if not (body := page.body):
        return None
    remove(body.css(_NEVER_TEXT))
    remove([node for node in body.css("noscript") if len(words_of(node)) < _NOTICE_CHARACTERS])
    marked = (found[0] for marks in _MAIN if len(found := _outermost(body, marks)) == 1)
    main = next((node for node in marked if node.text(strip=True)), body)
    for link in main.css(_PERMALINKS):
        page_part, _, anchor = (link.attrs.get("href") or "").partition("#")
        if anchor and not page_part and link.parent:
            link.parent.attrs["id"] = unquote(anchor)  # Of a heading's anchors, this is the one that readers share.
        if not any(map(str.isalnum, link.text())):
            remove([link])
    remove([node for node in main.css(_HIDDEN) if node.mem_id != main.mem_id and _is_hidden(node)])
    remove([node for node in main.css(f"{_THEME}, footer") if node.mem_id != main.mem_id and _is_theme(node)])
    if main is body:
        _remove_frame(body)
    else:
        remove([node for node in main.css("aside, .sidebar") if _is_a_menu(node)])
    return main


def remove(nodes: list[LexborNode]) -> None:
    for node in nodes:
        node.decompose(recursive=False)  # The list may hold its descendants too.


def words_of(node: LexborNode) -> str:
    return " ".join(node.text().replace("\u200b", "").split())


def _outermost(body: LexborNode, marks: str) -> list[LexborNode]:
    found: list[LexborNode] = []
    inner: set[int] = set()
    for node in body.css(marks):
        if node.mem_id not in inner and "hidden" not in node.attrs:
            found.append(node)
            inner.update(each.mem_id for each in node.css(marks))
    return found


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    classes = set((attributes.get("class") or "").split())
    hidden = (
        "hidden" in attributes
        or attributes.get("aria-hidden") == "true"
        or _HIDING_STYLE.search(attributes.get("style") or "")
        or (_NO_SIZE.search(attributes.get("style") or "") and not any(node.iter()))
        or classes & {"sr-only", "visually-hidden"}
        or ("hidden" in classes and not any(":" in name for name in classes))  # `md:block` shows it on a wide screen.
    )
    return bool(hidden) and not is_a(node, _SHOWN_LATER)


def is_a(node: LexborNode, selector: str) -> bool:
    """The library's `css_matches` is also true if only a descendant matches."""
    return (first := node.css_first(selector)) is not None and first.mem_id == node.mem_id


def _is_theme(node: LexborNode) -> bool:
    if node.tag == "footer" and node.parent and node.parent.tag == "blockquote":
        return False
    # A section about cookies or breadcrumbs has such a name as its anchor.
    return node.tag not in ("section", "dt", "h1", "h2", "h3", "h4", "h5", "h6") and not is_a(node, ".section")


def _remove_frame(body: LexborNode) -> None:
    """Without a main element, the frame is known by its names, and menus by being nearly all links."""
    half = len(body.text(strip=True)) / 2
    for node in body.css("header, aside, div[id], div[class], ul[id], ul[class], td[id], td[class], table[class]"):
        names = [node.tag or "", node.id or "", *(node.attrs.get("class") or "").split()]
        named = node.tag == "aside" or any(map(_FRAME_NAME.fullmatch, names))
        named = named and not {"section", "footnote", "admonition"} & set(names)
        if named and len(node.text(strip=True)) < half and not node.css_first("h1, pre"):
            remove([node])
    introduced: set[int] = set()  # A list of links that the text announces is part of the text.
    for node in body.css(":is(h2, h3, h4, p) + *, table:has(> * > tr > th)"):
        before = node.prev
        while before and not before.is_element_node:
            before = before.prev
        if node.tag == "table" or (before and (before.tag != "p" or words_of(before).endswith(":"))):
            introduced.update(inner.mem_id for inner in node.css(_MENUS))
    menus = [node for node in body.css(_MENUS) if node.mem_id not in introduced and not node.css_first(HEADINGS)]
    remove([node for node in menus if _is_a_menu(node)])


def _is_a_menu(node: LexborNode) -> bool:
    if len(links := node.css("a[href]")) < _LINKS_IN_A_MENU or node.css_first("pre"):
        return False
    if node.tag == "p" and any(map(str.isalpha, node.text(deep=False))):
        return False
    linked = sum(len(link.text(strip=True)) for link in links if _leads_to_a_page(link.attrs.get("href") or ""))
    return linked > _LINKED_SHARE_OF_A_MENU * len(node.text(strip=True))


def _leads_to_a_page(link: str) -> bool:
    """Says whether a link is relative and leads to no download."""
    path = link.partition("#")[0].partition("?")[0]
    return not re.match(r"[a-zA-Z][\w+.-]*:|//", path) and not DOWNLOAD.search(path)
