"""Reads the JSON files in a folder, or in a zip without unpacking it."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from adapters.importers import discord_package
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Record, as_record, composed, located
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.text.decoding import encoding_of

RATIO = 200  # Chat history packs to between a fifth and a fiftieth.
_SAFE_BYTES = 10_000_000  # This much is harmless at any ratio.
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


Archive = Mapping[PurePosixPath, Callable[[], IO[bytes]]]


def records_in(archive: Archive, path: PurePosixPath) -> Iterator[tuple[str, Record]]:
    """Yields the objects in one file, with their places."""
    with archive[path]() as file:
        for where, value in JsonStream(file, encoding_of(file), f"{path}, ").records():
            if value is not None:
                with located(where):
                    record = as_record(value, "each entry")
                yield where, record


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        if path.is_dir():
            yield _from_folder(path)
        else:
            with ZipFile(path) as zipped:
                yield _from_zip(zipped, path.stat().st_size)
    except OSError as error:
        if not (error.filename and path.is_dir()):  # The caller names the path itself.
            raise
        _refuse(error)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"the zip is damaged or cut short ({error}); download it again") from None


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None


def _from_folder(folder: Path) -> Archive:
    paths = (Path(parent, name) for parent, _, names in os.walk(folder, onerror=_refuse) for name in names)
    named = ((PurePosixPath(composed(path.relative_to(folder).as_posix())), path) for path in paths)
    files = {name: path for name, path in named if _is_json(name) and path.is_file()}
    _check_size(path.stat().st_size for path in files.values())
    return cast(Archive, {name: partial(path.open, "rb") for name, path in files.items()})


def _from_zip(zipped: ZipFile, size: int) -> Archive:
    if discord_package.message_folders(map(_name, zipped.infolist())):
        raise InputError(discord_package.REFUSAL)
    files = {path: member for member in zipped.infolist() if _is_json(path := _name(member))}
    sizes = [(member.file_size, member.compress_size) for member in zipped.infolist()]
    for unpacked, packed in [(sum(unpacked for unpacked, _ in sizes), size), *sizes]:
        if unpacked > max(_SAFE_BYTES, RATIO * packed):
            raise InputError(
                f"this looks like a zip bomb: {packed:,} bytes unpack to {unpacked:,}, "
                f"and the limit is {RATIO} times the packed size"
            )
    _check_size(member.file_size for member in files.values())
    if any(member.flag_bits & _ENCRYPTED for member in files.values()):
        raise InputError("the zip has a password; pack it again without one")
    # The other methods cannot be stopped at the size that the zip declares.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in files.values()):
        raise InputError("the zip uses an unusual compression method; pack it again with Deflate")
    return {path: partial(zipped.open, member) for path, member in files.items()}


def _is_json(path: PurePosixPath) -> bool:
    return path.suffix == ".json" and "__MACOSX" not in path.parts


def _check_size(sizes: Iterable[int]) -> None:
    if (total := sum(sizes)) > limits.IMPORT_BYTES:
        raise InputError(
            f"the history unpacks to {total:,} bytes and the limit is {limits.IMPORT_BYTES:,}; "
            "export shorter date ranges, and import them one by one"
        )


def _name(member: ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # Many packers write UTF-8 names without saying so.
            name = name.encode("cp437").decode("utf-8")
    return PurePosixPath(composed(name).replace("\\", "/"))
