"""The program that `process.py` runs: a PDF on stdin, its pages' text as JSON on stdout. It imports none of the bot."""

import json
import re
import sys
from contextlib import closing, suppress
from typing import Any

# Controls, soft hyphens, and U+FFFE, which PDFium puts where a word was split over two lines.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\ufffe\uffff]")


def _limit_process(memory: int, seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        # The limit on CPU time ends this process even if the bot was killed. A core dump would hold the file's text.
        for kind, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # a lower limit is in force, or macOS refuses one on memory
                resource.setrlimit(kind, (most, most))


def _page_text(document: Any, index: int) -> str | None:
    """None if the page is damaged."""
    import pypdfium2

    try:
        with closing(document[index]) as page:  # what was typed into a form becomes part of the page
            pypdfium2.raw.FPDFPage_Flatten(page, pypdfium2.raw.FLAT_NORMALDISPLAY)
        with closing(document[index]) as page:
            found = page.get_textpage().get_text_range().replace("\r\n", "\n")
    except pypdfium2.PdfiumError:
        return None
    text = _NOT_TEXT.sub("", found)
    # A font that does not say which letters it draws gives mostly controls.
    return text.strip() if len(text) * 2 > len(found) else ""


def _extract(data: bytes, most_pages: int, most_bytes: int) -> dict[str, object]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        encrypted = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return {"error": "encrypted" if encrypted else "broken"}
    texts: list[str | None] = []
    for index in range(min(len(document), most_pages)):
        text = _page_text(document, index)
        texts.append(text and text[: most_bytes + 1])  # one more, so that a cut shows
        if text and (most_bytes := most_bytes - len(text.encode())) < 0:
            break
    return {"texts": texts, "count": len(document)}


def main() -> None:
    library_folder, *numbers = sys.argv[1:]
    most_pages, most_bytes, memory, seconds = map(int, numbers)
    _limit_process(memory, seconds)
    sys.path.append(library_folder)
    try:
        report = _extract(sys.stdin.buffer.read(), most_pages, most_bytes)
    except ImportError:
        report = {"error": "library"}
    sys.stdout.write(json.dumps(report))


if __name__ == "__main__":
    main()
