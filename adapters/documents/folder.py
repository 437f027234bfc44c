"""The loader for a folder, or for one file, that the operator has added."""

import asyncio
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote_to_bytes

from adapters.documents.convert import SUFFIXES
from adapters.documents.folder_dates import committed_at
from adapters.documents.folder_links import Builder, builder_of, published
from adapters.documents.folder_pages import is_page, open_folder, pages_in
from adapters.documents.markdown import normalized
from adapters.documents.markdown_front_matter import front_matter
from bot.domain.documents import Fetched
from bot.domain.errors import InputError, PlatformError

_FILE_BYTES = 50_000_000
_KINDS = "Markdown, MDX, reStructuredText, HTML, text or PDF"
_DIALECTS = {
    ("markdown", "mkdocs"): "text/markdown; variant=mkdocs",
    ("markdown", "docusaurus"): "text/mdx",
    ("plain", "sphinx"): "text/x-rst",
}


class Folder:
    """An address is a page's path within the folder, so that members never see where that lies."""

    def __init__(self, path: Path, base: str = "") -> None:
        self._path, self._base, self.partial = Path(path), base, False
        self._front_matter: dict[str, dict[str, str]] = {}

    async def listed(self) -> Sequence[str]:
        try:
            return [_address(page) for page in await asyncio.to_thread(self._pages)]
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None

    def follows(self, link: str) -> str | None:
        return None

    async def fetch(self, address: str, version: str) -> Fetched | None:
        try:
            return await asyncio.to_thread(self._read, address, version)
        except PermissionError:
            raise InputError("the bot has no permission to read it") from None
        except OSError as error:
            raise PlatformError(f"it cannot be read: {error.strerror}") from None

    def link(self, address: str) -> str:
        page = _page(address)
        if self._path.is_file() and PurePosixPath(self._base).stem.lower() == quote(page.stem).lower():
            return self._base  # The operator gave the file's own address.
        return published(self._base, page, self._builder, self._front_matter.get(address, {}))

    async def close(self) -> None:
        self._front_matter.clear()

    @cached_property
    def _root(self) -> Path:
        return Path(os.path.realpath(self._path if self._path.is_dir() else self._path.parent))

    @cached_property
    def _builder(self) -> Builder:
        with suppress(OSError):
            return builder_of(self._root, self._base)
        return Builder()

    def _pages(self) -> list[Path]:
        self._path.stat()
        if not self._path.is_dir():
            if self._path.suffix.lower() not in SUFFIXES or not self._path.is_file():
                raise InputError(f"{self._path} is not a file of {_KINDS}")
            return [Path(self._path.name)]
        pages, unread = pages_in(self._root)
        if not (pages or unread):
            raise InputError(f"{self._path} has no file of {_KINDS}")
        self.partial = bool(unread)
        return [*pages, *unread]  # Fetching an unread subfolder fails, which names it among the faults.

    def _read(self, address: str, known: str) -> Fetched | None:
        self._path.stat()  # The pages of a disk that is not mounted are not gone.
        page, is_folder = _page(address), self._path.is_dir()
        file = Path(os.path.realpath(self._root / page if is_folder else self._path))
        if is_folder and not file.is_relative_to(self._root):
            return None
        try:  # `is_file` may take a file that the bot is kept from for one that is gone.
            status, media_type = file.stat(), self._media_type(page)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISDIR(status.st_mode):
            open_folder(file)
        if not stat.S_ISREG(status.st_mode) or (is_folder and not is_page(file)):
            return None
        if self._base:  # An unchanged page's link needs its front matter too.
            with file.open(encoding="utf-8", errors="replace") as opened:
                self._front_matter[address] = front_matter(normalized(opened.read(4096)))[0]
        if (version := f"{status.st_mtime_ns}-{status.st_size}") == known:
            return Fetched(address, None, media_type, version)
        if status.st_size > _FILE_BYTES:
            raise InputError(f"it is larger than {_FILE_BYTES // 1_000_000} MB")
        data = file.read_bytes()
        return Fetched(address, data, media_type, version, committed_at(file, data) or status.st_mtime)

    def _media_type(self, page: PurePosixPath) -> str:
        """It is empty where the file's name says enough."""
        return _DIALECTS.get((SUFFIXES.get(page.suffix.lower(), ""), self._builder.name), "")


def _address(page: Path) -> str:
    """A name's bytes that are not UTF-8 cannot be stored as they are."""
    return re.sub("[%\udc80-\udcff]", lambda found: quote(os.fsencode(found[0])), page.as_posix())


def _page(address: str) -> PurePosixPath:
    return PurePosixPath(os.fsdecode(unquote_to_bytes(address)))
