"""Finds the encoding of a JSON file that may be too large to hold."""

import codecs
import json
from typing import IO

from adapters.importers.records import LocatedError
from bot.domain.text.decoding import encoding_of

_BLOCK = 1 << 20


def detect(file: IO[bytes], prefix: str = "") -> str:
    """Reads the file through. A code page is judged by the first block that is not Unicode."""
    head = file.read(4)
    encoding = json.detect_encoding(head)
    decoder, line, block = codecs.getincrementaldecoder(encoding)(), 1, head + file.read(_BLOCK)
    before = b""  # what the block starts with, if a character was cut in two
    only_ascii = encoding == "utf-8"
    try:
        while block:
            line += decoder.decode(block).count("\n")
            before = decoder.getstate()[0]
            only_ascii, block = only_ascii and block.removesuffix(before).isascii(), file.read(_BLOCK)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if only_ascii and (guess := encoding_of(before + block + file.readline(_BLOCK))) not in (None, "utf-8"):
            return str(guess)
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        name = encoding.upper().removesuffix("-SIG")
        raise LocatedError(f"{prefix}line {line}: this is not valid {name} text; save the file as UTF-8") from None
    return encoding
