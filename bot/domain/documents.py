"""A server's documentation, from a loader's bytes to sections of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Section:
    headings: tuple[str, ...]  # The outermost comes first, and the page's title is left out.
    anchor: str  # It has no `#`, and is empty where a link leads to the top of the page.
    text: str  # Markdown, without the heading


@dataclass(frozen=True, slots=True)
class Document:
    title: str
    sections: Sequence[Section]
    links: Sequence[str] = ()  # These are absolute, and include those of the navigation.
    language: str = ""
    canonical: str = ""  # The page gives this as its preferred address.
    written: float = 0  # The page says that it was last changed at this time.


@dataclass(frozen=True, slots=True)
class Fetched:
    address: str  # This is where any redirects led.
    data: bytes | None  # It is None if the page has not changed since the given version.
    media_type: str = ""  # It may name a charset, as a Content-Type does.
    version: str = ""  # The loader makes this from an ETag or a time, and is given it with the next fetch.
    modified: float = 0
    duplicate: bool = False  # Another version or translation of the page is kept, so only its links count.


class Loader(Protocol):
    """Reads one source: a site, a folder or a file."""

    async def listed(self) -> Sequence[str]:
        """Returns the addresses to begin with. Raises InputError, with the cause, if the source cannot be read."""

    def follows(self, link: str) -> str | None:
        """Returns a link's address in its one spelling, or None if it is no page of this source."""

    async def fetch(self, address: str, version: str) -> Fetched | None:
        """Returns None for a page that is gone. Raises InputError for a lasting fault, or else PlatformError."""

    def link(self, address: str) -> str:
        """Returns where members can open the page. It is empty if they cannot."""

    async def close(self) -> None: ...
