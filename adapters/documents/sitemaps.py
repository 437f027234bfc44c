"""Reads the lists that a site keeps of its pages: sitemaps and llms.txt."""

import asyncio
import html
import re
from collections import deque
from collections.abc import Callable, Sequence

from yarl import URL

from adapters.documents.addresses import parse
from adapters.documents.fetching import Response
from adapters.documents.robots import Crawler
from bot.domain.errors import InputError, PlatformError

_FILES = 100
_ENTRIES = 200_000
_SECONDS = 120
# No XML parser is used, so no entity is ever expanded, and a stray `&` spoils nothing.
_LOCATION = re.compile(r"<(?:(?!image|video)\w{1,20}:)?loc>\s*+(?:<!\[CDATA\[\s*+)?([^<\s]{1,2000})")
_SITEMAP = re.compile(rb"<(?:\w{1,20}:)?(urlset|sitemapindex)[\s>]")
_LINK = re.compile(r"\]\(<?([^\s()<>]{1,2000})|(?<![(<\w])(https?://[^\s()<>]{1,2000})")


def is_list(response: Response) -> bool:
    if "html" in response.headers.get("Content-Type", "") and b"<html" in response.body[:2000].lower():
        return False
    named = re.fullmatch(r"llms\.txt|sitemap.*\.txt", response.url.name)
    return bool(named or _SITEMAP.search(response.body[:2000]))


async def read_lists(
    crawler: Crawler, lists: Sequence[URL | Response], wanted: Callable[[URL], object]
) -> tuple[list[URL], bool]:
    """Returns the wanted entries, through any indexes, and whether a passing fault has hidden some."""
    waiting = deque(dict.fromkeys(one for one in lists if isinstance(one, URL)))
    seen, pages, partial = set(waiting), list[URL](), False

    async def take(response: Response) -> None:
        entries = await asyncio.to_thread(_entries, response, wanted)
        for url, is_child in entries:
            if not is_child:
                pages.append(url)
            elif url not in seen and len(seen) < _FILES:
                seen.add(url)
                waiting.append(url)

    try:
        async with asyncio.timeout(_SECONDS):
            for one in lists:
                if isinstance(one, Response):
                    await take(one)
            while waiting and len(pages) < _ENTRIES:
                try:
                    if (response := await crawler.get(waiting.popleft())) and is_list(response):
                        await take(response)
                except (InputError, PlatformError) as error:  # The other lists and the links remain.
                    partial |= isinstance(error, PlatformError)
    except TimeoutError:
        partial = True
    return pages, partial


def _entries(response: Response, wanted: Callable[[URL], object]) -> list[tuple[URL, bool]]:
    """Each address comes with whether it is another list."""
    text = response.body.decode("utf-8-sig", "replace")
    if kind := _SITEMAP.search(response.body[:2000]):
        links = (_unescaped(found[1]) for found in _LOCATION.finditer(text))
    else:
        links = (found[1] or found[2] for found in _LINK.finditer(text))
    entries = []
    for _, link in zip(range(_ENTRIES), links, strict=False):
        if url := parse(link, response.url):
            is_child = kind[1] == b"sitemapindex" if kind else url.name == "llms.txt" and url.host == response.url.host
            if is_child or wanted(url):
                entries.append((url, is_child))
    return entries


def _unescaped(location: str) -> str:
    return location.removesuffix("]]>") if location.endswith("]]>") else html.unescape(location)
