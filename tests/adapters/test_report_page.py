"""The report's page and its chart."""

import base64
import hashlib
import io
from dataclasses import replace

import pytest
from matplotlib.colors import to_rgba
from matplotlib.image import imread
from selectolax.lexbor import LexborHTMLParser

from adapters.charts.parts import PARTS, average_before, axis_top
from adapters.charts.questions import draw_questions
from adapters.report_page import page
from bot.domain.report import Bar, Counts, Figures, Quote, RatedDown, Report, Topic

DAY, START = 86_400, 1_782_000_000
EMPTY = Report(START, START + 7 * DAY, "Asia/Seoul", Figures())
BARS = tuple(Bar(START + day * DAY, f"Day {day}", Counts(6, 3, 1)) for day in range(7))
WEEK = replace(EMPTY, figures=Figures(42, 21, 7), before=Figures(80, 0, 11), bars=BARS)


def quoting(text="Why?", link=""):
    quote = Quote(text, START, link, text)
    parts = {"waiting": (quote,), "rated_down": (RatedDown(quote, 1),), "topics": (Topic(text, 2, 1, (quote,)),)}
    return LexborHTMLParser(page(replace(WEEK, notes=(text,), **parts)))


def test_members_text_stays_text():
    text = """</p></style><script>alert(1)</script><img src="https://example.com/x"> &amp; {{ 7 * 7 }} [a](b)"""
    shown = quoting(text)
    assert [one.text() for one in shown.css(".quote")] == [text] * 3
    assert [one.tag for one in shown.css("*")] == [one.tag for one in quoting().css("*")]


@pytest.mark.parametrize(
    ("link", "linked"),
    [
        ('https://example.com/a?b=1&c="onclick="x', True),
        ("javascript:alert(1)//https://example.com", False),
        ("file:///report.html", False),
        ("//example.com", False),
        ("", False),
    ],
)
def test_only_a_web_address_becomes_a_link(link, linked):
    assert [one.attributes for one in quoting(link=link).css("a")] == [{"href": link, "rel": "noreferrer"}] * 3 * linked


@pytest.mark.parametrize("report", [EMPTY, WEEK, replace(WEEK, before=Figures(), bars=BARS[:1])])
def test_the_page_allows_its_own_style_and_nothing_else(report):
    shown = LexborHTMLParser(page(report))
    digest = base64.b64encode(hashlib.sha256(shown.css_first("style").text().encode()).digest()).decode()
    policy = shown.css_first("meta[http-equiv=Content-Security-Policy]").attributes["content"]
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not shown.css("script, link, [src], [style]")


def test_the_period_before_is_drawn_as_its_average_for_a_whole_bar():
    starts = [START + (day - 0.5) * DAY for day in range(8)]
    report = replace(WEEK, bars=tuple(Bar(start, "", Counts(1)) for start in starts))
    assert (average_before(report), axis_top(report)) == (13, 16)


def test_the_chart_is_opaque_and_gives_each_part_its_share():
    pixels = imread(io.BytesIO(draw_questions(WEEK)))
    bars = pixels[len(pixels) // 2 :]
    people, bot, nobody = ((abs(bars - to_rgba(part.colour)).max(axis=2) < 0.01).sum() for part in PARTS)
    assert pixels[..., 3].min() == 1
    assert people / bot == pytest.approx(2, rel=0.1)
    assert 0 < nobody < bot / 3
