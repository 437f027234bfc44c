"""Markdown, MDX, reStructuredText, text and PDF become sections with their headings and anchors."""

import pytest

from adapters.documents.convert_text import read_text
from adapters.documents.markdown import read_markdown
from adapters.documents.mdx import read_mdx
from adapters.documents.pdf import read_pdf
from adapters.documents.plain import read_plain
from bot.domain.documents import Fetched
from bot.domain.errors import InputError
from tests.bot.pdf.pdfs import PICTURE, pdf


def parts(document):
    return [(" > ".join(section.headings), section.anchor, section.text) for section in document.sections]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_markdown_is_cut_at_its_headings_and_nowhere_else(newline):
    page = (
        "Gym\n===\nOpen daily.\n\nLockers\n---\n```sh\n# not a heading <b>\\.\n```\n<!--\n# Old\n-->\n"
        '### The `pin` *code* {#pin}\nFour digits.\n## Fees<a name="fees_1"></a>\nNone\\.\n'
        '<h2 align="center">Rules</h2>\n\n### No running\n'
    )
    document = read_markdown(page.replace("\n", newline))
    assert document.title == "Gym"
    assert parts(document) == [
        ("", "", "Open daily."),
        ("Lockers", "lockers", "```sh\n# not a heading <b>\\.\n```"),
        ("Lockers > The pin code", "pin", "Four digits."),
        ("Fees", "fees_1", "None."),
        ("Rules > No running", "no-running", "No running"),
    ]


@pytest.mark.parametrize(
    ("media_type", "anchors"),
    [
        ("", ["q--a", "q--a-1", "café-v20", "설치-방법"]),
        ("text/markdown; variant=mkdocs", ["q-a", "q-a_1", "cafe-v20", "_1"]),
    ],
)
def test_anchors_are_those_of_the_site_builder(media_type, anchors):
    page = "## Q & A\na\n## Q & A\nb\n## Café v2.0\nc\n## 설치 방법\nd"
    assert [section.anchor for section in read_markdown(page, "", media_type).sections] == anchors


@pytest.mark.parametrize(
    ("top", "title", "text"),
    [
        ('---\ntitle: "Set up"\ntags:\n  - a\n---\n', "Set up", "Body"),
        ("\ufeff---\ntitle: Setup: Linux\ntags: [a\n---\n", "Setup: Linux", "Body"),
        ("+++\ntitle = 'Set up'\n+++\n", "Set up", "Body"),
        ("---\ntitle: Set up\n\n", "Set up", "Body"),
        ("---\nRead this first.\n\n---\n", "", "---\nRead this first.\n\n---\nBody"),
    ],
)
def test_front_matter_gives_the_title_even_when_it_is_broken(top, title, text):
    document = read_markdown(f"{top}Body")
    assert (document.title, parts(document)) == (title, [("", "", text)])


def test_front_matter_dates_a_page_and_keeps_a_draft_out():
    assert read_markdown("---\ndate: 2020-01-01\nlast_update:\n  date: 2024-01-01\n---\na").written == 1704110400
    assert not read_markdown("---\ndraft: true\n---\nNext year's prices").sections


@pytest.mark.parametrize(
    ("prose", "shown"),
    [
        ("See [this](a.md) and [that][1].\n\n[1]: https://a.org/b", "See this and [that](https://a.org/b)."),
        (f"[![Build](b.svg)](https://a.org/{'x' * 80})", "Build"),
        ("Use <kbd>Tab</kbd> &amp; <your-key> in `<b>\\.` or a[0][1]", "Use Tab & <your-key> in `<b>\\.` or a[0][1]"),
        ('!!! warning "Hot"\n    Wait\\.', "Warning Hot:\n    Wait."),
        (":::tip[Fast]\nRun.\n:::", "Tip Fast:\nRun."),
        ("> ```\n> # <b>\n> ```\n\n> Said\n---", "> ```\n> # <b>\n> ```\n\n> Said\n---"),
        ("Paid[^1]\n\n[^1]: Yearly", "Paid[^1]\n\n[^1]: Yearly"),
        ("| a \\| b    | c |\n|--------|---|", "| a \\| b | c |\n|---|---|"),
    ],
)
def test_prose_keeps_what_a_reader_sees(prose, shown):
    assert parts(read_markdown(prose)) == [("", "", shown)]


