"""Lays out a PDF's pages as one text, and says what is missing from it."""

from itertools import groupby

from bot.domain import limits
from bot.pdf.process import BROKEN, Pages, UnreadPdfError, extract_pages

_TEXT_LIMIT = f"text is read up to {limits.TEXT_FILE_BYTES:,} bytes a message"


async def read_pdf(data: bytes, most_bytes: int) -> tuple[str, int]:
    if most_bytes <= 0:
        raise UnreadPdfError(_TEXT_LIMIT)
    pages = await extract_pages(data, most_bytes)
    require_text(pages)
    body, remarks = bytearray(), []
    for number, text in enumerate(pages.texts, 1):
        if not text:
            continue
        body += (f"\n[page {number}]\n{text}" if pages.count > 1 else f"\n{text}").encode()
        if len(body) > most_bytes:
            remarks.append(f"[cut off in page {number} of {pages.count:,}; {_TEXT_LIMIT}]")
            break
    if not remarks and len(pages.texts) < pages.count:
        remarks.append(f"[only the first {len(pages.texts)} of {pages.count:,} pages are read]")
    for label, missing in (("pages without text, perhaps scanned", ""), ("damaged pages", None)):
        if numbers := [number for number, text in enumerate(pages.texts, 1) if text == missing]:
            remarks.append(f"[{label}: {page_ranges(numbers)}]")
    if stamped := [number for number in pages.partial if pages.texts[number - 1]]:
        remarks.append(f"[pages that are mostly a picture or a scan, which is not read: {page_ranges(stamped)}]")
    if pages.xfa:
        remarks.append("[this is an XFA form, whose contents are not read; a copy that is printed to PDF can be read]")
    if pages.files:
        remarks.append(f"[files embedded in it, which are not read: {pages.files:,}]")
    kept = body[:most_bytes]
    # The remarks come first, since a prompt may have no room for the end.
    return ("\n".join(remarks) + kept.decode(errors="ignore")).strip(), len(kept)


def require_text(pages: Pages) -> None:
    if not any(pages.texts):
        if None in pages.texts:
            raise UnreadPdfError(BROKEN)
        where = f" in its first {len(pages.texts)} pages" if len(pages.texts) < pages.count else ""
        raise UnreadPdfError(f"no text was found{where}; it may be scanned")


def page_ranges(numbers: list[int]) -> str:
    """Writes page numbers as in "2, 5-7"."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
