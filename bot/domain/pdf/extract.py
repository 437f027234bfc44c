"""The program that `process.py` runs: a PDF on stdin, its pages' text as JSON on stdout."""

import json
import sys
from contextlib import suppress
from pathlib import Path


def _limit_process(memory: int, seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        # The limit on CPU time ends this process even if the bot was killed. A core dump would hold the file's text.
        for kind, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # a lower limit is in force, or macOS refuses one on memory
                resource.setrlimit(kind, (most, most))


def _extract(data: bytes, most_pages: int, most_bytes: int) -> dict[str, object]:
    import pypdfium2

    from bot.domain.pdf.page import read_page

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        encrypted = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return {"error": "encrypted" if encrypted else "broken"}
    settings = pypdfium2.raw.FPDF_FORMFILLINFO(version=2)  # It must live as long as the form does.
    form = pypdfium2.raw.FPDFDOC_InitFormFillEnvironment(document, settings)
    texts: list[str | None] = []
    partial = []
    for index in range(min(len(document), most_pages)):
        text, lacking = read_page(document, index, form)
        if text and lacking:
            partial.append(index + 1)
        texts.append(text and text[: most_bytes + 1])  # one more, so that a cut shows
        if text and (most_bytes := most_bytes - len(text.encode())) < 0:
            break
    pypdfium2.raw.FPDFDOC_ExitFormFillEnvironment(form)
    xfa = document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL
    return {
        "texts": texts,
        "count": len(document),
        "partial": partial,
        "xfa": xfa,
        "files": document.count_attachments(),
    }


def main() -> None:
    library_folder, *numbers = sys.argv[1:]
    most_pages, most_bytes, memory, seconds = map(int, numbers)
    _limit_process(memory, seconds)
    sys.path += [library_folder, str(Path(__file__).parents[3])]
    try:
        report = _extract(sys.stdin.buffer.read(), most_pages, most_bytes)
    except ImportError:
        report = {"error": "library"}
    sys.stdout.write(json.dumps(report))


if __name__ == "__main__":
    main()
