"""Turns the bytes of a page or a file into a document, whatever its format."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from adapters.documents.convert_process import read_in_child
from bot.domain.documents import Document, Fetched
from bot.domain.errors import InputError

SUFFIXES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".rst", ".rest"), "rst"),
    **dict.fromkeys((".txt", ".text"), "plain"),
    ".mdx": "mdx",
    ".pdf": "pdf",
}
_MEDIA_TYPES = {
    **dict.fromkeys(("text/html", "application/xhtml+xml"), "html"),
    **dict.fromkeys(("text/markdown", "text/x-markdown"), "markdown"),
    **dict.fromkeys(("text/x-rst", "text/prs.fallenstein.rst"), "rst"),
    "text/mdx": "mdx",
    "application/pdf": "pdf",
}
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream", "binary/octet-stream")
_HTML_START = re.compile(rb"<(!doctype|\?xml|html|head|body|meta|title)\b")


async def convert(fetched: Fetched) -> Document:
    """Raises InputError with the cause. A document without sections may still have links."""
    address = fetched.address
    name = PurePosixPath(unquote(urlsplit(address).path) if "://" in address else address)
    if (kind := _format(fetched, name)) == "pdf":
        from adapters.documents.pdf import read_pdf

        document = await read_pdf(fetched.data or b"")
    else:
        document = await read_in_child(kind, fetched)
    return replace(document, title=document.title or name.stem)


def _format(fetched: Fetched, name: PurePosixPath) -> str:
    start = (fetched.data or b"")[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    media_type = fetched.media_type.partition(";")[0].strip().lower()
    by_name = SUFFIXES.get(name.suffix.lower())
    if start.startswith(b"%pdf-"):
        return "pdf"
    if media_type == "text/html" and by_name not in (None, "html", "pdf") and not _is_html(start):
        media_type = ""  # Some servers call every file HTML.
    if media_type in _MEDIA_TYPES:
        return _MEDIA_TYPES[media_type]
    if name.name.lower() in ("llms.txt", "llms-full.txt"):
        return "markdown"
    if by_name:
        return by_name
    if media_type in _VAGUE_TYPES and start.startswith((b"<!doctype html", b"<html")):
        return "html"
    if media_type == "text/plain" or (media_type in _VAGUE_TYPES and not name.suffix):
        return "plain"
    raise InputError("it is not HTML, Markdown, MDX, reStructuredText, text or PDF")


def _is_html(start: bytes) -> bool:
    """A README may begin with a tag too, but it has Markdown's headings."""
    return bool(_HTML_START.search(start)) or (start.startswith(b"<") and b"\n#" not in start)
