"""Holds one Socket Mode connection. It never reconnects, since the SDK would do so for ever with a dead token."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import aiohttp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from adapters.slack.api import SILENT, Api
from bot.domain.errors import PlatformError

PING_SECONDS = 10.0  # A socket that is silent for one and a half of these counts as dead.
OPEN_SECONDS = 10.0


class Connection(SocketModeClient):
    def __init__(self, api: Api, handle: Callable[[SocketModeRequest], Awaitable[bool]]) -> None:
        """`handle` says whether to acknowledge an envelope."""
        super().__init__("", SILENT, api.client, auto_reconnect_enabled=False, ping_interval=PING_SECONDS)
        self.proxy = api.client.proxy
        self._handle = handle
        self._got_hello, self._ending = asyncio.Event(), asyncio.Event()
        self.may_deliver = asyncio.Event()  # Events wait until the core knows of a gap before them.
        self.message_listeners.append(self._on_message)
        self.socket_mode_request_listeners.append(self._on_envelope)
        self.on_close_listeners.append(self._on_end)
        self.on_error_listeners.append(self._on_end)

    @property
    def alive(self) -> bool:
        return self._got_hello.is_set() and self.current_session is not None and not self.current_session.closed

    async def open(self, url: str) -> None:
        self.wss_uri = url
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
                await self._got_hello.wait()
        except TimeoutError:
            raise PlatformError("Slack's socket did not open") from None

    async def until_ending(self) -> None:
        """Returns when the socket has died, or Slack has said that it will close it."""
        while self.alive and not self._ending.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ending.wait(), 1)

    async def close(self) -> None:
        await super().close()  # type: ignore[no-untyped-call]

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        """The SDK calls this for Slack's `disconnect` message, which comes every few hours."""
        self._ending.set()

    async def disconnect(self) -> None:
        if self.current_session:
            with suppress(TimeoutError):  # A silent peer never answers the closing handshake.
                await asyncio.wait_for(self.current_session.close(), 1)

    async def _on_message(self, _: Any, message: dict[str, Any], raw: str | None) -> None:
        if message.get("type") == "hello":
            self._got_hello.set()

    async def _on_envelope(self, _: Any, request: SocketModeRequest) -> None:
        if request.type == "events_api":
            await self.may_deliver.wait()
        if await self._handle(request):
            with suppress(ConnectionError):  # Slack sends it again, and the core drops the repeat.
                await self.send_socket_mode_response(SocketModeResponse(request.envelope_id))

    async def _on_end(self, _: aiohttp.WSMessage) -> None:
        self._ending.set()
