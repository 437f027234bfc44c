"""Counts tokens with no vocabulary. It errs high against both o200k and cl100k, and least so for English."""

import math
import string
from itertools import filterfalse

_ENGLISH = b"""
a about after again all also always am an and any are as at back be because been before being both but by can could d
day did do does doing don down each even ever every feel first for from get go going good got great had has have he
help her here hey him his how i if in into is it its just keep know last let life like ll look lot love m made make
many may me more most much must my need never new no not now of off oh ok on one only or other our out over own people
re really right s said same see she should so some something still such sure t take than thanks that the their them
then there these they thing things think this those through time to too two up us use ve very want was way we well
were what when where which while who why will with work would yeah yes you your
"""
_COMMON = frozenset(_ENGLISH.split() + _ENGLISH.title().split())  # Each of these is one token.
_PUNCTUATION = string.punctuation.encode()
_CONTROL = bytes([*range(32), 127])


def _table(groups: dict[bytes, bytes], rest: bytes) -> bytes:
    return b"".join(next((mark for group, mark in groups.items() if byte in group), rest) for byte in range(256))


_WORDS = bytes.maketrans(_PUNCTUATION + _CONTROL, b" " * len(_PUNCTUATION + _CONTROL))
_SHAPE = _table(
    {b"aeiouy": b"a", string.ascii_lowercase.encode(): b"c", string.ascii_uppercase.encode(): b"A"}
    | {string.digits.encode(): b"0", b" ": b" "},
    b"u",
)
_LAYOUT = _table({_PUNCTUATION + _CONTROL: b".", b" ": b" ", string.digits.encode(): b"0"}, b"a")
_ASCII_AND_CONTINUATION = bytes(range(0xC0))

# Each pattern adds this much to a word that is not common: a is a vowel, c a consonant, A a capital, 0 a digit.
_SHAPE_COSTS = {b"A": 0.45, b"AA": 0.4, b"aA": 0.8, b"cA": 0.8, b"ccc": 0.5, b"cccc": 1.0, b"aaa": 0.6}
_SHAPE_COSTS |= {b"0": 0.34, b"a0": 1.1, b"c0": 1.1, b"A0": 1.1, b"0a": 0.7, b"0c": 0.7, b"0A": 0.7}
_LAYOUT_COSTS = {b".": 1.0, b" 0": 1.0, b"  ": 0.1, b"  a": 1.0, b"  .": 1.0, b"  0": 1.0}

# The first UTF-8 byte of a character tells how many tokens it takes.
_SCRIPT_COSTS = (
    (range(0xC2, 0xC4), 1.2),  # Latin-1
    (range(0xC4, 0xCE), 2.0),  # other Latin, accents
    (range(0xCE, 0xD0), 1.3),  # Greek
    (range(0xD0, 0xD2), 0.9),  # Cyrillic
    (range(0xD2, 0xD7), 2.1),  # rarer Cyrillic, Armenian
    (range(0xD7, 0xDA), 1.4),  # Hebrew, Arabic
    (range(0xDA, 0xE1), 2.1),  # Persian letters, Indic scripts, Thai
    (range(0xE1, 0xE3), 3.0),  # Georgian, Ethiopic, symbols
    (range(0xE3, 0xEE), 2.1),  # Chinese, Japanese, Korean
    (range(0xEE, 0xF0), 3.0),  # wide forms, private use
    (range(0xF0, 0xF5), 4.0),  # emoji, rare ideographs
)
_BY_FIRST_BYTE = {byte: cost for first_bytes, cost in _SCRIPT_COSTS for byte in first_bytes}
# The first two bytes correct that for quotes and dashes, kana, lone Hangul letters, Devanagari and Thai.
_BLOCK_COSTS = {b"\xe2\x80": -1.4, b"\xe3\x81": -0.8, b"\xe3\x82": -0.8, b"\xe3\x83": -0.8, b"\xe3\x84": 0.9}
_BLOCK_COSTS |= {b"\xe3\x85": 0.9, b"\xe0\xa4": -0.6, b"\xe0\xa5": -0.6, b"\xe0\xb8": -0.8, b"\xe0\xb9": -0.8}


def estimate(text: str) -> int:
    data = text.encode(errors="surrogatepass")
    total = _word_tokens(data) + _pattern_tokens(data.translate(_LAYOUT), _LAYOUT_COSTS)
    if not text.isascii():
        total += sum(map(_BY_FIRST_BYTE.__getitem__, data.translate(None, _ASCII_AND_CONTINUATION)))
        total += _pattern_tokens(data, _BLOCK_COSTS)
    return min(math.ceil(total) + 1, len(data))  # No token is shorter than a byte.


def _word_tokens(data: bytes) -> float:
    words = data.translate(_WORDS).split()
    rare = list(filterfalse(_COMMON.__contains__, words))
    common = len(words) - len(rare)
    shape = b" ".join(rare).translate(_SHAPE)
    letters = shape.count(b"a") + shape.count(b"c")
    # Among common words the others are likely English too, which vocabularies hold whole.
    english = min(letters, common * 10)
    return common + len(rare) * 0.7 + english * 0.08 + (letters - english) * 0.36 + _pattern_tokens(shape, _SHAPE_COSTS)


def _pattern_tokens(data: bytes, costs: dict[bytes, float]) -> float:
    return sum(data.count(pattern) * cost for pattern, cost in costs.items())
