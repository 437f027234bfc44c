"""A server's documentation, from a loader's bytes to sections of text."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from bot.domain.messages import Author
from bot.domain.places import DOCUMENTS, Place, knowledge_place

AUTHOR = Author("documentation", "documentation")  # With its id as its name, it takes no member's name.
Kind = Literal["site", "folder", "file"]  # A folder is any path of the operator's, and a file was attached in chat.
Stage = Literal["", "listing", "fetching", "settling"]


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
    canonical: str = ""  # The page gives this as its preferred address.
    written: float = 0  # The page says that it was last changed at this time.
    unmarked: bool = False  # Its theme marks no main element, so its text may hold menus and a footer.
    fault: str = ""  # This says which part of it could not be read.


@dataclass(frozen=True, slots=True)
class Fetched:
    address: str  # This is where any redirects led.
    data: bytes | None  # It is None if the page has not changed since the given version.
    media_type: str = ""  # It may name a charset, as a Content-Type does.
    version: str = ""  # The loader makes this from an ETag or a time, and is given it with the next fetch.
    modified: float = 0
    duplicate: bool = False  # The page repeats others, as a translation does, so only its links count.
    links: Sequence[str] = ()  # A duplicate names the page that is kept in its place, which nothing else may link to.


class Loader(Protocol):
    """Reads one source: a site, a folder or a file."""

    partial: bool  # A fault kept `listed` from reading all its lists, so it may lack pages that are there.

    async def listed(self) -> Sequence[str]:
        """Returns the addresses to begin with. Raises InputError, with the cause, if the source cannot be read."""

    def follows(self, link: str) -> str | None:
        """Returns a link's address in its one spelling, or None if it is no page of this source."""

    async def fetch(self, address: str, version: str) -> Fetched | None:
        """Returns None for a page that is gone. Raises InputError for a lasting fault, or else PlatformError."""

    def link(self, address: str) -> str:
        """Returns where members can open the page. It is empty if they cannot."""

    async def close(self) -> None: ...


class Readers(Protocol):
    """Gives the core the adapters that read documents."""

    def site_address(self, typed: str) -> str:
        """Returns the one spelling of an address. Raises InputError for what is none, such as a path."""

    def open(self, kind: Kind, address: str, base: str) -> Loader: ...

    async def convert(self, fetched: Fetched) -> Document:
        """Raises InputError, with the cause, if there is no text to be had."""


class Source(NamedTuple):
    id: str
    server: str
    pool: str
    number: int  # Sources and official answers are numbered together.
    kind: Kind
    address: str  # This is a URL, a path, or the name of an attached file.
    base: str  # A folder's pages are published here.
    fault: str  # This says why the last reading was not complete.
    run: int
    stage: Stage
    read_at: float  # The last reading that reached its end did so at this time.
    pages: int  # These have text.
    pieces: int
    waiting: int  # The present reading has yet to fetch these.
    failed: int

    @property
    def owner(self) -> str:
        return Place(self.pool).owner

    @property
    def reading(self) -> bool:
        return bool(self.stage)

    @property
    def job(self) -> str:
        """Names its job in the queue. The name stays when its channel gets another id."""
        return knowledge_place(self.server, DOCUMENTS, self.id).session

    def page_name(self, address: str) -> str:
        return digest(f"{self.id} {address}")

    def place(self, page_name: str) -> Place:
        return knowledge_place(self.owner, DOCUMENTS, page_name)


class Page(NamedTuple):
    title: str
    link: str  # It is empty if members cannot open the page.
    anchors: Mapping[str, str]  # The keys are the pieces' external ids.

    def link_to(self, external_id: str) -> str:
        anchor = self.anchors.get(external_id)
        return f"{self.link}#{anchor}" if self.link and anchor else self.link


class Waiting(NamedTuple):
    """A page that a reading has yet to fetch, with what is known of it from the last."""

    name: str
    address: str
    version: str
    data_hash: str


@dataclass(frozen=True, slots=True)
class Visit:
    """What came of fetching a page. Its version and hash are empty if it must be converted again next time."""

    name: str
    outcome: Literal["unchanged", "changed", "new", "gone", "failed"]  # A new page is unlike what was stored.
    version: str = ""
    data_hash: str = ""
    later: bool = False  # It is fetched again once all the others have been.
    fault: str = ""  # A page that has not failed may have one too, if only a part of it could be read.
    seen_hash: str = ""
    canonical: str = ""
    links: Sequence[str] = ()
    paragraphs: Sequence[str] = ()


class Allowance(NamedTuple):
    sources: int
    pages: int
    pieces: int
    bytes: int  # This and the next are for one reading.
    seconds: float


def digest(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.blake2b(data, digest_size=10).hexdigest()


def link_hash(link: str) -> str:
    """Members paste an address with or without its scheme, fragment and last slash."""
    return link and digest(link.partition("#")[0].split("://", 1)[-1].removesuffix("index.html").rstrip("/"))
