"""Cuts a long Markdown reply into parts that each fit one post and can be read alone.

A cut depends only on the text that fits before it, so the earlier parts of a growing reply stay as they are.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import regex

_FENCE = regex.compile(r"^([ \t]*+)(`{3,}+(?=[^`\n]*+$)|~{3,}+)(.*)$", regex.MULTILINE)
_RULE = r"(?=[^\n-]*+-)(?=[^\n|]*+\|)[ \t\r|:-]++\n"
_TABLE = regex.compile(rf"^((?=[^\n|]*+\|).*+\n{_RULE})(?:(?=[^\n|]*+\|).*+\n?)++", regex.MULTILINE)
_GAP = regex.compile(r"\s*\n|\s*")  # a new line keeps its indentation
_GRAPHEME = regex.compile(r"\X")
_BREAKS = tuple(
    regex.compile(pattern)
    for pattern in (
        r"(?<=\S)(?=[ \t\r]*+\n[ \t\r]*+\n)",  # paragraphs
        r"(?<=\S)(?=[ \t\r]*+\n)",  # lines
        r"(?<=[^\d\s][.!?…][\"'”’)]?)(?= )|(?<=[。！？])(?=\p{Lo})",  # sentences
        r"(?<=\S)(?=[ \t\u3000])",  # words
    )
)
_LINK = r"\[[^\[\]\n]*+(?:\]\([^\s)]*+\)?|\]?\Z)|<https?://[^>\n]*+>?|https?://[!-~]*+"
_KEEP_TOGETHER = regex.compile(
    rf"{_LINK}"
    r"|^[ \t]*+(?:```++|~~~++)[\w+#-]++\s*+"  # a fence and its first line
    rf"|^(?<!\|\r?\n)\|.*+\n(?:{_RULE})?"  # a table's header and its first row
    r"|^#++ .*+\s*+"  # a heading and what it heads
    r"|(?<!`)`[^`\n]++`|\*\*[^*\n]++\*\*"
    r"|[^\n][ \t]*+(?:```++|~~~++)",  # a cut here would make a fence of text
    regex.MULTILINE,
)
_LONGEST = 8  # characters looked at for each unit of the limit: `size` may count less than `len`


@dataclass(frozen=True, slots=True)
class _Fence:
    indent: str
    marker: str
    language: str

    @property
    def opening(self) -> str:
        return f"{self.indent}{self.marker}{self.language}\n"

    def closed_by(self, line: str) -> bool:
        return line.strip().startswith(self.marker) and not line.strip().strip(self.marker[0])


def split(text: str, limit: int, size: Callable[[str], int] = len) -> list[str]:
    """Parts with `size(part) <= limit`. Only white space at the cuts is dropped, so blank text has no parts."""
    parts: list[str] = []
    tables: list[regex.Match[str]] | None = None
    fence: _Fence | None = None
    start = _skip_gap(text, 0)
    while start < len(text):
        lead = ""
        if fence:
            lead = fence.opening
        elif start and text[start - 1] == "\n":
            tables = list(_TABLE.finditer(text)) if tables is None else tables
            lead = _table_header(tables, start)
        if lead and size(_finish(lead + "x")) > limit * 0.75:
            lead = ""
        body, part = _next_part(lead, text[start : start + limit * _LONGEST + 1], limit, size)
        if body.strip():
            parts.append(part)
        fence = _open_fence((fence.opening if fence else "") + body)
        start = _skip_gap(text, start + len(body))
        if fence and fence.closed_by(line := text[start : start + limit].partition("\n")[0]):
            fence, start = None, _skip_gap(text, start + len(line))  # the last part has closed it already
    return parts


def _next_part(lead: str, ahead: str, limit: int, size: Callable[[str], int]) -> tuple[str, str]:
    """The text that the part uses up, and the part as it is posted."""

    def overflows(length: int) -> bool:
        return size(_finish(lead + ahead[:length])) > limit

    reach = limit
    while not (full := overflows(reach)) and reach < min(len(ahead), limit * _LONGEST):
        reach *= 2
    if not full and len(ahead) <= reach:
        return ahead, _finish(lead + ahead)
    room = bisect_left(range(1, reach + 1), True, key=overflows)
    for cut in _cuts(ahead[: room + 1]):
        if not overflows(cut):
            return ahead[:cut], _finish(lead + ahead[:cut])
    return ahead[0], ahead[0]  # a limit with no room for a fence


def _cuts(window: str) -> Iterator[int]:
    """Where to cut, best first. The window's last character is the first that does not fit."""
    kept = {inside for span in _KEEP_TOGETHER.finditer(window) for inside in range(span.start() + 1, span.end())}
    breaks = [[found.start() for found in pattern.finditer(window)][::-1] for pattern in _BREAKS]
    for least in (len(window) // 3, 1):
        for level in breaks:
            yield from (cut for cut in level if cut >= least and cut not in kept)
        if least > 1 and not _is_spaceless(window[least:]):
            continue
        yield from (cut for cut in _grapheme_starts(window) if cut >= least and cut not in kept)
    for level in breaks:
        yield from level
    yield from _grapheme_starts(window)
    yield from range(len(window) - 1, 0, -1)


def _is_spaceless(text: str) -> bool:
    """Whether it ends in a script that may be cut between any two letters."""
    return bool(regex.match(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", text[-1:]))


def _grapheme_starts(window: str) -> list[int]:
    return [found.start() for found in _GRAPHEME.finditer(window)][:0:-1]


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap and (start or "\n" in gap[0] or gap.end() == len(text)) else start


def _table_header(tables: "list[regex.Match[str]]", start: int) -> str:
    before = bisect_right(tables, start, key=lambda table: table.end(1))
    return tables[before - 1][1] if before and start < tables[before - 1].end() else ""


def _open_fence(text: str) -> _Fence | None:
    fence = None
    if "```" in text or "~~~" in text:
        for line in _FENCE.finditer(text):
            if fence is None:
                language = "".join(line[3].split()[:1])
                fence = _Fence(line[1], line[2], language if len(language) <= 24 else "")
            elif fence.closed_by(line[0]):
                fence = None
    return fence


def _finish(text: str) -> str:
    text = text.rstrip()
    if not (fence := _open_fence(text)):
        return text
    head, _, last = text.rpartition("\n")
    if len(begun := last.strip()) < len(fence.marker) and fence.marker.startswith(begun):
        text = head  # the closing fence is half written
    return f"{text}\n{fence.indent}{fence.marker}"
