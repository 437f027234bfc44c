"""Finds numbers and codes in a text, so that one is known again however it is grouped or spelt."""

import re
import unicodedata
from collections.abc import Iterator

_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT_NAME = re.compile(rf"\b(?:{'|'.join(_DIGIT_NAMES)})\b", re.IGNORECASE | re.ASCII)
_NUMBER = re.compile(r"\d+(?:[\W_]{1,3}\d+){0,23}")  # 4821 7730, 4,821
_RUNS = (
    re.compile(r"[^\W_]+(?:[-\u2010-\u2015\uff0d_./][^\W_]+){0,23}"),  # ab12-cd34, and any word
    re.compile(r"\b[A-Z\d]+(?: [A-Z\d]+){1,23}\b"),  # AB12 CD34
    re.compile(r"\b[^\W\d_]+ \d+\b"),  # hunter 2
)
_GROUP = re.compile(r"[^\W_]+")
_SHORTEST, _SHORTEST_WORD, _LONGEST = 4, 8, 40  # "e-mail" and "email" are no code


def codes(text: str) -> Iterator[tuple[str, list[str]]]:
    numbers = _NUMBER.findall(_DIGIT_NAME.sub(lambda name: str(_DIGIT_NAMES.index(name[0].lower())), text))
    runs = {*numbers, *(run for pattern in _RUNS for run in pattern.findall(text))}
    for run in (run for run in runs if len(run) >= _SHORTEST):
        groups = [_folded(group) for group in _GROUP.findall(run) if len(group) <= _LONGEST]
        # Another number may stand next to the code, so the run's start, its end and each group count too.
        ends = (part for at in range(1, len(groups)) for part in (groups[:at], groups[at:], [groups[at]]))
        for part in (groups, *ends):
            code = "".join(part)
            if (_SHORTEST_WORD if code.isalpha() else _SHORTEST) <= len(code) <= _LONGEST:
                yield code, part


def _folded(group: str) -> str:
    if group.isascii():
        return group.lower()
    return "".join(str(unicodedata.decimal(c, c)) for c in unicodedata.normalize("NFKC", group).casefold())
