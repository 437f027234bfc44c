import pytest

from bot.domain import limits
from bot.domain.attachments import with_attachments
from bot.domain.messages import Attachment
from tests.bot.domain.pdfs import JAPANESE, PICTURE, lines, pdf, stream
from tests.bot.domain.test_attachments import file, said


async def read(*files, takes_images=False):
    return (await with_attachments(said("", *files), takes_images)).text


@pytest.mark.parametrize("takes_images", [False, True])
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("a.pdf", "application/pdf"),
        ("A.PDF", "application/x-download"),
        ("a.pdf", "text/plain"),
        ("a.pdf", "image/png"),
        ("a", "application/x-pdf"),
        ("a", "application/octet-stream"),
        ("a.txt", "text/plain"),
    ],
)
async def test_a_pdf_is_read_however_it_is_labelled(name, label, takes_images):
    text = await read(file(name, pdf("Zoë owes\n5 €"), label), takes_images=takes_images)
    assert text == f"[attached file: {name}]\nZoë owes\n5 €"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        pytest.param(pdf(lines("東京の会議", "utf-16-be"), font=JAPANESE), "東京の会議", id="Japanese"),
        pytest.param(pdf("an inter-\nnational plan"), "an international plan", id="split word"),
        pytest.param(pdf("plan", password=""), "plan", id="encrypted against editing"),
        pytest.param(b"\xef\xbb\xbf\r\n" + pdf("plan"), "plan", id="bytes before the header"),
        pytest.param(pdf("plan").replace(b"startxref\n", b"startxref\n9"), "plan", id="wrong offset"),
    ],
)
async def test_the_text_is_what_a_viewer_shows(data, text):
    assert await read(file("a.pdf", data)) == f"[attached file: a.pdf]\n{text}"


async def test_what_was_typed_into_a_form_is_read():
    field = b"<< /Subtype /Widget /FT /Tx /T (name) /V (Mina) /F 4 /Rect [0 0 612 792] /AP << /N 5 0 R >> >>"
    shown = stream(lines("\nMina"), b"/Subtype /Form /BBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>")
    data = pdf("Name:", page_entries=b"/Annots [4 0 R]", more=[field, shown])
    assert (await read(file("a.pdf", data))).endswith("Name:\nMina")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(pdf("plan", password="secret"), "it is encrypted", id="encrypted"),
        pytest.param(pdf(PICTURE, PICTURE), "no text was found; it may be scanned", id="scanned"),
        pytest.param(pdf(*[PICTURE] * 100, "plan"), "no text was found in its first 100 pages", id="late text"),
        pytest.param(pdf("plan")[:200], "it is broken", id="cut short"),
        pytest.param(pdf("plan").replace(b"/Kids [4", b"/Kids [2"), "it is broken", id="its own page"),
        pytest.param(pdf(), "it is broken", id="no pages"),
        pytest.param(b"", "it is broken", id="empty"),
        pytest.param(b"<html>Not found</html>", "it is broken, or not a PDF", id="a web page"),
    ],
)
async def test_one_that_cannot_be_read_is_named_with_the_cause(data, cause):
    first, rest = (await read(file("a.pdf", data), file("b.txt", b"next"))).split("\n", 1)
    assert first.startswith(f"[unread file: a.pdf; {cause}")
    assert rest == "[attached file: b.txt]\nnext"


async def test_other_files_are_not_taken_for_pdfs():
    text = await read(file("a.md", b"It starts with %PDF-1.4"), file("b.pdf", b"hi", "text/plain"), file("c", b"\0\1"))
    assert text.split("\n") == [
        "[attached file: a.md]",
        "It starts with %PDF-1.4",
        "[attached file: b.pdf]",
        "hi",
        "[unread file: c; only text files, PDFs and images are read]",
    ]


async def test_pages_without_text_are_named():
    assert await read(file("a.pdf", pdf("one", PICTURE, "three", PICTURE, b"", " "))) == (
        "[attached file: a.pdf]\n[pages without text, perhaps scanned: 2, 4-6]\n[page 1]\none\n[page 3]\nthree"
    )


async def test_a_damaged_page_is_named_and_the_others_are_read():
    text = await read(file("a.pdf", pdf("one", "two").replace(b"/Kids [4", b"/Kids [0")))
    assert text == "[attached file: a.pdf]\n[damaged pages: 1]\n[page 2]\ntwo"


async def test_a_long_one_is_read_up_to_the_limit_on_pages():
    text = await read(file("a.pdf", pdf(*(f"text {number}" for number in range(1, 103)))))
    assert text.startswith("[attached file: a.pdf]\n[only the first 100 of 102 pages are read]\n[page 1]\ntext 1\n")
    assert text.endswith("[page 100]\ntext 100")


async def test_its_text_shares_the_limit_with_text_files_and_is_cut_the_same_way_each_time():
    long = file("b.pdf", pdf("one", "é" * 50, "three"))
    files = file("a.txt", b"x" * (limits.TEXT_FILE_BYTES - 30)), long, file("c.txt", b"y"), file("d.pdf", pdf("z"))
    text = await read(*files)
    assert text.split("\n")[2:] == [
        "[attached file: b.pdf]",
        "[cut off in page 2 of 3; text is read up to 256,000 bytes a message]",
        *("[page 1]", "one", "[page 2]", "ééé"),
        "[unread file: c.txt; text files are read up to 256,000 bytes a message]",
        "[unread file: d.pdf; text is read up to 256,000 bytes a message]",
    ]
    assert await read(*files) == text


async def test_pdfs_share_a_limit_on_size_and_one_past_it_is_not_downloaded():
    async def refuse():
        raise AssertionError

    half = pdf("plan", more=[stream(bytes(limits.PDF_BYTES // 2))])
    assert await read(file("a.pdf", half), Attachment("b.pdf", "", len(half), refuse)) == (
        "[attached file: a.pdf]\nplan\n[unread file: b.pdf; PDFs are read up to 10,000,000 bytes a message]"
    )
