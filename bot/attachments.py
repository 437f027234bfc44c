"""Reads text files and PDFs into a message's text, picks out images, and names all else as unread."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import filetype

from bot.domain import limits
from bot.domain.errors import PlatformError
from bot.domain.messages import Attachment, Said
from bot.domain.model_calls import Image
from bot.domain.text import secrets
from bot.domain.text.decoding import decode
from bot.domain.text.strings import storable
from bot.pdf.process import BROKEN, UnreadPdfError
from bot.pdf.text import read_pdf

NO_TEXT = "[a message with no text]"
IMAGE_MARK = "[attached image: "
_PDF_HEADER, _PDF_HEADER_WITHIN = b"%PDF-", 1024  # Viewers allow this many bytes before the header.
_READ_SECONDS = 20
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_IMAGE_NAME = re.compile(r".*\.(png|jpe?g|jfif|gif|webp)", re.IGNORECASE)
_UNLABELLED = ("", "application/octet-stream", "binary/octet-stream")
_ONLY_THESE = "only text files, PDFs and images are read"
_PDF_LIMIT = f"PDFs are read up to {limits.PDF_BYTES:,} bytes a message"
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


def _is_pdf(file: Attachment) -> bool:
    return _media_type(file).endswith(("/pdf", "/x-pdf", "/acrobat")) or file.name.lower().endswith(".pdf")


def _may_be_image(file: Attachment) -> bool:
    kind = _media_type(file)
    unlabelled = (kind in _UNLABELLED or kind.startswith("image/")) and not _is_text(file)
    return unlabelled or kind in _IMAGE_TYPES or bool(_IMAGE_NAME.fullmatch(file.name))


def _image_type(data: bytes | None) -> str | None:
    """Labels and names are often wrong, and models refuse an image whose type is not that of its bytes."""
    kind = (filetype.guess_mime(data) or "").replace("apng", "png") if data else ""
    return kind if kind in _IMAGE_TYPES else None


def all_files(said: Said) -> list[Attachment]:
    return [file for part in (said, *said.forwards) for file in part.attachments]


def pictures(files: Sequence[Attachment]) -> list[Attachment]:
    """Chooses the files that may be images, within the limits. `read_images` then checks their bytes."""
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
    """Adds the contents of a message's files to its text, and those of a forward's files to the forward's."""
    reader = _FileReader(takes_images, pictures(all_files(said)) if takes_images else [])
    own, *forwards = [await reader.read(part) for part in (said, *said.forwards)]
    return replace(own, text=own.text or ("" if forwards else NO_TEXT), forwards=tuple(forwards))


def with_file_names(said: Said) -> Said:
    """Adds the names of a message's files to its text, since an export does not hold their contents."""
    lines = [said.text, *(_unread(file, "an export holds only its name") for file in said.attachments)]
    forwards = tuple(map(with_file_names, said.forwards))
    return replace(said, text="\n".join(filter(None, lines)), attachments=(), forwards=forwards)


@dataclass(slots=True)
class _FileReader:
    """Reads the files of a message and its forwards under one set of limits."""

    takes_images: bool
    shown: list[Attachment]
    files_left: int = limits.ATTACHMENTS
    bytes_left: int = limits.TEXT_FILE_BYTES
    pdf_bytes_left: int = limits.PDF_BYTES

    async def read(self, said: Said) -> Said:
        found = [await self._file(file) for file in said.attachments]
        text = "\n".join(part for part in (said.text, *(line for line, _ in found)) if part.strip())
        await secrets.prepare(text)
        return replace(said, text=storable(text), attachments=tuple(file for _, file in found))

    async def _file(self, file: Attachment) -> tuple[str, Attachment]:
        """Returns the file's part of the text, and the file with its true type if its bytes showed that."""
        self.files_left -= 1
        labelled = _media_type(file) in _IMAGE_TYPES and not (_is_text(file) or _is_pdf(file))
        data = None
        # Most images are only overheard, so one that is labelled is not downloaded until a reply needs it.
        if file in self.shown and (labelled or _image_type(data := await _download(file, limits.IMAGE_BYTES))):
            return _image(file), file
        most, refusal = self._room_for(file)
        if self.files_left < 0:
            cause = f"only {limits.ATTACHMENTS} files of a message are read"
        elif labelled:
            cause = self._why_no_image()
        elif most is None or file.size > most:
            cause = refusal
        elif (data := data or await _download(file, most)) is None or len(data) > most:
            cause = "it could not be downloaded"
        else:
            return await self._contents(file, data)
        return _unread(file, cause), file

    def _room_for(self, file: Attachment) -> tuple[int | None, str]:
        """Returns the largest size at which the file is downloaded, and the cause to give if it is not."""
        if _is_pdf(file):
            return self.pdf_bytes_left, _PDF_LIMIT
        if _is_text(file):
            return self.bytes_left, f"text files are read up to {limits.TEXT_FILE_BYTES:,} bytes a message"
        return self.pdf_bytes_left if _media_type(file) in _UNLABELLED else None, _ONLY_THESE

    async def _contents(self, file: Attachment, data: bytes) -> tuple[str, Attachment]:
        if _PDF_HEADER in data[: len(_PDF_HEADER) + (_PDF_HEADER_WITHIN if _is_pdf(file) else 0)]:
            return await self._pdf(file, data), file
        fits_as_text = _is_text(file) and len(data) <= self.bytes_left
        if fits_as_text and (text := await asyncio.to_thread(decode, data)) is not None:
            self.bytes_left -= len(data)
            return _attached(file, text.replace("\r\n", "\n")), file
        if kind := _image_type(data):
            return self._found_image(file, kind)
        if _is_pdf(file):
            return _unread(file, BROKEN), file
        return _unread(file, "it is not text" if _is_text(file) else _ONLY_THESE), file

    async def _pdf(self, file: Attachment, data: bytes) -> str:
        if len(data) > self.pdf_bytes_left:
            return _unread(file, _PDF_LIMIT)
        self.pdf_bytes_left -= len(data)
        try:
            text, size = await read_pdf(data, self.bytes_left)
        except UnreadPdfError as error:
            return _unread(file, str(error))
        self.bytes_left -= size
        return _attached(file, text)

    def _found_image(self, file: Attachment, kind: str) -> tuple[str, Attachment]:
        if self.takes_images and file.size + sum(other.size for other in self.shown) <= limits.IMAGE_BYTES:
            self.shown.append(file)
            return _image(file), replace(file, media_type=kind)
        return _unread(file, self._why_no_image()), file

    def _why_no_image(self) -> str:
        if self.takes_images:
            return f"images are read up to {limits.IMAGE_BYTES:,} bytes"
        return "the model takes no images"


def _name(file: Attachment) -> str:
    return " ".join(file.name.split())[:100]


def _attached(file: Attachment, text: str) -> str:
    return f"[attached file: {_name(file)}]\n{text}"


def _image(file: Attachment) -> str:
    return f"{IMAGE_MARK}{_name(file)}]"


def _unread(file: Attachment, cause: str) -> str:
    return f"[unread file: {_name(file)}; {cause}]"
