import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.text.splitting import split

FAMILY = "👨‍👩‍👧‍👦"
LINK = "[the user guide](https://example.com/a/b?c=d)"
HEADER = "| name | town |\n|---|---|\n"

words = st.sampled_from(["a", "word", "End.", "수영을", "明天去游泳。", FAMILY, "<&>", LINK, "`x = 1`", "y" * 130])
lines = st.lists(words, min_size=1, max_size=12).map(" ".join)
prose = st.lists(lines, min_size=1, max_size=4).map("\n".join)
code = prose.map(lambda body: f"```py\n{body}\n```")
table = st.integers(1, 20).map(lambda rows: HEADER + "\n".join(["| Mina | Ilsan |"] * rows))
replies = st.lists(prose | code | table, min_size=1, max_size=6).map("\n\n".join)
noise = st.lists(st.sampled_from([*"`~|-\n\r []()#*a\u0301.", "```", "\n```\n", "http://", FAMILY])).map("".join)
sizes = st.sampled_from([len, lambda text: len(html.escape(text)), lambda text: len(text.encode("utf-16-le")) // 2])
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def content(text):
    return "".join(re.sub(r"(?m)^```(py)?$", "", text.replace(HEADER, "")).split())


@seeded
@given(replies, st.integers(100, 400), sizes)
def test_parts_fit_keep_everything_and_stand_alone(text, limit, size):
    parts = split(text, limit, size)
    assert all(size(part) <= limit and content(part) for part in parts)
    assert "".join(map(content, parts)) == content(text)
    assert all(len(re.findall(r"(?m)^```", part)) % 2 == 0 for part in parts)
    assert all(HEADER in part for part in parts if "| Mina" in part)
    for whole in (FAMILY, LINK):
        assert sum(part.count(whole) for part in parts) == text.count(whole)


@seeded
@given(noise, st.integers(6, 60), sizes)
def test_any_text_fits_any_limit_and_loses_no_letter(text, limit, size):
    parts = split(text, limit, size)
    assert all(part.strip() and size(part) <= limit for part in parts)
    written = iter("".join(parts))
    assert all(character in written for character in re.sub(r"[\s`~]", "", text))


@seeded
@given(replies, st.integers(100, 300), st.floats(0, 1))
def test_earlier_parts_stay_as_they_are_while_a_reply_grows(text, limit, share):
    settled = split(text[: int(len(text) * share)], limit)[:-1]
    assert split(text, limit)[: len(settled)] == settled


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", []),
        (" \n\t", []),
        ("x" * 30, ["x" * 30]),
        ("x" * 31, ["x" * 30, "x"]),
        ("First paragraph.\n\nNext one\nwith two lines", ["First paragraph.", "Next one\nwith two lines"]),
        ("The first line\n  Two. Three four five", ["The first line", "  Two. Three four five"]),
        ("One sentence here. And one more to go", ["One sentence here.", "And one more to go"]),
        ("one two three four five six seven", ["one two three four five six", "seven"]),
        ("see https://example.com/abcdefghi", ["see", "https://example.com/abcdefghi"]),
        ("Some words first.\n\n# Title\n\nAnd its text", ["Some words first.", "# Title\n\nAnd its text"]),
        ("明" * 19 + "。" + "天" * 20, ["明" * 19 + "。", "天" * 20]),
        ("a" + "🇰🇷" * 20, ["a" + "🇰🇷" * 14, "🇰🇷" * 6]),
        ("```py\nx = 1", ["```py\nx = 1\n```"]),
        ("```py\nx = 1\n``", ["```py\nx = 1\n```"]),
        ("```x``` is inline", ["```x``` is inline"]),
        ("````md\n```\nx\n````", ["````md\n```\nx\n````"]),
        ("```py\nif ready:\n    start_it()\n```", ["```py\nif ready:\n```", "```py\n    start_it()\n```"]),
    ],
)
def test_cuts_fall_where_a_reader_expects_them(text, parts):
    assert split(text, 30) == parts


@pytest.mark.parametrize("unit", ["x", "word ", "[", "|", "a" + " " * 999, "```py\nx\n", "\u0301", "| a |\n|---|\n"])
def test_the_work_grows_in_step_with_the_text(unit):
    def measured(length):
        seen = []
        split(unit * (length // len(unit)), 500, lambda part: seen.append(len(part)) or len(part))
        return sum(seen)

    assert measured(40_000) < 5 * measured(10_000)
