"""No text makes a function that reads it work more than in step with its length. See `tests/fakes/work.py`."""

import random
import re
import unicodedata

import pytest
import regex

from benchmarks.text_cost.readers import readers
from benchmarks.text_cost.shapes import shapes
from bot.domain.transcript import clipped
from tests.fakes.work import meter

__all__ = ["meter"]

SHAPES = shapes(seed=0, mixtures=3)
ALWAYS = [*map(ascii, (" ", "a", "`", "\u0301\u0316", "🇰🇷")), "'{' then 'a'"]
BUDGET = 700_000  # work for one reader: cheap ones get every shape, and costly ones a seeded sample
MOST_GROWTH = 6.5  # for four times the text: linear work gives 4, and quadratic work 16


def too_steep(meter, read, names, size=200):
    found, spent = [], 0
    for name in names:
        if spent < BUDGET or name in ALWAYS:
            short, long = (meter.of(read, SHAPES[name](length)) for length in (size, 4 * size))
            found += [name] * (long > MOST_GROWTH * (short + size))
            spent += short + long
    return found


@pytest.mark.parametrize("name", readers())
def test_work_grows_in_step_with_the_text(meter, name):
    reader, others = readers()[name], random.Random(name).sample(list(SHAPES), len(SHAPES))
    assert too_steep(meter, reader.read, dict.fromkeys([*ALWAYS, *others]), reader.linear_from) == []


@pytest.mark.parametrize(
    ("read", "unit"),
    [
        (lambda text: unicodedata.normalize("NFKC", text), "\u0301\u0316"),
        (lambda text: regex.findall(r"[^\n][ \t]*+```", text), " "),
        (lambda text: regex.findall(r"\X", text), "🇰🇷"),
        (lambda text: re.search(r"\s+$", text), "\n"),
        (lambda text: re.sub(r"(?:<a)+>", "", text), "<a"),
        (lambda text: [text[:end].lower() for end in range(len(text))], "1"),
    ],
)
def test_quadratic_work_is_noticed(meter, read, unit):
    assert ascii(unit) in too_steep(meter, read, [ascii(unit)])


def test_a_blank_middle_does_not_make_shortening_count_again_and_again():
    counted = []

    def count(text):
        counted.append(len(text))
        return len(text.split())

    assert 0 < count(clipped("word " * 1001 + " " * 100_000, 1000, count)) <= 1000
    assert sum(counted) < 100_000
