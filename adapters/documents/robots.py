"""Reads addresses as a well-behaved crawler does: by the rules of robots.txt, at each step of a redirect."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from protego import Protego
from selectolax.lexbor import LexborHTMLParser
from yarl import URL

from adapters.documents.addresses import at, parse
from adapters.documents.fetching import AGENT, Client, Response
from bot.domain.errors import InputError, PlatformError

_REDIRECTS = 10
_RULES_BYTES = 512 << 10  # RFC 9309 asks that at least 500 KiB be read.
_LONGEST_DELAY = 10
_REFRESHING_BYTES = 16 << 10  # A page that only sends its reader on is small.
_LOGIN = re.compile(r"(^|[/._-])(log[_-]?in|sign[_-]?in|sso|oauth2?|saml|authorize)([/.]|$)", re.IGNORECASE)
_PASSWORD = re.compile(rb"<input[^<>]{0,300}type=[\"']?password")
_FORM_BYTES = 128 << 10
_FORM_WORDS = 80  # A manual may have a password field too, but it has more to say.
_NEEDS_LOGIN = "the site needs a login, or keeps bots out"


class ForbiddenError(InputError):
    """The site's robots.txt rules the address out."""


class RefusedError(InputError):
    """The server does not let the bot have the address."""


class Crawler:
    def __init__(self, private_hosts: Collection[str]) -> None:
        self._client = Client(private_hosts)
        self._rules: dict[URL, Protego] = {}
        self._reading: defaultdict[URL, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(
        self, url: URL, headers: Mapping[str, str] | None = None, within: Callable[[URL], object] = bool
    ) -> Response | None:
        """Returns None if nothing is there, or if a redirect leads to an address that is not `within` bounds."""
        for _ in range(_REDIRECTS):
            await self.rules(url)
            if not self.allows(url):
                raise ForbiddenError("the site's robots.txt forbids reading it")
            response = await self._client.get(url, headers)
            if not (target := _moved(response) or _refreshed(response)):
                if await _is_login_form(response):
                    raise InputError(_NEEDS_LOGIN)
                return _checked(response)
            to_login = _LOGIN.search(f"{target.host}{target.path}") and not _LOGIN.search(f"{url.host}{url.path}")
            if to_login and (target.query_string or not within(target) or target.path.count("/") == 1):
                raise InputError(_NEEDS_LOGIN)
            if not within(target):
                return None
            url = target
        raise InputError("it redirects without end, as a site does that needs cookies or a login")

    def allows(self, url: URL) -> bool:
        """Goes by the rules that have been read so far."""
        rules = self._rules.get(url.origin())
        return rules is None or rules.can_fetch(str(url), AGENT)

    async def rules(self, url: URL) -> Protego:
        async with self._reading[origin := url.origin()]:
            if origin not in self._rules:
                text = (await self._read_rules(at(url, "/robots.txt"))).decode("utf-8-sig", "replace")
                rules = self._rules[origin] = await asyncio.to_thread(Protego.parse, text)
                self._client.slow_down(url, min(_LONGEST_DELAY, max(0, rules.crawl_delay(AGENT) or 0)))
        return self._rules[origin]

    async def close(self) -> None:
        await self._client.close()

    async def _read_rules(self, url: URL) -> bytes:
        """By RFC 9309, a file that is missing or refused allows everything, and a server's fault allows nothing."""
        for step in range(_REDIRECTS):
            try:
                response = await self._client.get(url, first=_RULES_BYTES)
            except InputError:
                if step:  # The fault is not the site's own, but that of where it points.
                    break
                raise
            if response.status >= 500 or response.status == 429:
                _checked(response)
            if not (target := _moved(response)):
                return response.body
            url = target
        return b""


def _moved(response: Response) -> URL | None:
    if response.status not in (301, 302, 303, 307, 308):
        return None
    if not (target := parse(response.headers.get("Location", ""), response.url)):
        raise InputError("it redirects to something that is no http or https address")
    return target


def _refreshed(response: Response) -> URL | None:
    if len(response.body) > _REFRESHING_BYTES or b"refresh" not in response.body.lower():
        return None
    if "html" not in response.headers.get("Content-Type", ""):
        return None
    meta = LexborHTMLParser(response.body).css_first('meta[http-equiv="refresh" i]')
    content = (meta.attributes.get("content") if meta else "") or ""
    found = re.match(r"\s*(?:\d|10)(?:\.\d+)?\s*[;,]\s*(?:url\s*=\s*)?['\"]?([^'\"]+)", content, re.IGNORECASE)
    target = parse(found[1], response.url) if found else None
    return target if target != response.url else None


async def _is_login_form(response: Response) -> bool:
    def words() -> int:
        tree = LexborHTMLParser(response.body)
        tree.strip_tags(["script", "style"])
        return len(tree.text(separator=" ").split())

    if len(response.body) > _FORM_BYTES or "html" not in response.headers.get("Content-Type", ""):
        return False
    return bool(_PASSWORD.search(response.body)) and await asyncio.to_thread(words) < _FORM_WORDS


def _checked(response: Response) -> Response | None:
    status = response.status
    if status in (200, 304):
        return response
    if status in (204, 404, 410):
        return None
    if status in (401, 403, 407):
        raise RefusedError(f"{_NEEDS_LOGIN} (HTTP {status})")
    if status >= 500 or status in (408, 429):
        raise PlatformError(f"the site is down or busy (HTTP {status})")
    raise InputError(f"the site refused the request (HTTP {status})")
