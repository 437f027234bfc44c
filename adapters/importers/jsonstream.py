"""Reads JSON of any size one value at a time, and knows the line of each value and each fault."""

import codecs
import io
import json
import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any, cast

from adapters.importers.records import LocatedError

VALUE_CHARACTERS = 20_000_000
_BLOCK = 1 << 16
_LOOKAHEAD = 64  # The end of the buffer may cut a number or an escape.
_SPACE = re.compile(r"[\s\ufeff]*")  # Joined files leave byte-order marks between lines.
_PLAIN_KEY = re.compile(r'"(\w+)":')
_DECODER = json.JSONDecoder(parse_float=Decimal)  # Ids and Slack's timestamps must keep their digits.
_BAD_BYTE = "\udfff"  # No decoded text holds a lone surrogate, so one can mark the line of a byte that does not fit.
codecs.register_error(__name__, lambda error: (_BAD_BYTE, cast(UnicodeDecodeError, error).end))


class JsonStream:
    def __init__(self, file: IO[bytes], encoding: str | None, prefix: str = "") -> None:
        if encoding is None:
            raise LocatedError(f"{prefix}line 1: this is not text; give a file of JSON")
        self._file, self._prefix = io.TextIOWrapper(file, encoding, errors=__name__), prefix
        self._buffer, self._at, self._line = "", 0, 1

    @property
    def where(self) -> str:
        return f"{self._prefix}line {self._line}"

    def peek(self) -> str:
        """Returns the next character that is not a space, or "" at the end."""
        while True:
            if "!" <= (character := self._buffer[self._at : self._at + 1]) <= "~":
                return character
            if space := _SPACE.match(self._buffer, self._at):
                self._advance(space.end())
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos + _LOOKAHEAD > len(self._buffer) or error.msg.startswith("Unterminated")
                if not (cut and self._fill()):
                    raise self._error(self._explain(error)) from None
            except (RecursionError, ValueError, ArithmeticError):
                raise self._error("the JSON is nested too deeply, or holds a number that is too long") from None
            else:
                if end + _LOOKAHEAD <= len(self._buffer) or not self._fill():
                    self._advance(end)
                    return value

    def records(self) -> Iterator[tuple[str, Any]]:
        """Yields each value of a file of lines or of one list, with its place."""
        while first := self.peek():
            if first == "[":
                yield from self.items()
            else:
                yield self.where, self.value()

    def items(self) -> Iterator[tuple[str, Any]]:
        for _ in self._members("[", "]"):
            yield self.where, self.value()

    def keys(self) -> Iterator[str]:
        """Yields the keys of an object. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._expected("a name in double quotes")
            if plain := _PLAIN_KEY.match(self._buffer, self._at):  # Most of a small file's time goes on its keys.
                self._at = plain.end()
                yield plain[1]
                continue
            key = self.value()
            self._take(":")
            yield key

    def skip(self) -> None:
        """Passes over a value. A list may be gigabytes, so it is never held whole."""
        deque(self.items() if self.peek() == "[" else [self.value()], maxlen=0)

    def end(self) -> None:
        if self.peek():
            raise self._expected("the end of the file")

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if (following := self.peek()) == ",":
                self._at += 1
            elif following != closing:
                raise self._expected(f"',' or '{closing}'")
        self._at += 1

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._expected(f"'{character}'")
        self._at += 1

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        held = len(self._buffer) - self._at
        if held > VALUE_CHARACTERS:
            raise self._error(f"one record may have up to {VALUE_CHARACTERS:,} characters")
        if more := self._file.read(max(_BLOCK, held)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        if _BAD_BYTE in more:
            self._advance(self._buffer.index(_BAD_BYTE))
            raise self._error(f"this is not valid {self._file.encoding.upper()} text; save the file as UTF-8")
        return bool(more)

    def _explain(self, error: json.JSONDecodeError) -> str:
        if not self._buffer[error.pos :].strip() or error.msg.startswith("Unterminated"):
            return "the file ends in the middle of this record; it may have been cut short"
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        if "control character" in cause:
            cause = "a quote is not closed, or a line break or a tab inside one is not escaped"
        further = self._buffer.count("\n", self._at, error.pos)
        return f"not valid JSON: {cause}" + (f" (on line {self._line + further})" if further else "")

    def _expected(self, what: str) -> LocatedError:
        if not self.peek():
            return self._error(f"the file ends where {what} should follow; it may have been cut short")
        return self._error(f"not valid JSON: expecting {what}")

    def _error(self, cause: str) -> LocatedError:
        return LocatedError(f"{self.where}: {cause}")
