"""The loader for a site, a sitemap, an llms.txt, or one page or PDF."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache
from yarl import URL

from adapters.documents.addresses import (
    at,
    folder,
    has_scheme,
    is_document,
    is_under,
    may_be_page,
    parse,
    site,
    source_address,
    without_index,
)
from adapters.documents.editions import Editions, Outline
from adapters.documents.endless import Series, endless, nests
from adapters.documents.fetching import Response, http_time
from adapters.documents.robots import Crawler, ForbiddenError, RefusedError
from adapters.documents.sitemaps import is_list, read_lists
from bot.domain.documents import Fetched
from bot.domain.errors import InputError, PlatformError

_NO_LIST = "the site did not send its list of pages"
_READABLE = re.compile(r"text/(html|plain|(x-)?markdown|mdx|x-rst)|application/(pdf|xhtml|octet-stream)|$")
_SEARCH = re.compile(r"/search(\.html|/)?$")
_SEARCH_PAGE = re.compile(rb"""searchtools\.js|<div id=["']?(mkdocs-)?search-results|search-page-wrapper""")
# Docusaurus marks the pages that only list others, by tag or by date.
_LISTING = re.compile(rb"<html[^>]{0,500}\b(blog|docs)-(tags-)?(doc-|post-)?list-page")


@dataclass(slots=True)
class _Scope:
    root: URL | None  # One page has none.
    editions: Editions
    first: dict[str, str] = field(default_factory=dict)  # The addresses to begin with, by their form without a slash.


