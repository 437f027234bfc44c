"""No text makes a function that reads it work more than in step with its length.

Work is this thread's CPU time, which leaves out waiting for a core, and sees inside regular expressions and C code.
"""

import gc
import random
import re
import time
import unicodedata

import pytest
import regex

from benchmarks.text_cost.readers import readers
from benchmarks.text_cost.shapes import shapes
from bot.domain.transcript import clipped

SHAPES = shapes(seed=0, mixtures=3)
ALWAYS = [*map(ascii, (" ", "a", "`", "\u0301\u0316", "🇰🇷")), "'{' then 'a'"]
BUDGET = 0.15  # CPU seconds for one reader. Cheap ones get every shape, and costly ones a seeded sample.
LONGER = 16
MOST_GROWTH = 48  # Linear work grows 16 times, and quadratic work 256 times.
NOISE = 0.002  # seconds


def work(read, text):
    gc.disable()  # A collection costs what the whole test process holds.
    try:
        start = time.thread_time()
        read(text)
        return time.thread_time() - start
    finally:
        gc.enable()


def too_steep(read, names, size=500):
    """A fault must show at three lengths, since a busy core slows a thread, and a short text may skip a step."""

    def is_steep(shape, length):
        short, long = work(read, shape(length)), work(read, shape(LONGER * length))
        return long > MOST_GROWTH * short + NOISE

    read("The first call may load something.")
    found, until = [], time.thread_time() + BUDGET
    for name in names:
        if name in ALWAYS or time.thread_time() < until:
            work(read, SHAPES[name](size // 10))  # A shape may need a pattern that is compiled on first use.
            found += [name] * all(is_steep(SHAPES[name], length) for length in (size, size + 1, 2 * size))
    return found


@pytest.mark.parametrize("name", readers())
def test_work_grows_in_step_with_the_text(name):
    reader, others = readers()[name], random.Random(name).sample(list(SHAPES), len(SHAPES))
    assert too_steep(reader.read, dict.fromkeys([*ALWAYS, *others]), reader.linear_from) == []


@pytest.mark.parametrize(
    ("read", "unit"),
    [
        (lambda text: unicodedata.normalize("NFKC", text), "\u0301\u0316"),
        (lambda text: regex.findall(r"[^\n][ \t]*+```", text + "\n```"), " "),
        (lambda text: regex.findall(r"\X", text), "🇰🇷"),
        (lambda text: re.search(r"\s+$", text), "\n"),
        (lambda text: re.sub(r"(?:<a)+>", "", text), "<a"),
        (lambda text: [len(text[:end].title()) for end in range(len(text))], "1"),
        (lambda text: ["1y" in text[start:] for start in range(len(text))], "1"),
    ],
)
def test_quadratic_work_is_noticed(read, unit):
    assert ascii(unit) in too_steep(read, [ascii(unit)])


def test_a_blank_middle_does_not_make_shortening_count_again_and_again():
    counted = []

    def count(text):
        counted.append(len(text))
        return len(text.split())

    assert 0 < count(clipped("word " * 1001 + " " * 100_000, 1000, count)) <= 1000
    assert sum(counted) < 100_000
