"""Makes people's text safe to store and to show."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal

import regex

# These are Latin, full-width, small, Arabic, Greek, Armenian and Ethiopic, then the marks joined to another.
QUESTION_MARKS = "?？﹖؟\u037e՞፧⁇⁈⁉‽❓❔"
# Greek keyboards give a semicolon for theirs.
QUESTION_MARK = f"(?:[{QUESTION_MARKS}]|(?<=[ά-ώ]);)"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = {ord(mark): f"\\{mark}" for mark in "\\`*_~|[]<>"}
_MANY_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{31,}")  # The last two decompose into marks.
_PHRASE_LIGATURE = "\ufdfa"  # It becomes 18 characters, so repeats are dropped.


def storable(text: str) -> str:
    """No database or JSON encoder takes NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Replaces the characters that drive a terminal."""
    return _CONTROL.sub("\ufffd", storable(text).replace("\r\n", "\n"))


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """`unicodedata` takes quadratic time to sort a run of combining marks, so only 30 are kept, as in UAX #15."""
    text = text.replace(_PHRASE_LIGATURE, " ", max(text.count(_PHRASE_LIGATURE) - 10, 0))
    return unicodedata.normalize(form, _MANY_MARKS.sub(lambda marks: marks[0][:30], text))


def slices(text: str, size: int) -> Iterator[str]:
    """Cuts a text into pieces, between words if it can, since no other thread runs during one call into C."""
    start = 0
    while len(text) - start > size:
        gaps = (text.rfind(gap, start + size // 2, start + size) for gap in " \n,。")
        end = next((at for at in gaps if at > 0), start + size)
        yield text[start:end]
        start = end
    yield text[start:]


def plain(text: str) -> str:
    """Makes one line that Markdown shows as typed."""
    return " ".join(text.split()).translate(_MARKDOWN)


def excerpt(text: str, length: int = 160) -> str:
    return plain(text if len(text) <= length else text[: length - 1] + "…")


def literal(name: str, length: int = 200) -> str:
    """In code marks, an address or a file's name is no link, mention or markup, and can be copied as it is."""
    shown = " ".join(printable(name).replace("`", "%60").split())
    return f"`{shown if len(shown) <= length else shown[: length - 1] + '…'}`"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def distinct(words: Iterable[str]) -> list[str]:
    """`dict.fromkeys` would let no other thread run, and a message may have 400,000 words."""
    return list({word: None for word in words})  # noqa: C420
