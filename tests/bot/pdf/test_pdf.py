import pytest

from bot.attachments import with_attachments
from bot.domain import limits
from bot.domain.messages import Attachment
from tests.bot.pdf.pdfs import HELVETICA, JAPANESE, PICTURE, lines, pdf, stream
from tests.bot.test_attachments import file, said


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


def annotated(page, *annotations, more=()):
    """The objects in `more` are numbered from 4."""
    numbers = b" ".join(b"%d 0 R" % (4 + len(more) + at) for at in range(len(annotations)))
    return pdf(page, page_entries=b"/Annots [%b]" % numbers, more=[*more, *(b"<< %b >>" % one for one in annotations)])


def appearance(text):
    return stream(lines(text), b"/Subtype /Form /BBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>")


def on_line(number, left=200, right=300):
    return b" /Rect [%d %d %d %d]" % (left, 718 - 14 * number, right, 730 - 14 * number)


async def test_fields_boxes_links_and_comments_stand_beside_the_words_that_they_belong_to():
    field, box = b"/Subtype /Widget /FT /Tx ", b"/Subtype /Widget /FT /Btn /AP << /N << /Yes 4 0 R >> >> "
    data = annotated(
        "Name:\nCity:\nCode:\nVegan\nSmoker\nSize:\nguide and more\nFriday",
        field + b"/T (f1) /V (Mina) /AP << /N 4 0 R >>" + on_line(0),
        field + b"/T (f2) /TU (Your city) /V (Busan) /AP << /N 5 0 R >>" + on_line(1),
        b"/Subtype /Widget /Parent 6 0 R" + on_line(2),
        field + b"/T (hidden) /V (no) /F 2" + on_line(2),
        box + b"/T (b1) /V /Yes /AS /Yes" + on_line(3, 55, 67),
        box + b"/T (b2) /V /Off /AS /Off" + on_line(4, 55, 67),
        b"/Subtype /Widget /FT /Ch /Ff 131072 /T (size) /V (m) /Opt [[(s) (Small)] [(m) (Medium)]]" + on_line(5),
        b"/Subtype /Link /A << /S /URI /URI (https://example.com/g) >>" + on_line(6, 72, 95),
        b"/Subtype /StrikeOut /Contents (Monday) /QuadPoints [72 632 110 632 72 620 110 620]" + on_line(7, 72, 110),
        b"/Subtype /Text /T (Joon) /Contents (Looks good)" + on_line(20),
        b"/Subtype /Widget /FT /Btn /T (undrawn) /V /Yes" + on_line(22),
        more=[appearance("Mina"), appearance(""), b"<< /FT /Tx /T (code) /V (4711) /Kids [9 0 R] >>"],
    )
    assert (await read(file("a.pdf", data))).split("\n")[1:] == [
        "Name:[field f1: Mina]",
        "City:[field Your city: Busan]",
        "Code:[field code: 4711]",
        "[ticked box: b1]Vegan",
        "[empty box: b2]Smoker",
        "Size:[field size: Medium]",
        "guide[link: https://example.com/g] and more",
        "Friday[struck out: Friday; comment: Monday]",
        "[comment by Joon: Looks good]",
        "[ticked box: undrawn]",
    ]


STAMP = b"/Subtype /Stamp /Rect [0 0 612 792] /AP << /N 4 0 R >>"
SCAN = "[pages that are mostly a picture or a scan, which is not read: 1]\nPaid"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        pytest.param(pdf(PICTURE + b" " + lines("Paid")), SCAN, id="a scan with a line of text"),
        pytest.param(annotated(PICTURE, STAMP, more=[appearance("Paid")]), SCAN, id="a scan with a stamp"),
        pytest.param(pdf(PICTURE.replace(b"600", b"60") + b" " + lines("Paid")), "Paid", id="a logo"),
        pytest.param(pdf("Wait", catalog=b"/AcroForm << /XFA [] >> /NeedsRendering true"), "[this is an XFA", id="XFA"),
    ],
)
async def test_the_model_is_told_if_the_text_is_not_all_that_a_page_shows(data, text):
    assert (await read(file("a.pdf", data))).startswith(f"[attached file: a.pdf]\n{text}")


@pytest.mark.parametrize("ligature", [b"06440627", b"FEFC"], ids=["two letters", "presentation form"])
async def test_the_letters_of_an_arabic_ligature_keep_their_order(ligature):
    letters = stream(b"begincmap 4 beginbfchar <61> <0645> <62> <%b> <63> <0633> <64> <D83DDE00> endbfchar" % ligature)
    font = HELVETICA.replace(b">>", b"/ToUnicode 4 0 R >>")
    assert await read(file("a.pdf", pdf("abc\nd", font=font, more=[letters]))) == "[attached file: a.pdf]\nسلام\n😀"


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
