"""Turns the bytes of a user's file into text."""

import io
import re
from typing import IO

import chardet

# Only bytes outside plain ASCII tell encodings apart. Shown a whole file of English or of JSON keys, the library
# takes the few Polish or Russian words in it for Western ones, so its sample leaves out the middle of long plain runs.
_PLAIN_RUN = re.compile(rb"(?<![\x01-\x7f])([\x01-\x7f]{24})[\x01-\x7f]+([\x01-\x7f]{24})")
_SAMPLE_BYTES = 8192
_BLOCK = 1 << 16


def decode(data: bytes) -> str | None:
    """Returns None if the bytes are not text."""
    encoding = encoding_of(io.BytesIO(data))
    return encoding and data.decode(encoding, errors="replace")


def encoding_of(file: IO[bytes]) -> str | None:
    """Returns None if the file is not text. The file may be too large to hold, and is left at its start."""
    sample = b""
    while len(sample) <= _SAMPLE_BYTES and (block := file.read(_BLOCK)):
        if not block.isascii() or b"\0" in block:
            sample += _PLAIN_RUN.sub(rb"\1\2", block)
    file.seek(0)
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, max_bytes=_SAMPLE_BYTES, prefer_superset=True, compat_names=False)
    return found["encoding"]
