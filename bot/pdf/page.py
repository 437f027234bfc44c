"""Reads the pages of a PDF, with each annotation at its place in the text."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby, islice
from typing import Any

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, PdfTextPage, raw

from bot.pdf.annotations import Annotation, take_annotations

# Controls, soft hyphens, and U+FFFE, which PDFium puts where a word was split over two lines.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\ufffe\uffff]")
# Some fonts name a ligature by its one Unicode character, and PDFium spells those out in the right order.
_LIGATURES = {unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB1D, 0xFEFD)}
_STAMP_CHARACTERS = 1000  # A scan with more text than this has been through OCR.
_OBJECTS = 5000  # A drawing may have millions, and a scan has few.
_OUTLINE_ENTRIES = 20_000
_TITLE_CHARACTERS = 300


def read_pages(data: bytes, most_pages: int, most_bytes: int) -> dict[str, object]:
    try:
        document = PdfDocument(data)
    except PdfiumError as error:
        encrypted = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        return {"error": "encrypted" if encrypted else "broken"}
    settings = raw.FPDF_FORMFILLINFO(version=2)  # It must live as long as the form does.
    form = raw.FPDFDOC_InitFormFillEnvironment(document, settings)
    texts: list[str | None] = []
    partial = []
    for index in range(min(len(document), most_pages)):
        text, lacking = _read_page(document, index, form)
        if lacking:
            partial.append(index + 1)
        texts.append(text and text[: most_bytes + 1])  # One more character shows that the text was cut.
        if text and (most_bytes := most_bytes - len(text.encode())) < 0:
            break
    raw.FPDFDOC_ExitFormFillEnvironment(form)
    xfa = document.get_formtype() == raw.FORMTYPE_XFA_FULL
    return {
        "texts": texts,
        "count": len(document),
        "partial": partial,
        "xfa": xfa,
        "files": document.count_attachments(),
        "title": _about(document, "Title"),
        "written": _about(document, "ModDate") or _about(document, "CreationDate"),
        "outline": list(islice(_outline(document), _OUTLINE_ENTRIES)),
    }


def _about(document: PdfDocument, key: str) -> str:
    with suppress(UnicodeError):
        return _NOT_TEXT.sub("", document.get_metadata_value(key))[:_TITLE_CHARACTERS].strip()
    return ""


def _outline(document: PdfDocument) -> Iterator[tuple[int, str, int]]:
    for entry in document.get_toc():
        with suppress(UnicodeError):
            if (target := entry.get_dest()) and (index := target.get_index()) is not None:
                yield entry.level, " ".join(_NOT_TEXT.sub("", entry.get_title()).split())[:_TITLE_CHARACTERS], index


def _read_page(document: PdfDocument, index: int, form: Any) -> tuple[str | None, bool]:
    """Returns the text, or None if the page is damaged, and whether most of what it shows may be missing from that."""
    try:
        with closing(document[index]) as page:
            annotations = sorted(take_annotations(page, form))
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)  # Stamps and signatures become part of the page.
        with closing(document[index]) as page:
            text = page.get_textpage()
            letters = _letters(text)
            found = "".join(letters).replace("\r\n", "\n")
            # A font that does not say which letters it draws gives mostly controls.
            if garbled := bool(found) and len(_NOT_TEXT.findall(found)) * 2 >= len(found):
                letters = [""] * len(letters)
            partial = garbled or (len(found) < _STAMP_CHARACTERS and _pictured_share(page) > 1 / 3)
            new = [annotation for annotation in annotations if annotation.words.removeprefix("link: ") not in found]
            whole = _annotated(text, letters, new, page.get_width())
    except PdfiumError:
        return None, False
    # PDFium gives an emoji as two surrogates.
    return _NOT_TEXT.sub("", whole).encode("utf-16", "surrogatepass").decode("utf-16", "ignore").strip(), partial


def _letters(text: PdfTextPage) -> list[str]:
    """PDFium reverses right-to-left text letter by letter, which wrongly swaps the letters of a ligature such as لا."""
    letters = [chr(raw.FPDFText_GetUnicode(text, index)) for index in range(text.count_chars())]

    def glyph(index: int) -> object:
        return text.get_charbox(index) if _runs_leftward(letters[index]) else index

    ordered: list[str] = []
    for _, same in groupby(range(len(letters)), glyph):
        drawn = "".join(letters[index] for index in same)
        ordered += drawn if drawn in _LIGATURES and drawn[::-1] not in _LIGATURES else drawn[::-1]
    return ordered


def _runs_leftward(letter: str) -> bool:
    return not letter.isascii() and unicodedata.bidirectional(letter) in ("R", "AL")


def _annotated(text: PdfTextPage, letters: list[str], annotations: list[Annotation], width: float) -> str:
    """Puts each annotation beside the nearest word on its line, which labels it, or else at the end of the page."""
    before, last = [""] * (len(letters) + 1), []
    for x, y, height, words in annotations:
        if (index := text.get_index(x, y, 2 * width, min(height, 10))) is None:
            last.append((-y, f"\n[{words}]"))
            continue
        left, _, right, _ = text.get_charbox(index)
        index += ((left + right) / 2 < x) != _runs_leftward(letters[index])
        while 0 < index < len(letters) and _in_word(letters[index - 1]) and _in_word(letters[index]):
            index += 1
        before[index] += f"[{words}]"
    return "".join([*map(str.__add__, before, [*letters, ""]), *(words for _, words in sorted(last))])


def _in_word(letter: str) -> bool:
    return letter.isalnum() and unicodedata.east_asian_width(letter) != "W"  # Chinese has no spaces to go on to.


def _pictured_share(page: PdfPage) -> float:
    """A picture is a square of size 1, scaled by its own matrix and by those of the groups that hold it."""
    total = 0.0
    for part in islice(page.get_objects(), _OBJECTS):
        if part.type == raw.FPDF_PAGEOBJ_IMAGE:
            area = 1.0
            while part:
                matrix, part = part.get_matrix(), part.container
                area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
            total += area
    return total / max(float(page.get_width() * page.get_height()), 1)
