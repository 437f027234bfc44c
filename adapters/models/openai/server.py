"""Reaches one OpenAI-compatible server through the `openai` SDK.

It uses the SDK's `post` and reads the bytes itself: the typed methods check every message on the way out and build
a model of every chunk on the way in, which costs more than all the rest of a turn.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, suppress
from datetime import date
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urldefrag, urlsplit

from adapters.models.openai import faults
from adapters.models.openai.answer import DONE
from adapters.models.openai.faults import Fault
from bot.concurrency.threads import in_daemon_thread
from bot.settings.environment import Config
from bot.settings.hosted_models import IMPORTING

if TYPE_CHECKING:
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
_CONNECT_SECONDS = 15
_LINGER_SECONDS = 0.25  # A finished stream that closes by itself in this time keeps its connection for reuse.
_MAX_BYTES = 32_000_000  # This bounds a whole response, or one line of a stream.


class Server:
    def __init__(self, url: str, key: str, timeout: float, headers: Iterable[tuple[str, str]] = ()) -> None:
        self.url, self._key, self._timeout, self._headers = url, key, timeout, dict(headers)
        self._base = urldefrag(url).url.rstrip("/")
        self._sdk: asyncio.Future[AsyncOpenAI] | None = None

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(
            config.openai_base_url or OPENAI_URL, config.openai_api_key, config.model_timeout, config.model_headers
        )

    async def sdk(self) -> "AsyncOpenAI":
        if self._sdk is None:
            self._sdk = in_daemon_thread(self._load_sdk)
        return self._sdk.result() if self._sdk.done() else await asyncio.shield(self._sdk)

    async def post(self, path: str, body: dict[str, Any], read: Callable[[list[Any]], None]) -> None:
        """Hands `read` the response, or a stream's chunks as they come. Raises Fault."""
        sdk = await self.sdk()
        import aiohttp
        import httpx2
        import openai

        try:
            stream = await sdk.post(
                self._base + path,  # The SDK would parse and join a relative address at every call.
                cast_to=object,
                content=json.dumps(body, separators=(",", ":")).encode(),
                options={"security": {"bearer_auth": True}},  # This keeps OPENAI_ADMIN_KEY from being sent.
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
        except openai.APIStatusError as error:
            raise faults.refusal(error.status_code, error.body, error.response.headers) from None
        except (openai.APIError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            # The aiohttp transport calls a refused or dropped connection a time-out too.
            silent = isinstance(error.__cause__ or error, httpx2.ReadTimeout)
            raise Fault(faults.SILENT if silent else faults.UNREACHABLE) from None
        try:
            async with aclosing(stream.response.aiter_bytes()) as pieces:
                await self._read(pieces, read)
        except (httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            raise Fault(faults.SILENT if isinstance(error, httpx2.ReadTimeout) else faults.CUT_OFF) from None
        finally:
            await stream.close()

    async def shutdown_dates(self) -> dict[str, date]:
        """Returns the dates on which models are retired. Many servers have no list, which is no fault."""
        sdk = await self.sdk()
        import aiohttp
        import httpx2
        import openai

        dates = {}
        with suppress(openai.APIError, httpx2.HTTPError, aiohttp.ClientError, OSError, ValueError, AttributeError):
            async for model in sdk.models.list():
                with suppress(ValueError, AttributeError):
                    dates[model.id] = date.fromisoformat(str(model.shutdown_date)[:10])
        return dates

    async def close(self) -> None:
        if self._sdk and self._sdk.done() and not self._sdk.exception():
            await self._sdk.result().close()

    async def _read(self, pieces: AsyncIterator[bytes], read: Callable[[list[Any]], None]) -> None:
        """Goes by the bytes, since some servers ignore `stream` and some give the wrong content type."""
        unread, last_event = bytearray(), time.monotonic()
        async for piece in pieces:
            unread += piece if unread else piece.lstrip()
            if len(unread) > _MAX_BYTES:
                raise Fault(faults.ENDLESS)
            if unread.startswith((b"{", b"<")):
                continue
            new = max(0, len(unread) - len(piece))  # No line ends before the new piece.
            end = max(unread.rfind(b"\n", new), unread.rfind(b"\r", new)) + 1
            events = _events(bytes(unread[:end]))
            del unread[:end]
            if events:
                last_event = time.monotonic()
                read(events)
                if events[-1] is DONE:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_LINGER_SECONDS):
                            await anext(pieces, None)
                    return
            elif time.monotonic() - last_event > self._timeout:  # Only keep-alive lines have come.
                raise Fault(faults.SILENT)
        last = bytes(unread)
        read([_parse(last)] if last.startswith((b"{", b"<")) else _events(last))

    def _load_sdk(self) -> "AsyncOpenAI":
        with IMPORTING:
            import httpx2
            import openai

        # httpx's own pool looks at every connection for every request. The core bounds the calls made at once.
        http = openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=30),
            trust_env=urlsplit(self.url).hostname not in ("127.0.0.1", "::1", "localhost"),
        )
        return openai.AsyncOpenAI(
            base_url=self.url,
            api_key=self._key or "none",  # The SDK insists on a key.
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_SECONDS)),
            max_retries=0,
            default_headers=self._headers,
            http_client=http,
        )


def _events(lines: bytes) -> list[Any]:
    events: list[Any] = []
    for line in map(bytes.strip, lines.splitlines()):
        if line.startswith(b"data:") and (data := line[5:].strip()):
            if data == b"[DONE]":
                return [*events, DONE]
            events.append(_parse(data))
    return events


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise Fault(faults.GARBLED) from None
