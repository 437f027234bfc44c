"""The JSON files in a zip, read without unpacking it."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from adapters.importers.encoding import detect
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Record, as_record, composed, located
from bot.domain import limits
from bot.domain.errors import InputError

RATIO = 200  # chat history packs to between a fifth and a fiftieth
_SAFE_BYTES = 10_000_000  # bytes that are harmless at any ratio
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class Archive:
    def __init__(self, zipped: ZipFile, size: int) -> None:
        self._zipped = zipped
        named = ((_name(member), member) for member in zipped.infolist())
        self.files = {path: member for path, member in named if path.suffix == ".json" and "__MACOSX" not in path.parts}
        _refuse_bombs(zipped.infolist(), size)
        if (total := sum(member.file_size for member in self.files.values())) > limits.IMPORT_BYTES:
            raise InputError(
                f"the history unpacks to {total:,} bytes and the limit is {limits.IMPORT_BYTES:,}; "
                "export shorter date ranges, and import them one by one"
            )
        if any(member.flag_bits & _ENCRYPTED for member in self.files.values()):
            raise InputError("the zip has a password; pack it again without one")
        # The other methods cannot be stopped at the size that the zip declares.
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in self.files.values()):
            raise InputError("the zip uses an unusual compression method; pack it again with Deflate")

    def records(self, path: PurePosixPath) -> Iterator[tuple[str, Record]]:
        """The objects in one file, with their places. A file that is absent has none."""
        if path not in self.files:
            return
        with self._zipped.open(self.files[path]) as file:
            encoding = detect(file, f"{path}, ")
            file.seek(0)
            for where, value in JsonStream(io.TextIOWrapper(file, encoding), f"{path}, ").records():
                if value is None:
                    continue
                with located(where):
                    record = as_record(value, "each entry")
                yield where, record


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        with ZipFile(path) as zipped:
            yield Archive(zipped, path.stat().st_size)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"the zip is damaged or cut short ({error}); download it again") from None


def _refuse_bombs(members: list[ZipInfo], size: int) -> None:
    sizes = [(member.file_size, member.compress_size) for member in members]
    for unpacked, packed in [(sum(unpacked for unpacked, _ in sizes), size), *sizes]:
        if unpacked > max(_SAFE_BYTES, RATIO * packed):
            raise InputError(
                f"this looks like a zip bomb: {packed:,} bytes unpack to {unpacked:,}, "
                f"and the limit is {RATIO} times the packed size"
            )


def _name(member: ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # many packers write UTF-8 names without saying so
            name = name.encode("cp437").decode("utf-8")
    return PurePosixPath(composed(name).replace("\\", "/"))
