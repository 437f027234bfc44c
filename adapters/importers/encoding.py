"""Finds a text file's encoding."""

import codecs
import json
import re
from typing import IO

from adapters.importers.records import LocatedError

_BLOCK = 1 << 20
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_UTF8_LETTER = re.compile(rb"[\xc3-\xdf][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}")
# A code page, the byte pairs of its everyday characters, and their least share of all that is not ASCII.
_EAST_ASIAN = (
    ("cp932", re.compile(rb"\x82[\x9f-\xf1]|\x83[\x40-\x96]"), 0.25),
    ("cp949", re.compile(rb"[\xa1-\xa4\xb0-\xc8][\xa1-\xfe]"), 0.95),
    ("gbk", re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"), 0.9),
)
_ENOUGH_CHARACTERS = 12  # fewer different ones could be any of these
# Other alphabets, read as Windows-1252, give runs of accents, or signs inside words.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[A-Za-z][¡-©«¬¯-³¶¸¹¼-¿][A-Za-z]|[¢-©¬¯±¶¸¹¼-¾][À-ÿ¡-¿]|[ƒ‚„†‡ˆ‰][^\x00-\x7f]")


def detect(file: IO[bytes]) -> str:
    """Reads the file through. Unicode is certain; an old Windows code page is taken only where it clearly fits."""
    head = file.read(4)
    encoding = json.detect_encoding(head)
    decoder, line, block = codecs.getincrementaldecoder(encoding)(), 1, head + file.read(_BLOCK)
    only_ascii = True
    try:
        while block:
            line += decoder.decode(block).count("\n")
            only_ascii, block = only_ascii and block.isascii(), file.read(_BLOCK)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if encoding == "utf-8" and only_ascii and (guess := _code_page(block + file.readline(_BLOCK))):
            return guess
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        name = encoding.upper().removesuffix("-SIG")
        raise LocatedError(f"line {line}: this is not valid {name} text; save the file as UTF-8") from None
    return encoding


def _code_page(sample: bytes) -> str | None:
    for encoding, everyday, share in _EAST_ASIAN:
        letters = _NOT_ASCII.findall(_decoded(sample, encoding))
        usual = sum(bool(everyday.fullmatch(letter.encode(encoding, "replace"))) for letter in letters)
        if len(set(letters)) >= _ENOUGH_CHARACTERS and usual >= share * len(letters):
            return encoding
    text = _decoded(sample, "cp1252")
    damaged_utf8 = _UTF8_LETTER.search(sample)
    return "cp1252" if text and not damaged_utf8 and not _NOT_WESTERN.search(text) else None


def _decoded(sample: bytes, encoding: str) -> str:
    try:
        return sample.decode(encoding)
    except UnicodeDecodeError:
        return ""
