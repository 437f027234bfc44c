"""Defines what every format yields, and reads the fields of one record."""

import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import regex

from bot.domain.errors import InputError, PlatformError
from bot.domain.messages import Attachment, Entry, Said
from bot.domain.places import Place
from bot.domain.text.strings import printable, storable

ID_CHARACTERS = 200
COMMAND = "a !memory command"
NO_TEXT = "no text"
FROM_SYSTEM = "a system message"
_LONG_MARK_RUN = regex.compile(r"\p{M}{31}")  # `unicodedata` takes quadratic time to sort such a run.

Record = Mapping[str, Any]
Item = tuple[str, Entry | str]  # It pairs a place, such as "line 12", with a message or the reason for skipping it.


class LocatedError(InputError):
    """Its message already says where in the file the fault is."""


@contextmanager
def located(where: str, writer: str = "") -> Iterator[None]:
    """Puts the place before a fault. With `writer`, a crash is one too: the platforms' parsers check no input."""
    try:
        yield
    except LocatedError:
        raise
    except InputError as error:
        raise LocatedError(f"{where}: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        if not writer:
            raise
        raise LocatedError(f"{where}: a part of this message is not laid out as {writer} writes it") from None


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Puts the file's path before the message of any failure."""
    try:
        yield
    except OSError as error:
        raise InputError(printable(f"{shown(path)} cannot be read: {error.strerror or error}")) from None
    except InputError as error:
        joint = ", " if isinstance(error, LocatedError) else ": "
        raise InputError(printable(f"{shown(path)}{joint}{error}")) from None


def shown(path: Path | str) -> str:
    """Puts a path on one line, so that it cannot pose as another line of a report."""
    return printable(str(path)).replace("\n", "\ufffd")


def kind_of(value: object) -> str:
    """Names a value without quoting it, since it may be somebody's message."""
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number")


def as_record(value: object, what: str = "a message") -> Record:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a JSON object; got {kind_of(value)}")
    return value


def text_in(record: Record, name: str) -> str:
    """Returns a field as text, or "" if it is null or absent. A number counts, since spreadsheets drop the quotes."""
    value = record.get(name)
    if isinstance(value, str):
        return value if value.isprintable() else storable(value)
    if value is None:
        return ""
    if type(value) in (int, Decimal):
        return str(value)
    raise InputError(f'"{name}" must be text; got {kind_of(value)}')


def id_in(record: Record, name: str, *, required: bool = False) -> str:
    value = text_in(record, name).strip()
    if required and not value:
        raise InputError(f'"{name}" is missing or empty')
    if len(value) > ID_CHARACTERS:
        raise InputError(f'"{name}" may have up to {ID_CHARACTERS} characters; got {len(value):,}')
    return value


def keyword_in(record: Record, name: str) -> str:
    return unicodedata.normalize("NFKC", text_in(record, name).strip()[:ID_CHARACTERS]).strip().lower()


def flag_in(record: Record, name: str) -> bool:
    value = str(record.get(name) or False).strip().lower()
    if value not in ("true", "false", "1", "0"):
        raise InputError(f'"{name}" must be true or false; got {value[:40]!r}')
    return value in ("true", "1")


def composed(text: str) -> str:
    """Applies NFC, since macOS tools decompose accents and Hangul. A very long run of marks is left alone."""
    return text if text.isascii() or _LONG_MARK_RUN.search(text) else unicodedata.normalize("NFC", text)


def entry_of(place: Place, said: Said) -> Entry | str:
    return Entry(place, tidied(said)) if said.text.strip() or said.attachments or said.forwards else NO_TEXT


def tidied(said: Said) -> Said:
    """Normalises the text, title and author of a message, and of its forwards, for storing."""
    author = replace(said.author, name=composed(storable(said.author.name[:ID_CHARACTERS])))
    forwards = tuple(map(tidied, said.forwards))
    text, title = composed(storable(said.text)), composed(storable(said.title))
    return replace(said, author=author, text=text, forwards=forwards, title=title)


def absent_file(name: str) -> Attachment:
    """An export names a message's files, and does not hold them."""
    return Attachment(composed(storable(name)), "", 0, _not_exported)


async def _not_exported() -> bytes:
    raise PlatformError("an export holds no files")