class SiteLoader:
    def __init__(self, address: str, private_hosts: Collection[str] = ()) -> None:
        self.partial = False
        self._address = source_address(address)
        self._crawler = Crawler(private_hosts)
        self._scope: _Scope | None = None
        self._opening = asyncio.Lock()
        self._outlines: LRUCache[URL, Outline | None] = LRUCache(64)
        self._series, self._nested = Series(), ""

    async def listed(self) -> Sequence[str]:
        return list((await self._open()).first.values())

    def follows(self, link: str) -> str | None:
        if not (scope := self._scope) or not (url := parse(link)):
            return None
        if address := scope.first.get(str(url).rstrip("/")):
            return address
        if not (page := self._page(url.with_query(None), scope.root)):
            return None
        if address := scope.first.get(str(page).rstrip("/")):
            return address
        if _nests(page, scope.root):  # The first is followed, so that the admin is told of it once.
            self._nested = self._nested or str(page)
            return self._nested if self._nested == str(page) else None
        return None if scope.editions.is_repeat(page.raw_path) else str(page)

    async def fetch(self, address: str, version: str) -> Fetched | None:
        scope, url = await self._open(), URL(address)
        is_listed = address.rstrip("/") in scope.first
        if not is_listed and (_nests(url, scope.root) or self._series.has_no_end(url)):
            raise endless()
        if scope.root and (twin := await self._html_twin(url, scope.root)):
            url = twin
        # A page that was kept must be compared again once a better edition has it.
        conditions = {} if await anext(self._rivals(url, scope), None) else _conditions(version)
        try:
            response = await self._get(url, conditions, scope.root)
        except ForbiddenError:
            return None
        if response is None or (scope.root and response.status == 200 and not _is_page(response)):
            return None
        scope.editions.exists(without_index(response.url).raw_path)
        if response.status == 304:
            return Fetched(str(response.url), None, version=version)
        kind = response.headers.get("Content-Type", "")
        kept = await self._better(response, scope)
        if kept or (scope.root and _LISTING.search(response.body[:2000])):
            return Fetched(str(response.url), response.body, kind, duplicate=True, links=kept)
        if not is_listed and self._series.count(url, response.body):
            return Fetched(str(response.url), response.body, kind)  # With no version, the next reading counts it too.
        tag, modified = response.headers.get("ETag", ""), response.headers.get("Last-Modified", "")
        version = f"{tag}\n{modified}" if (tag or modified) and re.fullmatch(r"[ -~]{0,300}", tag + modified) else ""
        return Fetched(str(response.url), response.body, kind, version, http_time(modified))

    def link(self, address: str) -> str:
        return address

    async def close(self) -> None:
        await self._crawler.close()

    async def _open(self) -> _Scope:
        async with self._opening:
            if not self._scope:
                self._scope = await self._explore(await self._typed())
            return self._scope

    async def _typed(self) -> URL:
        if has_scheme(self._address):
            return URL(self._address)
        try:
            await self._crawler.rules(secure := URL(f"https://{self._address}"))
        except PlatformError:
            return URL(f"http://{self._address}")
        return secure

    async def _explore(self, typed: URL) -> _Scope:
        await self._crawler.rules(typed)
        fault, start = InputError("the page was not found (HTTP 404); check the address"), None
        try:
            start = await self._start(typed)
        except InputError as error:  # A folder with no page of its own may be refused, while its pages are not.
            fault = error
        if start and is_list(start):
            return await self._from_list(start)
        if start and not _READABLE.match(start.headers.get("Content-Type", "").lower()):
            raise InputError("it is no page, PDF, sitemap or llms.txt")
        if is_document(typed) or typed.query_string or typed.suffix in (".xml", ".gz") or (start and _is_pdf(start)):
            if not start:
                raise fault
            return _one_page(typed)
        root = _root(typed, start.url if start else typed)
        scope = _Scope(root, Editions(root.raw_path, without_index(start.url).raw_path if start else root.raw_path))
        named = (parse(line, root) for line in (await self._crawler.rules(root)).sitemaps)
        homes = (root, folder(start.url) if start else root, at(root, "/"))
        sitemaps = [*filter(None, named), *(home / "sitemap.xml" for home in homes)][-20:]
        pages = await self._entries(sitemaps, lambda url: is_under(url, root))
        lists = [root / "llms.txt", at(root, "/llms.txt")]
        pages = pages or await self._entries(lists, lambda url: is_under(url, root))
        if start:
            home = str(without_index(start.url).with_query(None))
            scope.first[home.rstrip("/")] = home
        await self._begin_with(scope, pages, root)
        if not scope.first:
            raise PlatformError(_NO_LIST) if self.partial else fault
        return scope

    async def _start(self, typed: URL) -> Response | None:
        if (start := await self._get(typed, {}, None)) or is_document(typed) or typed.raw_path == "/":
            return start
        path = typed.raw_path
        return await self._get(at(typed, path[:-1] if path.endswith("/") else f"{path}/"), {}, None)

    async def _from_list(self, start: Response) -> _Scope:
        """The list's own entries may lie anywhere on its site. Links are followed only below its folder."""
        root = folder(start.url)
        scope = _Scope(root, Editions("/", root.raw_path))
        domain = f".{site(root)[0]}"
        pages = await self._entries(
            [start], lambda url: f".{site(url)[0]}".endswith(domain) and site(url)[1] == site(root)[1]
        )
        await self._begin_with(scope, pages, None)
        if scope.first:
            return scope
        if self.partial:
            raise PlatformError(_NO_LIST)
        if start.url.name == "llms.txt":  # Some hold the text itself.
            return _one_page(start.url)
        raise InputError("the sitemap lists no page of its own site that may be read")

    async def _entries(self, lists: Sequence[URL | Response], wanted: Callable[[URL], object]) -> list[URL]:
        entries, partial = await read_lists(self._crawler, lists, wanted)
        self.partial |= partial
        return entries

    async def _begin_with(self, scope: _Scope, entries: Sequence[URL], root: URL | None) -> None:
        def choose() -> None:
            pages = []
            for url in entries:
                home = scope.root if scope.root and site(url) == site(scope.root) else url
                if page := self._page(url, root or at(home, "/")):
                    pages.append(page)
                    scope.editions.exists(page.raw_path)
            for page in pages:  # Each edition's repeats are counted before any is judged.
                scope.editions.is_repeat(page.raw_path)
            for page in pages:
                if not scope.editions.is_repeat(page.raw_path):
                    scope.first.setdefault(str(page).rstrip("/"), str(page))

        await asyncio.to_thread(choose)

    def _page(self, url: URL, root: URL | None) -> URL | None:
        """Returns the address as the root spells its site, if a page of the source may be there."""
        if not root or not is_under(url, root) or not may_be_page(url.raw_path[len(root.raw_path) - 1 :]):
            return None
        page = without_index(at(root, url.raw_path).with_query(url.query))
        return page if self._crawler.allows(page) else None

    async def _get(self, url: URL, conditions: dict[str, str], root: URL | None) -> Response | None:
        def within(target: URL) -> bool:
            if not root or target.suffix == ".pdf":  # Files are often kept on another host.
                return True
            return is_under(target, root) or (not is_under(url, root) and site(target) == site(url))

        async def index() -> Response | None:
            """Some servers refuse a folder, or list its files, although it has an index."""
            if url.raw_path.endswith("/"):
                with suppress(InputError):
                    return await self._crawler.get(url / "index.html", conditions, within)
            return None

        try:
            response = await self._crawler.get(url, conditions, within)
        except RefusedError:
            if response := await index():
                return response
            raise
        if response is None or b"<title>Index of " in response.body[:500]:
            return await index() or response
        return response

    async def _rivals(self, url: URL, scope: _Scope) -> AsyncIterator[tuple[URL, Outline]]:
        """Yields the pages of the source that have the same path in a better edition."""
        path = without_index(url).raw_path
        for better in scope.editions.better(path) if scope.root else ():
            if self.follows(str(rival := at(url, better))):
                outline = await self._outline(rival, scope.root)
                scope.editions.probed(path, better, found=bool(outline))
                if outline:
                    yield rival, outline

    async def _outline(self, url: URL, root: URL | None) -> Outline | None:
        """Returns None unless a page is at this very address."""
        if url not in self._outlines:
            outline = None
            with suppress(InputError):
                response = await self._get(url, {}, root)
                if response and str(without_index(response.url)).rstrip("/") == str(url).rstrip("/"):
                    outline = await asyncio.to_thread(Outline.of, response.body)
            self._outlines[url] = outline
        return self._outlines[url]

    async def _better(self, response: Response, scope: _Scope) -> list[str]:
        """Returns the address of the edition that is kept in this page's place, if there is one."""
        async for rival, its_outline in self._rivals(response.url, scope):
            outline = await asyncio.to_thread(Outline.of, response.body)
            if scope.editions.is_same(without_index(response.url).raw_path, outline, rival.raw_path, its_outline):
                return [str(rival)]
        return []

    async def _html_twin(self, url: URL, root: URL) -> URL | None:
        """A page that is also published as Markdown is read as HTML, which is what a citation should open."""
        if url.suffix not in (".md", ".mdx"):
            return None
        path = re.sub(r"(?<=/)index(\.html)?$", "", url.raw_path.removesuffix(url.suffix))
        for ending in ("",) if path.endswith(("/", ".html")) else ("", "/", ".html"):
            with suppress(InputError):
                response = await self._get(at(url, path + ending), {}, root)
                # The empty shell of a site that needs JavaScript has no heading.
                if response and b"<h1" in response.body and is_under(response.url, at(url, path)):
                    return response.url
        return None


