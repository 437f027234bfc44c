"""Turns Slack's blocks into lines of its message markup, without their buttons and menus. Imports no SDK."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.sax.saxutils import escape

Json = Mapping[str, Any]

TABLES = ("table", "data_table")
_PARTS = ("title", "subtitle", "text", "body", "description", "fields", "elements", "child_blocks", "blocks", "message")
_CELL_DIVIDER = re.compile(r"(<[^<>|]*\|)|\|")  # A link's own bar is no divider.


def lines(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for child in node:
            yield from lines(child)
    elif isinstance(node, dict):
        match node.get("type"):
            case "actions" | "input":
                pass
            case "rich_text_section":
                yield _line(node)
            case "rich_text_quote":
                yield from (f"&gt; {line}" for line in _line(node).splitlines())
            case "rich_text_preformatted":
                yield f"```\n{_line(node)}\n```"
            case "rich_text_list":
                yield from _list(node)
            case kind if kind in TABLES:
                yield from lines(node.get("caption"))
                yield _table(node.get("rows") or ())
            case "raw_text" | "raw_number":
                yield escape(str(next((node[key] for key in ("text", "value") if node.get(key) is not None), "")))
            case _:
                yield from lines([node[key] for key in _PARTS if key in node])


def typed_words(node: Any) -> Iterator[str]:
    """Yields only plain text, since a message's `text` spells its mentions, links and emoji in other ways."""
    if isinstance(node, list):
        for child in node:
            yield from typed_words(child)
    elif isinstance(node, dict):
        if node.get("type") == "text":
            yield str(node.get("text") or "")
        elif node.get("type") in TABLES:
            yield from lines(node)
        yield from typed_words(node.get("elements"))


def _list(node: Json) -> Iterator[str]:
    indent = "  " * min(int(node.get("indent") or 0), 8)
    for number, item in enumerate(node.get("elements") or (), int(node.get("offset") or 0) + 1):
        yield indent + (f"{number}. " if node.get("style") == "ordered" else "• ") + " ".join(lines(item))


def _table(rows: Sequence[Any]) -> str:
    if not (cells := [[_cell(cell) for cell in row] for row in rows if row]):
        return ""
    width = max(map(len, cells))
    cells[:1] = [cells[0] + [""] * (width - len(cells[0])), ["---"] * width]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _cell(cell: Any) -> str:
    return _CELL_DIVIDER.sub(lambda match: match[1] or "\\|", " ".join(" ".join(lines(cell)).split()))


def _line(node: Json) -> str:
    return "".join(map(_inline, node.get("elements") or ()))


def _inline(element: Json) -> str:
    text = escape(str(element.get("text") or ""))
    match element.get("type"):
        case "user":
            return f"<@{element.get('user_id')}>"
        case "channel":
            return f"<#{element.get('channel_id')}>"
        case "usergroup":
            return f"<!subteam^{element.get('usergroup_id')}>"
        case "broadcast":
            return f"<!{element.get('range')}>"
        case "emoji":
            return f":{element.get('name')}:"
        case "link" | "message_mention" if element.get("url"):
            return f"<{escape(str(element['url'])).replace('|', '%7C')}|{text}>"
    return text or escape(str(element.get("fallback") or element.get("value") or element.get("url") or ""))
