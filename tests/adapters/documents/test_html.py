"""A web page's headings, anchors, code and tables survive, and its theme does not."""

import pytest

from adapters.documents.html import read_html
from bot.domain.documents import Document
from bot.domain.errors import InputError

ADDRESS = "https://docs.example.org/guide/page.html"
CODE = "```\nif a:\n\n    b\n```"


def read(body: str, head: str = "") -> Document:
    return read_html(f"<html lang=en><head>{head}</head><body>{body}</body></html>", ADDRESS)


def text_of(content: str) -> str:
    return "\n".join(section.text for section in read(f"<main>{content}</main>").sections)


@pytest.mark.parametrize(
    "heading",
    [
        '<h2 id="codes">Codes<a class="hash-link" href="#codes">\u200b</a></h2>',
        '<section id="codes"><span id="old"></span><h2>Codes</h2>',
        '<div class="section" id="s-codes"><h2>Codes<a class="headerlink" href="#codes">¶</a></h2>',
        '<a name="codes"></a>\n<h2>Codes</h2>',
        '<h2><a name="codes">Codes</a></h2>',
        '<h2 id="codes"><a class="header-anchor" href="#codes">Codes</a></h2>',
    ],
)
def test_a_heading_keeps_its_anchor_wherever_the_theme_puts_it(heading: str) -> None:
    document = read(f"<main><h1>Lockers</h1><p>Two sizes.</p>{heading}<p>Four\ndigits.</p></main>")
    assert document.title == "Lockers"
    assert [(section.headings, section.anchor, section.text) for section in document.sections] == [
        ((), "", "Two sizes."),
        (("Codes",), "codes", "Four digits."),
    ]


def test_an_api_entry_is_a_section_that_ends_with_its_description() -> None:
    def entry(name: str, body: str) -> str:
        short = name.rpartition(".")[2]
        return f'<dl><dt class="sig" id="{name}"><span class="descname">{short}</span>()</dt><dd>{body}</dd></dl>'

    nested = entry("gym.Locker", f"<p>A box.</p>{entry('gym.Locker.open', 'Opens it.')}<p>It is steel.</p>")
    document = read(f'<main><h2 id="api">API</h2>{nested}<p>That is all.</p><h2>Closed on Monday</h2></main>')
    assert [(section.headings, section.anchor, section.text) for section in document.sections] == [
        (("API", "gym.Locker"), "gym.Locker", "Locker()\n\nA box."),
        (("API", "gym.Locker", "gym.Locker.open"), "gym.Locker.open", "open()\n\nOpens it."),
        (("API", "gym.Locker"), "gym.Locker", "It is steel."),
        (("API",), "api", "That is all."),
        (("Closed on Monday",), "", "Closed on Monday"),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<pre>if a:\n\n    b\n</pre><button>Copy</button>", CODE),
        ("<pre><span class=token-line>if a:<br></span><br><span class=token-line>    b<br></span></pre>", CODE),
        ("<pre><div>if a:</div><div></div><div>    b</div></pre>", CODE),
        ("<table><tr><td class=linenos><pre>1\n2\n3</pre><td><pre>if a:\n\n    b</pre></table>", CODE),
        (
            "<div><div class=tabbed-labels><label>Linux</label><label>Mac</label></div>"
            "<div><div class=tabbed-block>apt</div><div class=tabbed-block>brew</div></div></div>",
            "Linux:\n\napt\n\nMac:\n\nbrew",
        ),
        (
            "<div><ul role=tablist><li role=tab>Linux<li role=tab>Mac</ul>"
            "<div><div role=tabpanel>apt</div><div role=tabpanel hidden>brew</div></div></div>",
            "Linux:\n\napt\n\nMac:\n\nbrew",
        ),
        (
            "<table><tr><th>Size<th>Fee<tr><td rowspan=2>Large<td>4<tr><td>5</table>",
            "| Size | Fee |\n| --- | --- |\n| Large | 4 |\n| Large | 5 |",
        ),
        (
            '<a href="other.html">Rules</a>, <a href="a.zip">kit</a>, <a href="https://forms.example.com/1">join</a>',
            "Rules, [kit](https://docs.example.org/guide/a.zip), [join](https://forms.example.com/1)",
        ),
        (
            '<nav>a</nav><p hidden>b</p><p style="color: red; display: none">c</p><div class=cookie-banner>d</div>'
            '<script>e</script><footer>f</footer><img alt="A map" src="data:image/png;base64,AAAA">',
            "A map",
        ),
        ("<section id=cookie-consent><p>Ask first.</p></section>", "Ask first."),
        ("<table><tr><td><h2>Hours</h2>Six.<td>Daily.<tr><td>Free.</table>", "Six.\n\nDaily.\n\nFree."),
        ('<a href="https://example.com/a"><h2>Card</h2><p>Join.</p></a>', "Join.\n\nhttps://example.com/a"),
        ("<div>" * 400 + "deep", "deep"),
    ],
    ids=lambda value: value[:30],
)
def test_the_text_is_what_a_reader_sees(content: str, expected: str) -> None:
    assert text_of(content) == expected


def test_a_page_without_a_main_element_loses_its_menus_but_not_its_lists_of_links() -> None:
    def links(*names: str) -> str:
        return "<ul>" + "".join(f'<li><a href="{name}">{name}</a>' for name in names) + "</ul>"

    document = read(f"{links('a', 'b', 'c')}<h2>Doors</h2>{links('north', 'south', 'east')}<div id=footer>Legal</div>")
    assert [section.text for section in document.sections] == ["- north\n- south\n- east"]
    assert len(document.links) == 6 and document.unmarked


def test_the_head_gives_the_base_the_canonical_address_and_the_date() -> None:
    document = read(
        '<a href="a#x">a</a><a href="b" rel="nofollow">b</a><a href="http://[">c</a><a href>d</a>',
        '<base href="/v2/"><link rel=canonical href="page"><meta name=last-modified content="2024-01-01T01:00+01:00">',
    )
    assert document.links == ["https://docs.example.org/v2/a"]
    assert document.canonical == "https://docs.example.org/v2/page"
    assert document.written == 1704067200


@pytest.mark.parametrize(
    ("meta", "sections", "links"),
    [
        ('name=ROBOTS content="noindex, follow"', 0, ["a"]),
        ("name=robots content=nofollow", 1, []),
        ('http-equiv=refresh content="0; URL=new"', 0, ["new", "a"]),
    ],
)
def test_robots_rules_and_redirects_are_obeyed(meta: str, sections: int, links: list[str]) -> None:
    document = read('<p>See <a href="a">this</a>.</p>', f"<meta {meta}>")
    assert len(document.sections) == sections
    assert [link.rpartition("/")[2] for link in document.links] == links


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<div id="app"></div><script src="a.js"></script>', "JavaScript"),
        ("<h1>Docs</h1><p>Please enable JavaScript.</p><script></script>", "JavaScript"),
        ("<main><h1>Welcome</h1><form><input type=password></form></main>", "login"),
        ("<div>" * 2000 + "deep", "nested"),
    ],
    ids=["application", "notice", "login", "deep"],
)
def test_a_page_that_cannot_be_read_is_refused_with_the_cause(body: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read(body)
