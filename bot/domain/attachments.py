"""Reads text files into a message's text, picks out images, and names all else as unread."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import filetype

from bot.domain import limits
from bot.domain.errors import PlatformError
from bot.domain.messages import Attachment, Said
from bot.domain.model_calls import Image
from bot.domain.text.decoding import decode
from bot.domain.text.strings import storable

NO_TEXT = "[a message with no text]"
IMAGE_MARK = "[attached image: "
_READ_SECONDS = 20
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_IMAGE_NAME = re.compile(r".*\.(png|jpe?g|jfif|gif|webp)", re.IGNORECASE)
_UNLABELLED = ("", "application/octet-stream", "binary/octet-stream")
_TEXT_TYPES = ("text/", "json", "xml", "yaml", "toml", "javascript", "typescript", "x-sh", "sql", "x-python", "csv")
_TEXT_NAME = re.compile(
    r".*\.(txt|md|rst|log|csv|tsv|jsonl?|ya?ml|toml|ini|cfg|conf|xml|html|css|[jt]sx?|py|rb|go|rs|java|kt|swift"
    r"|[ch](pp)?|cs|php|lua|sh|sql|diff|patch)",
    re.IGNORECASE,
)


def _media_type(file: Attachment) -> str:
    return file.media_type.partition(";")[0].strip().lower()


def _is_text(file: Attachment) -> bool:
    kind = _media_type(file)
    known = not kind.startswith("application/vnd.") and any(mark in kind for mark in _TEXT_TYPES)
    return known or bool(_TEXT_NAME.fullmatch(file.name))


def _may_be_image(file: Attachment) -> bool:
    kind = _media_type(file)
    unlabelled = (kind in _UNLABELLED or kind.startswith("image/")) and not _is_text(file)
    return unlabelled or kind in _IMAGE_TYPES or bool(_IMAGE_NAME.fullmatch(file.name))


def _image_type(data: bytes | None) -> str | None:
    """Labels and names are often wrong, and models refuse an image whose type is not that of its bytes."""
    kind = (filetype.guess_mime(data) or "").replace("apng", "png") if data else ""
    return kind if kind in _IMAGE_TYPES else None


def all_files(said: Said) -> list[Attachment]:
    """Its own files, then those of what it forwards."""
    return [file for part in (said, *said.forwards) for file in part.attachments]


def pictures(files: Sequence[Attachment]) -> list[Attachment]:
    """Those that may be images, within the limits. `read_images` goes by their bytes."""
    chosen, left = [], limits.IMAGE_BYTES
    for file in files[: limits.ATTACHMENTS]:
        if _may_be_image(file) and file.size <= left:
            chosen.append(file)
            left -= file.size
    return chosen


async def _download(file: Attachment, most: int) -> bytes | None:
    try:
        async with asyncio.timeout(_READ_SECONDS):
            data = await file.read()
    except (PlatformError, TimeoutError):
        return None
    return data if len(data) <= most else None


async def read_images(files: Sequence[Attachment]) -> tuple[Image, ...]:
    found = [await _download(file, limits.IMAGE_BYTES) for file in files]
    return tuple(Image(kind, data) for data in found if data and (kind := _image_type(data)))


async def with_attachments(said: Said, takes_images: bool) -> Said:
    """The message with all that the model is to read in its text. A forward's files go into the forward's text."""
    reader = _Reader(takes_images, pictures(all_files(said)) if takes_images else [])
    own, *forwards = [await reader.read(part) for part in (said, *said.forwards)]
    return replace(own, text=own.text or ("" if forwards else NO_TEXT), forwards=tuple(forwards))


def with_file_names(said: Said) -> Said:
    """For a message from an export, which holds no file's contents."""
    lines = [said.text, *(_unread(file, "an export holds only its name") for file in said.attachments)]
    forwards = tuple(map(with_file_names, said.forwards))
    return replace(said, text="\n".join(filter(None, lines)), attachments=(), forwards=forwards)


@dataclass(slots=True)
class _Reader:
    """Reads the files of a message and its forwards under one set of limits."""

    takes_images: bool
    shown: list[Attachment]
    files_left: int = limits.ATTACHMENTS
    bytes_left: int = limits.TEXT_FILE_BYTES

    async def read(self, said: Said) -> Said:
        found = [await self._file(file) for file in said.attachments]
        text = "\n".join(part for part in (said.text, *(line for line, _ in found)) if part.strip())
        return replace(said, text=storable(text), attachments=tuple(file for _, file in found))

    async def _file(self, file: Attachment) -> tuple[str, Attachment]:
        """Its part of the text, and the file with its true type if that came to light."""
        self.files_left -= 1
        image, labelled = f"{IMAGE_MARK}{_name(file)}]", _media_type(file) in _IMAGE_TYPES and not _is_text(file)
        # Most images are only overheard, so one that is labelled is not downloaded until a reply needs it.
        if file in self.shown and (labelled or _image_type(await _download(file, limits.IMAGE_BYTES))):
            return image, file
        if self.files_left < 0:
            cause = f"only {limits.ATTACHMENTS} files of a message are read"
        elif labelled:
            cause = self._why_no_image()
        elif not _is_text(file):
            cause = "only text files and images are read"
        elif file.size > self.bytes_left:
            cause = f"text files are read up to {limits.TEXT_FILE_BYTES:,} bytes a message"
        elif (data := await _download(file, self.bytes_left)) is None:
            cause = "it could not be downloaded"
        elif (text := await asyncio.to_thread(decode, data)) is not None:
            self.bytes_left -= len(data)
            return f"[attached file: {_name(file)}]\n" + text.replace("\r\n", "\n"), file
        elif not (kind := _image_type(data)):
            cause = "it is not text, or not in an encoding that is read, such as UTF-8"
        elif self.takes_images and file.size + sum(other.size for other in self.shown) <= limits.IMAGE_BYTES:
            self.shown.append(file)
            return image, replace(file, media_type=kind)
        else:
            cause = self._why_no_image()
        return _unread(file, cause), file

    def _why_no_image(self) -> str:
        if self.takes_images:
            return f"images are read up to {limits.IMAGE_BYTES:,} bytes"
        return "the model takes no images"


def _name(file: Attachment) -> str:
    return " ".join(file.name.split())[:100]


def _unread(file: Attachment, cause: str) -> str:
    return f"[unread file: {_name(file)}; {cause}]"
