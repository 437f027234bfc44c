"""Reads text files into a message's text, picks out images, and names all else as unread."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from bot import limits
from bot.decoding import decode
from bot.errors import PlatformError
from bot.text import storable
from bot.types import Attachment, Image, Said

NO_TEXT = "[a message with no text]"
_READ_SECONDS = 20
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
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


def pictures(files: Sequence[Attachment]) -> list[Attachment]:
    chosen, left = [], limits.IMAGE_BYTES
    for file in files[: limits.ATTACHMENTS]:
        if _media_type(file) in _IMAGE_TYPES and file.size <= left:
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
    return tuple([Image(_media_type(f), data) for f in files if (data := await _download(f, limits.IMAGE_BYTES))])


async def with_attachments(said: Said, takes_images: bool) -> Said:
    """The message with all that the model is to read in its text."""
    parts, left = [said.text], limits.TEXT_FILE_BYTES
    shown = pictures(said.attachments) if takes_images else []
    for index, file in enumerate(said.attachments):
        name = " ".join(file.name.split())[:100]
        if file in shown:
            parts.append(f"[attached image: {name}]")
            continue
        if index >= limits.ATTACHMENTS:
            cause = f"only {limits.ATTACHMENTS} files of a message are read"
        elif _media_type(file) in _IMAGE_TYPES:
            cause = (
                f"images are read up to {limits.IMAGE_BYTES:,} bytes" if takes_images else "the model takes no images"
            )
        elif not _is_text(file):
            cause = "only text files and images are read"
        elif file.size > left:
            cause = f"text files are read up to {limits.TEXT_FILE_BYTES:,} bytes a message"
        elif (data := await _download(file, left)) is None:
            cause = "it could not be downloaded"
        elif (text := await asyncio.to_thread(decode, data)) is None:
            cause = "it is not text in an encoding that is read; save it as UTF-8"
        else:
            parts.append(f"[attached file: {name}]\n" + text.replace("\r\n", "\n"))
            left -= len(data)
            continue
        parts.append(f"[unread file: {name}; {cause}]")
    return replace(said, text=storable("\n".join(part for part in parts if part.strip()) or NO_TEXT))
