from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.facts import names
from bot.domain.text.terms import terms
from bot.memory.search.dates import periods

THURSDAY = datetime(2024, 3, 14, 20, tzinfo=UTC).timestamp()  # already Friday in Seoul


def days(text, timezone="UTC"):
    found = periods(text, THURSDAY, timezone)[0]
    return [tuple(f"{datetime.fromtimestamp(end, ZoneInfo(timezone)):%Y-%m-%d}" for end in span) for span in found]


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("paints", "Painting!"),
        ("buy", "we bought it"),
        ("cafe", "the Café’s door"),
        ("ABC", "ａｂｃ"),
        ("수영", "내일 수영을가야지"),
        ("밥", "밥을 먹었다"),
        ("猫", "我的猫很胖"),
        ("東京", "明日は東京へ行きます"),
        ("ラーメン", "ﾗｰﾒﾝが好き"),
        ("दिल्ली", "मैं दिल्ली में हूँ"),
        ("limit", "rate_limit"),
        ("C++", "we use c++17."),
        ("C++", "Ｃ＋＋を使う"),
        ("C#", "C♯ minor"),
        ("C#", "(C#10)"),
        ("C", "C/C++"),
        (".NET", "ASP.NET Core"),
        (".net", "C#/.NET"),
        ("notepad", "Notepad++"),
        ("Disney", "on Disney+ tonight"),
        ("Mina", "Mina#2"),
        ("issue 12", "issue#12"),
        ("x y", "x+y"),
        ("net", "irc.example.net"),
        ("net", "well...net income"),
    ],
)
def test_a_word_is_found_in_its_other_forms(asked, said):
    assert terms(asked)
    assert set(terms(asked)) <= set(terms(said))


NAMES = ["C", "C++", "C#", "F", "F#", "A+", "B", "B+", "g++", ".NET", "net"]


@pytest.mark.parametrize("split", [terms, names.words])
@pytest.mark.parametrize("sentence", ["{}", "I like {}.", "{}을 배워요", "**{}**, mostly"])
def test_a_symbol_makes_another_word(split, sentence):
    found = [[said for said in NAMES if set(split(asked)) & set(split(sentence.format(said)))] for asked in NAMES]
    assert found == [[name] for name in NAMES]


def test_stop_words_and_search_operators_are_no_terms():
    assert terms("""I didn't do it AND "that" OR (it's) NOT * ^ :""") == []


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("yesterday", "2024-03-13", "2024-03-14"),
        ("the day before yesterday", "2024-03-12", "2024-03-13"),
        ("last Tuesday", "2024-03-12", "2024-03-13"),
        ("last Thursday", "2024-03-07", "2024-03-08"),
        ("last week", "2024-03-04", "2024-03-11"),
        ("last weekend", "2024-03-09", "2024-03-11"),
        ("this month", "2024-03-01", "2024-04-01"),
        ("three months ago", "2023-12-01", "2024-01-01"),
        ("in the last 2 days", "2024-03-12", "2024-03-15"),
        ("last May", "2023-05-01", "2023-06-01"),
        ("on 25 May, 2022", "2022-05-25", "2022-05-26"),
        ("on May 25th 2022", "2022-05-25", "2022-05-26"),
        ("2022-05-25", "2022-05-25", "2022-05-26"),
        ("the last week of August 2023", "2023-08-01", "2023-09-01"),
        ("in 2021", "2021-01-01", "2022-01-01"),
        ("2022년 5월 25일에", "2022-05-25", "2022-05-26"),
        ("어제 뭐 했지", "2024-03-13", "2024-03-14"),
    ],
)
def test_days_are_read_as_people_write_them(text, first, after):
    assert days(f"what was decided {text}?") == [(first, after)]


@pytest.mark.parametrize("text", ["on 3 may mina left", "the may 3 meeting", "3 may?", "minutes 3 May meeting"])
def test_may_is_a_month_where_the_words_around_it_say_so(text):
    assert days(text)[0] == ("2023-05-03", "2023-05-04")


def test_yesterday_is_the_time_zones_own():
    assert days("yesterday", "Asia/Seoul") == [("2024-03-14", "2024-03-15")]


def test_a_date_without_a_year_may_be_in_any_past_year():
    assert days("in June")[:2] == [("2023-06-01", "2023-07-01"), ("2022-06-01", "2022-07-01")]


VERBS = [
    "This may be a dumb question", "python 3 may break it", "3.11 may. Or not", "logging in may fail",
    "May 3 people join?", "we march 5 miles", "this march took long", "I sat in the sun",
    "this may, or may not, work", "step 4 may, however, fail", "one of the 2 may be wrong",
]  # fmt: skip


@pytest.mark.parametrize("text", ["may I march?", "30 February 2023", "2023-13-45", "next Friday", "room 2021", *VERBS])
def test_what_only_looks_like_a_past_date_is_none(text):
    assert days(text) == []


PIECES = ["last", "in", "past", "999", "0", "31", "1900", "years", "months", "ago", "feb", "월", "İ", "-", "few"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=6))
def test_any_words_about_time_give_spans_that_run_forward(words):
    assert all(start < end for start, end in periods(" ".join(words), THURSDAY, "Asia/Seoul")[0])
