"""Renders Markdown in Slack's older `mrkdwn`, with everything escaped that could be a mention."""

from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it.token import Token

from adapters.slack.markdown_parser import parse
from adapters.slack.markup import escape

_SOFT_HYPHEN = "\u00ad"  # mrkdwn has no escape, but a marker that follows a soft hyphen does not format.
_MARKERS = {"strong": "*", "em": "_", "s": "~"}  # The outermost style comes first.


def render(markdown: str) -> str:
    lines: list[str] = []
    quotes = items = end = 0
    bullets = ""  # These belong to the list items that have no line yet.
    for token, (first, last), block in _blocks(parse(markdown)):
        if token.tag == "blockquote":
            quotes += token.nesting
        elif token.type == "list_item_open":
            bullets = (bullets or "  " * items) + (f"{token.info}{token.markup} " if token.info else "• ")
            items += 1
        elif token.type == "list_item_close":
            items -= 1
        if block:
            lines += [""] * (first - end if lines else 0)
            quote = "> " * bool(quotes)
            if token.type in ("inline", "hr", "list_item_open"):
                lines += [(quote + (bullets or "  " * items) + block[0]).rstrip(), *(quote + one for one in block[1:])]
            else:  # A code block cannot be indented or quoted.
                lines += [quote + bullets.rstrip(), *block] if bullets else block
            bullets, end = "", last
    return "\n".join(lines)


def _blocks(tokens: Sequence[Token]) -> Iterator[tuple[Token, Sequence[int], list[str]]]:
    """Yields each token, its range of lines in the source, and the lines that it shows."""
    rows: list[Token] | None = None
    for at, token in enumerate(tokens):
        span, block = token.map or (0, 0), []
        if token.type == "table_open":
            rows = []
        elif token.type == "table_close" and rows:  # mrkdwn has no tables.
            first = (rows[0].map or span)[0]
            span, block, rows = (first, first + len(rows)), _code([row.content for row in rows]), None
        elif rows is not None:
            rows.append(token)
        elif token.type == "inline":
            opening = tokens[at - 1]
            block = (_inline(token.children or (), bold=opening.type == "heading_open") or opening.markup).split("\n")
        elif token.type in ("fence", "code_block"):
            block = _code(token.content.removesuffix("\n").split("\n"))
        elif token.type == "hr":
            block = ["───"]
        elif token.type == "list_item_open" and tokens[at + 1].nesting < 0:  # The answer "42." is an empty item.
            block = [""]
        yield token, span, block


def _code(lines: Sequence[str]) -> list[str]:
    return ["```", *(escape(line).replace("```", f"`{_SOFT_HYPHEN}`{_SOFT_HYPHEN}`") for line in lines), "```"]


def _inline(tokens: Sequence[Token], bold: bool) -> str:
    """A style ends at a line break in mrkdwn, and cannot be nested in itself."""
    output: list[str] = []
    depths, shown = Counter({"strong": int(bold)}), list[str]()
    for token, text in _pieces([token for token in tokens if token.content or token.type != "text"]):
        if not text:
            depths[token.tag] += token.nesting
            continue
        wanted = [] if text == "\n" else [marker for tag, marker in _MARKERS.items() if depths[tag]]
        while not set(shown) <= set(wanted):
            output.append(shown.pop())
        opened = [marker for marker in wanted if marker not in shown]
        shown += opened
        output += [*opened, text]
    return "".join(output + shown[::-1])


def _pieces(tokens: Sequence[Token]) -> Iterator[tuple[Token, str]]:
    """Yields each token with its mrkdwn, which is empty where a style begins or ends."""
    literal, link = _within_words(tokens), None
    for at, token in enumerate(tokens):
        if token.type == "link_open":
            link = at
        elif token.type == "link_close" and link is not None:
            label = "" if token.markup == "autolink" else _label(tokens[link + 1 : at])
            yield token, _link(str(tokens[link].attrs["href"]), label)
            link = None
        elif link is not None:
            continue
        elif token.type == "image":
            yield token, _link(str(token.attrs["src"]), _label([token]))
        elif token.type == "url":
            yield token, _link(token.content, "")
        elif token.type == "code_inline":
            yield token, f"`{escape(token.content)}`"
        elif token.tag == "br":
            yield token, "\n"
        elif token.nesting:
            yield token, token.markup if at in literal else ""
        elif token.type == "text_special" and token.content in "*_~`":
            harmless = _follows_word(tokens, at) and _precedes_word(tokens, at)
            yield token, token.content if harmless else _SOFT_HYPHEN + token.content
        else:
            yield token, escape(token.content)


def _within_words(tokens: Sequence[Token]) -> set[int]:
    """Finds the markers that touch a word from outside, as in 2*3*4. mrkdwn cannot style there, so they stay."""
    found, opened = set(), []
    for at, token in enumerate(tokens):
        if token.nesting > 0:
            opened.append(at)
        elif token.nesting < 0 and (_follows_word(tokens, start := opened.pop()) or _precedes_word(tokens, at)):
            found |= {start, at}
    return found


def _follows_word(tokens: Sequence[Token], at: int) -> bool:
    return at > 0 and tokens[at - 1].type == "text" and tokens[at - 1].content[-1].isalnum()


def _precedes_word(tokens: Sequence[Token], at: int) -> bool:
    return at + 1 < len(tokens) and tokens[at + 1].type == "text" and tokens[at + 1].content[0].isalnum()


def _label(tokens: Sequence[Token]) -> str:
    return "".join(" " if one.tag == "br" else _label(one.children) if one.children else one.content for one in tokens)


def _link(url: str, label: str) -> str:
    target = escape(url).replace("|", "%7C").replace(" ", "%20")
    return f"<{target}|{escape(label)}>" if label else f"<{target}>"
