"""Reads what a web page says about itself, and where it links to."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urljoin

from dateutil import parser as dates
from selectolax.lexbor import LexborHTMLParser

from adapters.documents.html_content import words_of
from bot.domain.documents import Document

_REFRESH = re.compile(r"\s*(\d{1,9})[\d.]*\s*[;,]\s*(?:url\s*=\s*)?['\"]?([^'\"]+)", re.IGNORECASE)
_REDIRECT_SECONDS = 10  # A page that waits longer is meant to be read.
_MODIFIED_NAMES = ("article:modified_time", "og:updated_time", "datemodified", "last-modified", "dcterms.modified")
_MODIFIED = (
    "time[itemprop=dateModified], .theme-last-updated time, .last-updated time, .git-revision-date-localized-plugin"
)
_MODIFIED_IN_JSON = re.compile(r'"dateModified"\s*:\s*"([^"]{8,40})"')


class Head:
    def __init__(self, page: LexborHTMLParser, address: str) -> None:
        self._page = page
        self.base = absolute(address, self._attribute("base[href]", "href")) or address
        self._meta: dict[str, str] = {}
        rules: set[str] = set()
        for node in page.css("meta[content]"):
            given = node.attributes
            name = given.get("name") or given.get("property") or given.get("http-equiv") or given.get("itemprop") or ""
            self._meta.setdefault(name.lower(), content := given.get("content") or "")
            if name.lower() in ("robots", "backscroll"):
                rules.update(content.lower().replace(",", " ").split())
        refresh = _REFRESH.match(self._meta.get("refresh", ""))
        self._next = absolute(self.base, refresh[2]) if refresh else ""
        moved = refresh and int(refresh[1]) <= _REDIRECT_SECONDS and self._next != address
        self.is_to_be_read = not moved and not rules & {"noindex", "none"}
        self._follow = not rules & {"nofollow", "none"}

    def document(self) -> Document:
        """Returns all but the sections."""
        title = self._page.css_first("head > title")
        canonical = self._attribute("link[rel~=canonical i]", "href")
        return Document(
            title=words_of(title) if title else "",
            sections=(),
            links=self._links(),
            canonical=canonical and absolute(self.base, canonical),
            written=self._written(),
        )

    def _attribute(self, selector: str, name: str) -> str:
        node = self._page.css_first(selector)
        return (node.attrs.get(name) or "").strip() if node else ""

    def _links(self) -> list[str]:
        given = [self._next]
        if self._follow:
            links = self._page.css("a[href]:not([rel~=nofollow i]), area[href], link[rel~=next i][href]")
            given += [node.attrs.get("href") or "" for node in links]
            given += [node.attrs.get("src") or "" for node in self._page.css("frame[src], iframe[src]")]
        pages = dict.fromkeys(link.partition("#")[0] for link in given)
        found = dict.fromkeys(absolute(self.base, link) for link in pages if link)
        return [link for link in found if link and not link.startswith(("data:", "javascript:", "mailto:", "tel:"))]

    def _written(self) -> float:
        """Sphinx's "Last updated on" is not read, since it gives the day of the build."""
        given = [self._meta.get(name, "") for name in _MODIFIED_NAMES]
        given += [node.attrs.get("datetime") or node.text() for node in self._page.css(_MODIFIED)]
        for script in self._page.css("script[type='application/ld+json']"):
            given += _MODIFIED_IN_JSON.findall(script.text())
        for text in given:
            if re.search(r"\d{4}", text := text.strip()[:60]):
                with suppress(ValueError, OverflowError):
                    moment = dates.parse(text, default=datetime(1970, 1, 1, tzinfo=UTC))
                    if 0 < moment.timestamp() <= datetime.now(UTC).timestamp():
                        return moment.timestamp()
        return 0


def absolute(base: str, link: str) -> str:
    """Returns "" for a link that is malformed."""
    try:
        return urljoin(base, link.strip())
    except ValueError:
        return ""
