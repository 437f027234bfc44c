"""Cuts a PDF into sections, at its pages and at the entries of its outline."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from bot.domain.documents import Document, Section
from bot.domain.errors import InputError
from bot.pdf.process import MANUAL_PAGES, Pages, UnreadPdfError, extract_pages
from bot.pdf.text import page_ranges, require_text

_TEXT_BYTES = 20_000_000
_EDGE = (0, 1, -2, -1)  # A header or a footer is among these lines of a page.
_REPEATS = 3
_NO_TITLE = re.compile(r"(?i)untitled|^microsoft \w+ - |\.(?:docx?|dvi|indd|odt|pdf|tex)$")
_CONTENTS_LINE = re.compile(r"(?:\. ?){6}\s*+[0-9ivx]{1,5}$")
_NUMBERING = re.compile(r"^(?:chapter |appendix )?(?:[a-z]\.)?[\d.\s]*+")


async def read_pdf(data: bytes) -> Document:
    try:
        require_text(pages := await extract_pages(data, _TEXT_BYTES, manual=True))
    except UnreadPdfError as error:
        raise InputError(str(error)) from None
    if len(pages.texts) < pages.count:
        raise InputError(f"it has more than {MANUAL_PAGES:,} pages or {_TEXT_BYTES // 1_000_000} MB of text")
    if pages.xfa:
        raise InputError("it is an XFA form; a copy that is printed to PDF can be read")
    if not (sections := await asyncio.to_thread(list, _sections(pages))):
        raise InputError("it has no text but headers and footers; it may be scanned")
    title = "" if _NO_TITLE.search(pages.title) else pages.title
    return Document(title, sections, written=_time(pages.written), fault=_unread(pages))


def _unread(pages: Pages) -> str:
    """A blank page is no fault."""
    numbers = sorted({*pages.partial, *(number for number, text in enumerate(pages.texts, 1) if text is None)})
    return f"it was read, but for scans, pictures or damage on these pages: {page_ranges(numbers)}" if numbers else ""


def _sections(pages: Pages) -> Iterator[Section]:
    entries = defaultdict[int, list[tuple[int, str]]](list)
    for level, title, index in pages.outline:
        entries[index].append((level, title))
    path: tuple[str, ...] = ()
    for index, lines in enumerate(_bodies(pages)):
        places = defaultdict[str, list[int]](list)
        for at in reversed(range(len(lines))):
            places[_key(lines[at])].append(at)
        done, anchor = 0, f"page={index + 1}"
        for level, title in entries[index]:
            same = places[_key(title)]
            while same and same[-1] < done:
                same.pop()
            if same:  # Otherwise the heading is not a line of its own, and is taken to begin here.
                if text := "\n".join(lines[done : same[-1]]).strip():
                    yield Section(path, anchor, text)
                done = same.pop() + 1
            path = (*path[:level], title)
        if text := "\n".join(lines[done:]).strip():
            yield Section(path, anchor, text)


def _bodies(pages: Pages) -> Iterator[list[str]]:
    """Yields each page's lines, without headers, footers and the dotted lines of a table of contents or an index."""
    texts = [(text or "").split("\n") for text in pages.texts]
    edges = [{at % len(lines): _marks(lines[at % len(lines)], n) for at in _EDGE} for n, lines in enumerate(texts)]
    seen = Counter(mark for edge in edges for mark in set().union(*edge.values()))
    starts = {(_key(title), index) for _, title, index in pages.outline}
    chapters = {key for key, _ in starts}

    def is_header(line: str, number: int | None, index: int) -> bool:
        if (_key(line), index) in starts and number is None:
            return False
        # A line that recurs by chance, such as a closing brace, is on few of the pages.
        by_chance = number is None and _key(line) not in chapters
        return seen[line, number] >= max(_REPEATS, len(texts) / 3 if by_chance else 0)

    for index, (lines, edge) in enumerate(zip(texts, edges, strict=True)):
        headers = {at for at, marks in edge.items() if any(is_header(*mark, index) for mark in marks)}
        yield [line for at, line in enumerate(lines) if at not in headers and not _CONTENTS_LINE.search(line[-40:])]


def _marks(line: str, index: int) -> set[tuple[str, int | None]]:
    """A header is the same on each page, but for a number at one end that goes up with the pages."""
    marks: set[tuple[str, int | None]] = {(line, None)}
    for number in re.finditer(r"^\W{0,2}\d{1,4}\b|\b\d{1,4}(?=(?: ?(?:/|of) ?\d{1,4})?\W{0,2}$)", line):
        marks.add((line[: number.start()] + line[number.end() :], int(re.sub(r"\D", "", number[0])) - index))
    return marks


def _key(heading: str) -> str:
    return re.sub(r"\W", "", _NUMBERING.sub("", heading.casefold().strip())) or heading


def _time(written: str) -> float:
    with suppress(ValueError):
        return max(
            datetime.strptime(written.removeprefix("D:")[:8], "%Y%m%d").replace(hour=12, tzinfo=UTC).timestamp(), 0
        )
    return 0
