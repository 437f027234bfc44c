"""Rewrites the markup of themes as plain HTML, which makes short and faithful Markdown."""

import re
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from adapters.documents.html_content import DOWNLOAD, remove, words_of
from adapters.documents.html_head import absolute

_SECTION_MARK = "p[data-section-mark]"
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight)-(?!default|none|text|plain)([\w+#]{1,20})")
_LONGEST_LINK = 200
# A reference to another project's manual or tracker is clear from its text.
_REFERENCES = "a.pep, a.rfc, a.autorefs, a.reference.external[title], a.footnote-reference, a.footnote-ref"
_MOST_SPANNED = 50
_MOST_COLUMNS = 100  # Every row is padded to the widest.
_LONGEST_REPEATED = 200
# The address of one of the site's own pages is the answer where a reader is sent there to do something.
_ACTION = re.compile(r"\b(?:download|sign.?up|register|apply|this form|\w+ form|here)\b", re.IGNORECASE)


def simplify(page: LexborHTMLParser, main: LexborNode, base: str) -> None:
    _label_tabs(page, main)
    remove([node for node in main.css("button") if not _is_a_question(node)])
    for box in main.css("li input[type=checkbox], td input[type=checkbox]"):
        box.insert_before("[x] " if "checked" in box.attrs else "[ ] ")
    remove(main.css("input"))
    for block in main.css("pre, xmp, listing, div[style*='white-space: pre'], div[style*='white-space:pre']"):
        _flatten_code(page, block)
    for quotation in main.css("blockquote:has(> pre)"):
        quotation.unwrap()  # Such a quotation only indents the code.
    for table in main.css("table"):
        _simplify_table(page, table)
    for image in main.css("img"):
        described = (image.attrs.get("alt") or "").strip()
        image.replace_with("" if re.search(r"\.\w{3,4}$|^data:", described) else described)
    for formula in main.css("math"):
        source = formula.css_first("annotation")
        formula.replace_with(formula.attrs.get("alttext") or words_of(source or formula))
    for rule in main.css("hr"):
        rule.replace_with(page.create_node("p"))
    for summary in main.css("summary"):
        summary.insert_before(page.create_node("p"))
        summary.insert_after(page.create_node("p"))
    _shorten_links(page, main, base)
    # Emphasis costs tokens, and splits the words that a search looks for.
    main.unwrap_tags(["span", "em", "i", "strong", "b", "font", "mark", "abbr", "summary"])
    main.unwrap_tags(["button", "form", "label", "noscript"])


def element(page: LexborHTMLParser, tag: str, text: str) -> LexborNode:
    node = page.create_node(tag)
    node.insert_child(text)
    return node


def section_mark(page: LexborHTMLParser, text: str) -> LexborNode:
    node = element(page, "p", text)
    node.attrs["data-section-mark"] = ""
    return node


def _is_a_question(button: LexborNode) -> bool:
    """The button that opens a part of an accordion holds that part's title, and a sentence may name a button."""
    return "aria-expanded" in button.attrs or bool(button.parent and button.parent.tag in ("th", "dt", "summary", "p"))


def _label_tabs(page: LexborHTMLParser, main: LexborNode) -> None:
    """Themes list all labels before all panels, where nothing would say which panel is for Windows."""
    for labels in main.css(".tabbed-labels, [role=tablist]"):
        if not (group := labels.parent):
            continue
        names = labels.css("label, [role=tab]")
        panels = [node for child in group.iter() for node in (child, *child.iter()) if _is_a_panel(node)]
        if len(names) == len(panels):
            for name, panel in zip(names, panels, strict=True):
                panel.insert_before(element(page, "p", f"{words_of(name)}:"))
            remove([labels])


def _is_a_panel(node: LexborNode) -> bool:
    return node.attrs.get("role") == "tabpanel" or "tabbed-block" in (node.attrs.get("class") or "")


def _flatten_code(page: LexborHTMLParser, block: LexborNode) -> None:
    for line in block.css("div, .token-line"):
        followed = line.next and (line.next.text_content or "").startswith("\n")
        if not (followed or line.css_first("br") or line.text().endswith("\n")):
            line.insert_child("\n")
    for line_break in block.css("br"):
        line_break.replace_with("\n")
    around = [block.css_first("code"), block, block.parent, block.parent and block.parent.parent]
    language = _LANGUAGE.search(" ".join(node.attrs.get("class") or "" for node in around if node))
    plain = page.create_node("pre")
    code = element(page, "code", block.text().replace("\xa0", " ").strip("\n").rstrip())
    if language:
        code.attrs["class"] = f"language-{language[1]}"
    plain.insert_child(code)
    block.insert_before(plain)
    remove([block])


def _simplify_table(page: LexborHTMLParser, table: LexborNode) -> None:
    parts = [part for child in table.iter() for part in (child.iter() if child.tag != "tr" else [child])]
    rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in parts if row.tag == "tr"]
    # A row of a Markdown table is one line, which cannot hold a heading, a table or lines of code.
    blocks = table.css(f"{_SECTION_MARK}, td table, pre")
    if (
        len(rows) < 2
        or max(map(len, rows)) > _MOST_COLUMNS
        or any(node.tag != "pre" or "\n" in node.text() for node in blocks if node.mem_id != table.mem_id)
    ):
        for cell in [*(child for child in table.iter() if child.tag == "caption"), *(c for row in rows for c in row)]:
            block = page.create_node("div")
            for child in list(cell.iter(include_text=True)):
                block.insert_child(child, move=True)
            table.insert_before(block, move=True)
        remove([table])
    elif table.css_first("[rowspan], [colspan]"):
        _repeat_spanning_cells(page, rows)


def _repeat_spanning_cells(page: LexborHTMLParser, rows: list[list[LexborNode]]) -> None:
    """A long table is cut between rows, so each row has to be whole."""
    above: dict[int, tuple[str, int]] = {}  # By column: the text, and the last row that it spans.
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in above and above[column][1] >= number:
                cell.insert_before(element(page, "td", above[column][0]))
                column += 1
            height, width = _span(cell, "rowspan"), _span(cell, "colspan")
            for offset in range(width):
                above[column + offset] = (
                    words_of(cell)[:_LONGEST_REPEATED] if height > 1 and not offset else "",
                    number + height - 1,
                )
                if offset:
                    cell.insert_after(page.create_node("td"))
            column += width
        while row and row[0].parent and column in above and above[column][1] >= number:
            row[0].parent.insert_child(element(page, "td", above[column][0]))
            column += 1


def _span(cell: LexborNode, name: str) -> int:
    if name not in cell.attrs:
        return 1
    given = (cell.attrs[name] or "").strip()
    del cell.attrs[name]
    return min(max(int(given[:9]), 1), _MOST_SPANNED) if given.isdecimal() else 1


def _shorten_links(page: LexborHTMLParser, main: LexborNode, base: str) -> None:
    """Keeps the addresses of downloads and of other sites. The manual's own pages are found by a search."""
    references = {node.mem_id for node in main.css(_REFERENCES)}
    site = urlsplit(base).netloc
    for link in main.css("a"):
        given = link.attrs.get("href") or ""
        action = "#" not in given and _ACTION.search(link.text()) and not link.css_first("code")
        download = action or "download" in link.attrs or DOWNLOAD.search(given.partition("?")[0])
        target = absolute(base, given) if download or ":" in given[:7] or given.startswith("//") else ""
        outside = target.startswith("mailto:") or (target.startswith("http") and urlsplit(target).netloc != site)
        wanted = outside or (download and given and target.startswith("http"))
        if wanted and link.css_first("p, div"):  # A link cannot span a card's paragraphs.
            link.insert_after(element(page, "p", target[:_LONGEST_LINK]))
            wanted = False
        if wanted and len(target) <= _LONGEST_LINK and link.mem_id not in references and words_of(link):
            link.attrs["href"] = target
            if "title" in link.attrs:
                del link.attrs["title"]
        else:
            link.unwrap(delete_empty=True)
