"""Turns the bytes of a user's file into text."""

import codecs
import json
import math
import re
from collections import Counter

from charset_normalizer import from_bytes

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_NOT_ASCII_WORD = re.compile(rb"[\x80-\xff][\x30-\xff]*")
# A code page, the byte pairs of its everyday characters, and their least share of all that is not ASCII.
_EAST_ASIAN = {
    "cp932": (re.compile(rb"\x82[\x9f-\xf1]|\x83[\x40-\x96]"), 0.25),
    "cp949": (re.compile(rb"[\xa1-\xa4\xb0-\xc8][\xa1-\xfe]"), 0.95),
    "gb18030": (re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"), 0.9),
}
_ENOUGH_LETTERS = 7  # fewer different ones could be in any code page
# Other alphabets and UTF-8, read as Windows-1252, give runs of accents, or signs inside words.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[A-Za-z][¡-©«¬¯-³¶¸¹¼-¿][A-Za-z]|[¢-©¬¯±¶¸¹¼-¾][À-ÿ¡-¿]|[ƒ‚†‡ˆ‰][^\x00-\x7f]"
    r"|[Ã-ß][¡-¿]|[á-ï][¡-¿]{2}|â€"
)


def decode(data: bytes) -> str | None:
    """None if it is not text. A few bytes that fit no encoding are let through, each as U+FFFD."""
    text = data.decode(encoding_of(data) or "utf-8", errors="replace")
    strays = text.count("\ufffd") - data.count("\ufffd".encode())
    return None if "\0" in text or strays > len(text) / 10 else text


def encoding_of(data: bytes) -> str | None:
    """Unicode wherever it fits, even with stray bytes; else a Windows code page, or None if that would be a guess."""
    if data.startswith(_MARKS) or data.count(0) * 4 > len(data):
        return json.detect_encoding(data)
    valid = data.decode("utf-8", errors="ignore")
    if _not_ascii(valid) >= len(data) - len(valid.encode()):
        return "utf-8"
    # The library reads five short stretches, which in a long file might all be ASCII.
    words = b" ".join(_NOT_ASCII_WORD.findall(data))
    ranked = from_bytes(words, cp_isolation=["cp1252", *_EAST_ASIAN], threshold=math.inf, preemptive_behaviour=False)
    return next((match.encoding for match in ranked if _fits(data, match.encoding)), None)


def _fits(data: bytes, encoding: str) -> bool:
    """The library's first choice for a lone curly apostrophe is Japanese, and it always makes a choice."""
    text = data.decode(encoding, errors="replace")
    if encoding == "cp1252":
        return len(_NOT_WESTERN.findall(text)) * 50 < _not_ascii(text)
    everyday, share = _EAST_ASIAN[encoding]
    letters = {letter: count for letter, count in Counter(text).items() if not letter.isascii()}
    usual = sum(count for letter, count in letters.items() if everyday.fullmatch(letter.encode(encoding, "replace")))
    return len(letters) >= _ENOUGH_LETTERS and usual >= share * _not_ascii(text)


def _not_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", errors="ignore"))