def _one_page(url: URL) -> _Scope:
    return _Scope(None, Editions("/", "/"), {str(url).rstrip("/"): str(url)})


def _root(typed: URL, reached: URL) -> URL:
    """A start that leads deeper, as `/docs/` does to `/docs/intro`, still stands for all that lies under it."""
    path = typed.raw_path.rstrip("/") + "/"
    if is_under(reached, at(typed, path)) or f"{reached.raw_path}/" == path:
        return at(reached, path)
    return folder(reached)


def _nests(url: URL, root: URL | None) -> bool:
    return root is not None and nests(url.raw_path[len(root.raw_path) :])


def _is_pdf(response: Response) -> bool:
    return response.body.startswith(b"%PDF-")


def _is_page(response: Response) -> bool:
    kind = response.headers.get("Content-Type", "").lower()
    if not _READABLE.match(kind) or is_list(response):
        return False
    if _SEARCH.search(response.url.path) and _SEARCH_PAGE.search(response.body):  # A page about searching stays.
        return False
    return "html" in kind or "markdown" in kind or is_document(response.url) or _is_pdf(response)


def _conditions(version: str) -> dict[str, str]:
    tag, _, modified = version.partition("\n")
    return {name: value for name, value in (("If-None-Match", tag), ("If-Modified-Since", modified)) if value}
