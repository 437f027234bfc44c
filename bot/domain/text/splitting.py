"""Cuts a long Markdown reply into parts that each fit one post and can be read alone.

A cut depends only on the text that fits before it, so the earlier parts of a growing reply stay as they are.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, chain, islice, takewhile

import regex

_FENCE = re.compile(r"^([ \t]*+)(`{3,}+(?=[^`\n]*+$)|~{3,}+)(.*)$", re.MULTILINE)
_RULE = r"(?=[^\n-]*+-)(?=[^\n|]*+\|)[ \t\r|:-]++\n"
_TABLE = regex.compile(rf"^((?=[^\n|]*+\|).*+\n{_RULE})(?:(?=[^\n|]*+\|).*+\n?)++", regex.MULTILINE)
_GAP = regex.compile(r"\s*\n|\s*")  # A new line keeps its indentation.
_GRAPHEME = regex.compile(r"\p{RI}{2}(?=\p{RI})|\X")  # At each flag, `\X` alone counts all the flags before it.
_BREAKS = tuple(
    regex.compile(pattern, regex.REVERSE)
    for pattern in (
        r"(?<=\S)[ \t\r]*+\n[ \t\r]*+\n",  # paragraphs
        r"(?<=\S)[ \t\r]*+\n",  # lines
        r"(?<=[^\d\s][.!?…][\"'”’)]?) |(?<=[。！？])\p{Lo}",  # sentences
        r"(?<=\S)[ \t\u3000]",  # words
    )
)
_LINK = r"\[[^\[\]\n]*+(?:\]\([^\s)]*+\)?|\]?\Z)|<https?://[^>\n]*+>?|https?://[!-~]*+"
_KEEP_TOGETHER = re.compile(
    rf"\[\[\d++\]\]\([^\s)]*+\)?|\[\[\d*+\]{{0,2}}\Z|{_LINK}"  # a citation or a link
    r"|^[ \t]*+(?:```++|~~~++)[\w+#-]++\s*+"  # a fence and its first line
    rf"|^(?<!\|\n)(?<!\|\r\n)\|.*+\n(?:{_RULE})?"  # a table's header and its first row
    r"|^#++ .*+\s*+"  # a heading and what it heads
    r"|(?<!`)`[^`\n]++`|\*\*[^*\n]++\*\*"
    r"|&(?:amp|lt|gt);"
    r"|[^\n \t][ \t]*+(?:```++|~~~++)",  # A cut here would make a fence of text.
    re.MULTILINE,
)
_LONGEST = 8  # So many characters are looked at for each unit of the limit, as `size` may count less than `len`.
_TRIES = 4  # So many cuts are tried, as one may leave no room for a closing fence.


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
    """Returns parts with `size(part) <= limit`. Only white space at the cuts is dropped, so blank text has none."""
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
        if lead and (len(lead) > limit * _LONGEST or size(_finish(lead + "x")) > limit * 0.75):
            lead = ""
        body, part = _next_part(lead, text[start : start + limit * _LONGEST + 1], limit, size)
        if body.strip():
            parts.append(part)
        fence = _open_fence((fence.opening if fence else "") + body)
        start = _skip_gap(text, start + len(body))
        if fence and fence.closed_by(line := text[start : start + limit].partition("\n")[0]):
            fence, start = None, _skip_gap(text, start + len(line))  # The last part has closed it already.
    return parts


def _next_part(lead: str, ahead: str, limit: int, size: Callable[[str], int]) -> tuple[str, str]:
    """Returns the text that the part uses up, and the part as it is posted."""

    def most(room: int) -> int:
        """Finds how much fits, leaving a closing fence aside."""

        def overflows(length: int) -> bool:
            return size((lead + ahead[:length]).rstrip()) > room

        reach = limit
        while reach < len(ahead) and not overflows(reach):
            reach *= 2
        if reach >= len(ahead) and not overflows(len(ahead)):
            return len(ahead)
        return bisect_left(range(1, min(reach, len(ahead)) + 1), True, key=overflows)

    length = most(limit)
    part = _finish(lead + ahead[:length])
    if size(part) > limit:
        closing = size(part) - size((lead + ahead[:length]).rstrip())
        length = max(most(limit - closing), length // 3)  # A fence may be as long as the whole part.
    elif length == len(ahead) <= limit * _LONGEST:
        return ahead, part
    length = min(length, len(ahead) - 1)
    for cut in chain(islice(_cuts(ahead[: length + 1]), _TRIES), _halves(length)):
        if size(part := _finish(lead + ahead[:cut])) <= limit:
            return ahead[:cut], part
    return ahead[0], ahead[0]  # The limit has no room for a fence.


def _halves(length: int) -> Iterator[int]:
    return (length >> shift for shift in range(length.bit_length()))


def _cuts(window: str) -> Iterator[int]:
    """Yields where to cut, best first. The window's last character is the first that does not fit."""
    kept = bytearray(len(window) + 1)
    for span in _KEEP_TOGETHER.finditer(window):
        start, end = span.span()
        kept[start + 1 : end] = b"\1" * (end - start - 1)
    graphemes = cache(partial(_grapheme_starts, window))
    for least in (len(window) // 3, 1):
        if kept.find(0, least, len(window)) < 0:
            continue
        yield from (cut for cut in _breaks(window, least) if not kept[cut])
        if least == 1 or _is_spaceless(window):
            yield from (cut for cut in graphemes() if cut >= least and not kept[cut])
    yield from _breaks(window, 1)
    yield from graphemes()


def _breaks(window: str, least: int) -> Iterator[int]:
    for pattern in _BREAKS:
        yield from takewhile(least.__le__, (found.start() for found in pattern.finditer(window)))


def _is_spaceless(text: str) -> bool:
    """Tells whether the text ends in a script that may be cut between any two letters."""
    return bool(regex.match(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", text[-1:]))


def _grapheme_starts(window: str) -> list[int]:
    return list(accumulate(map(len, _GRAPHEME.findall(window))))[-2::-1]


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap and (start or "\n" in gap[0] or gap.end() == len(text)) else start


def _table_header(tables: "list[regex.Match[str]]", start: int) -> str:
    before = bisect_right(tables, start, key=lambda table: table.end(1))
    return tables[before - 1][1] if before and start < tables[before - 1].end() else ""


def _open_fence(text: str) -> _Fence | None:
    opening = None
    if "```" in text or "~~~" in text:
        for line in _FENCE.findall(text):
            if opening is None:
                opening = line
            elif line[1].startswith(opening[1]) and not line[2].strip():
                opening = None
    if opening is None:
        return None
    language = "".join(opening[2].split()[:1])
    return _Fence(opening[0], opening[1], language if len(language) <= 24 else "")


def _finish(text: str) -> str:
    text = text.rstrip()
    if not (fence := _open_fence(text)):
        return text
    head, _, last = text.rpartition("\n")
    if len(begun := last.strip()) < len(fence.marker) and fence.marker.startswith(begun):
        text = head  # The closing fence is half written.
    return f"{text}\n{fence.indent}{fence.marker}"
