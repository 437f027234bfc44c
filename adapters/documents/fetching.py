"""Makes one request at a time to a host that a stranger chose: safely, politely and within bounds."""

import asyncio
import socket
import time
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from weakref import WeakValueDictionary

import aiohttp
from yarl import URL

from adapters.documents.addresses import is_public
from bot.domain.errors import InputError, PlatformError

AGENT = "Backscroll"
CONNECTIONS = 4  # to one host, for all sources together
PAGE_BYTES = 20 << 20
FILE_BYTES = 50 << 20  # for a PDF or a sitemap
_TIMEOUT = aiohttp.ClientTimeout(total=90, connect=10, sock_read=20)
_BACKOFF = (0.5, 1.0, 2.0)
_LONGEST_WAIT = 60  # A longer Retry-After ends the attempt, and the job comes back later.
_PRIVATE = 10_001  # An error number of our own survives aiohttp's merging of the errors of a host's addresses.
_NO_TEXT = ("image/", "audio/", "video/", "font/", "text/css", "text/javascript", "application/javascript")


@dataclass(frozen=True, slots=True)
class Response:
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes


@dataclass
class _Host:
    connections: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(CONNECTIONS))
    delay: float = 0
    not_before: float = 0

    async def wait(self) -> None:
        while (left := self.not_before - time.monotonic()) > 0:
            if left > _LONGEST_WAIT:
                raise PlatformError("the site asks the bot to come back later")
            await asyncio.sleep(left)
        self.not_before = time.monotonic() + self.delay


_hosts: WeakValueDictionary[tuple[str | None, int | None], _Host] = WeakValueDictionary()


class Client:
    """Follows no redirect, so that each step of one is checked as the first was."""

    def __init__(self, private_hosts: Collection[str]) -> None:
        self._private_hosts = private_hosts
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._hosts: dict[URL, _Host] = {}  # This keeps the shared entries alive.

    def slow_down(self, url: URL, delay: float) -> None:
        self._host(url).delay = delay

    async def get(self, url: URL, headers: Mapping[str, str] | None = None, *, first: int = 0) -> Response:
        """With `first`, a body is cut at that many bytes. Without it, one that is too large is refused."""
        host, pauses = self._host(url), iter(_BACKOFF)
        while True:
            async with host.connections:
                await host.wait()
                response = await self._request(url, headers, first)
            if response.status not in (429, 503):
                return response
            pause, asked = next(pauses, 0), _retry_after(response.headers.get("Retry-After", ""))
            host.not_before = max(host.not_before, time.monotonic() + max(pause, asked))
            if not pause or (response.status == 503 and not asked and pause > _BACKOFF[0]):
                return response

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def _host(self, url: URL) -> _Host:
        return self._hosts.setdefault(url.origin(), _hosts.setdefault((url.raw_host, url.port), _Host()))

    def _session(self, url: URL) -> aiohttp.ClientSession:
        name = url.host_subcomponent
        listed = name in self._private_hosts or f"{name}:{url.port}" in self._private_hosts
        if not listed:
            with suppress(OSError, ValueError):  # Only old spellings of IPv4, such as 127.1, need to be caught here.
                if not is_public(socket.inet_ntoa(socket.inet_aton(url.raw_host or ""))):
                    raise _private()
        if listed not in self._sessions:
            self._sessions[listed] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(socket_factory=None if listed else _public_socket),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": f"{AGENT}/{version('backscroll')}", "Accept-Encoding": "gzip"},
                timeout=_TIMEOUT,
                auto_decompress=False,
                trust_env=False,  # A proxy would connect in the bot's place, past the check of the address.
                max_field_size=65_536,  # Real sites send longer security policies than the default allows.
            )
        return self._sessions[listed]

    async def _request(self, url: URL, headers: Mapping[str, str] | None, first: int) -> Response:
        try:
            async with self._session(url).get(url, headers=headers, allow_redirects=False) as answer:
                wanted = answer.status == 200 and not answer.content_type.startswith(_NO_TEXT)
                return Response(url, answer.status, answer.headers, await _body(answer, first) if wanted else b"")
        except aiohttp.ClientConnectorCertificateError:
            raise InputError("the site's certificate is not valid: expired, self-signed or for another name") from None
        except aiohttp.ClientConnectorDNSError:
            raise PlatformError("the site's name was not found; check its spelling") from None
        except aiohttp.ClientSSLError:
            raise PlatformError("the site does not answer over https") from None
        except TimeoutError:
            raise PlatformError("the site took too long to answer") from None
        except (aiohttp.InvalidURL, UnicodeError):
            raise InputError("that is no valid address") from None
        except (aiohttp.ClientError, OSError, zlib.error) as error:
            if getattr(error, "errno", 0) == _PRIVATE:
                raise _private() from None
            raise PlatformError("the site cannot be reached, or its answer broke off") from None


def _private() -> InputError:
    return InputError("it leads to a private address, which only the operator can allow, in BACKSCROLL_PRIVATE_HOSTS")


def _public_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    """Sees the very address that is about to be connected to, so a name cannot change its answer in between."""
    family, kind, protocol, _, address = target
    if not is_public(str(address[0])):
        raise OSError(_PRIVATE, "private address")
    return socket.socket(family, kind, protocol)


async def _body(answer: aiohttp.ClientResponse, first: int) -> bytes:
    is_file = answer.content_type.endswith(("pdf", "/xml", "gzip")) or answer.url.suffix in (".pdf", ".xml", ".gz")
    most = first or (FILE_BYTES if is_file else PAGE_BYTES)
    too_large = InputError(f"it is too large: over {most >> 20} MB")
    if not first and (answer.content_length or 0) > most:
        raise too_large
    if answer.headers.get("Content-Encoding", "").lower() in ("br", "zstd", "deflate", "compress"):
        raise InputError("the site sends it compressed in a way that was not asked for; only gzip can be read")
    received = bytearray()
    while len(received) <= most and (chunk := await answer.content.readany()):
        received += chunk
    body = bytes(received)
    for _ in range(2):  # A server may compress a sitemap.xml.gz once more.
        if body.startswith(b"\x1f\x8b") and (first or len(body) <= most):
            body = await asyncio.to_thread(zlib.decompressobj(wbits=31).decompress, body, most + 1)
    if not first and len(body) > most:
        raise too_large
    return body[:most]


def http_time(text: str) -> float:
    """Returns 0 for what is no date."""
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(text)) else 0
    except (ValueError, OverflowError):
        return 0


def _retry_after(text: str) -> float:
    return min(float(text) if text.isdecimal() else max(0, http_time(text) - time.time()), 3600)