def test_links_are_made_absolute():
    links = read_markdown("- [A](a.md): one\n- [B](https://b.org/x_(y))\n- [C](//[)", "https://a.org/d/llms.txt").links
    assert links == ("https://a.org/d/a.md", "https://b.org/x_(y)")


def test_mdx_loses_its_imports_and_components_but_not_their_text():
    page = (
        "import Tabs from '@theme/Tabs';\nimport {\n  A,\n} from 'a';\n\n## import data {/* #in */}\n\n"
        '<Tabs values={[{a: 1}]} on={() => 1 > 0}>\n  <TabItem label="Linux">\n    Use `<A />`.\n'
        "    ```js\n    import a from 'a';\n    ```\n  </TabItem>\n</Tabs>\n{/*\n## Old\nGone\n*/}\n"
    )
    [(heading, anchor, text)] = parts(read_mdx(page))
    assert (heading, anchor) == ("import data", "in")
    assert " ".join(text.split()) == "Linux: Use `<A />`. ```js import a from 'a'; ```"


def test_plain_text_is_kept_as_it_is():
    document = read_plain("Rules\n=====\n# one <b>\n\nFees\n----\na\\.b")
    assert (document.title, parts(document)) == ("Rules", [("", "", "# one <b>"), ("Fees", "", "a\\.b")])


def test_sphinx_markup_keeps_its_text_and_reads_no_file(tmp_path, capfd):
    (secret := tmp_path / "secret").write_text("hunter2")
    page = (
        f"Gym\n===\n\nThe lockers\n-----------\n\n.. include:: {secret}\n\n.. raw:: html\n   :file: {secret}\n\n"
        f".. csv-table::\n   :file: {secret}\n\n.. py:function:: lock(pin)\n   :async:\n\n"
        "   See :ref:`the desk <desk>` and :py:meth:`~gym.Door.open`.\n\n.. versionadded:: 2.1\n   Long pins.\n\n"
        ".. code-block:: sh\n   :linenos:\n\n   lock *a*\n\n== ==\nmisaligned table\n== ==\n"
    )
    document = read_text("rst", Fetched("gym.rst", page.encode()))
    [(heading, anchor, text)] = parts(document)
    assert (document.title, heading, anchor) == ("Gym", "The lockers", "the-lockers")
    for words in (
        "lock(pin)",
        "See the desk and `open`.",
        "version 2.1 Long pins.",
        "```\nlock *a*\n```",
        "misaligned",
    ):
        assert words in text
    assert "hunter2" not in text and capfd.readouterr().err == ""


async def test_a_long_pdf_is_cut_at_its_outline_and_pages_without_its_headers():
    pages = [f"Gym manual\nRule {n * n} holds.\nPage {n} of 120" for n in range(1, 121)]
    pages[110] = "Gym manual\nThe last rule.\n7.1 Lockers\nFour digits.\nPage 111 of 120"
    outline = [b"<< /First 5 0 R /Last 5 0 R >>", b"<< /Title (Lockers) /Parent 4 0 R /Dest [226 0 R /Fit] >>"]
    found = parts(await read_pdf(pdf(*pages, more=outline, catalog=b"/Outlines 4 0 R")))
    assert found[110:113] == [
        ("", "page=111", "The last rule."),
        ("Lockers", "page=111", "Four digits."),
        ("Lockers", "page=112", "Rule 12544 holds."),
    ]


@pytest.mark.parametrize(
    ("data", "cause"), [(pdf(PICTURE), "scanned"), (pdf("a", password="b"), "encrypted")], ids=[1, 2]
)
async def test_an_unreadable_pdf_names_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        await read_pdf(data)
