"""Calls Slack's Web API on one HTTP session, and turns its failures into the core's errors."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.slack.blocks import Json as Json
from adapters.slack.pace import Pace
from adapters.slack.people import People
from bot.concurrency.retry import retry
from bot.domain.errors import InputError, PlatformError
from bot.settings.environment import Config

MAX_WAIT_SECONDS = 120.0  # One call may spend so long waiting out rate limits.
TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)
DEAD_TOKEN = frozenset({
    "invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type",
})  # fmt: skip
# Slack documents these refusals as temporary. Trying again cannot help with any other.
TRANSIENT = frozenset({
    "internal_error", "fatal_error", "update_failed", "service_unavailable", "request_timeout", "ratelimited",
    "rate_limited", "message_limit_exceeded", "team_added_to_org", "org_login_required", "external_channel_migrating",
})  # fmt: skip
_MAX_PAGES = 200
_BOT_TOKEN = "copy the Bot User OAuth Token (xoxb-...) from the app's OAuth & Permissions page"
_APP_TOKEN = "make an app-level token (xapp-...) with the scope connections:write on the app's Basic Information page"

# The SDKs log whole payloads and socket tickets, so they stay silent and the adapter reports for them.
SILENT = logging.getLogger("slack_sdk.silent")
SILENT.setLevel(logging.CRITICAL + 1)


class Refused(PlatformError):
    def __init__(self, method: str, code: str, needed: str = "") -> None:
        super().__init__(f"Slack refused {method}: {code}" + (f" (it needs the scope {needed})" if needed else ""))
        self.code, self.is_final = code, code not in TRANSIENT | DEAD_TOKEN


@dataclass(frozen=True, slots=True)
class Identity:
    team: str
    team_name: str
    enterprise: str | None
    user: str
    bot: str
    url: str
    scopes: frozenset[str] | None  # This is None if a proxy dropped the header.

    @property
    def server(self) -> str:
        return f"slack:{self.team}"

    def lacks(self, scope: str) -> bool:
        return self.scopes is not None and scope not in self.scopes

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or message.get("bot_id") == self.bot

    def includes(self, user: Json) -> bool:
        """Says whether a person belongs to this workspace, and not just to one that shares a channel with it."""
        teams = [user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", ())]
        return self.team in teams and not user.get("is_stranger")


class Api:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.url = config.slack_api_url or AsyncWebClient.BASE_URL
        self.identity: Identity | None = None
        self.pace, self.people = Pace(), People()
        self.readers_changed = 0.0  # At this time an event last suggested that some channel has other readers.

    @cached_property
    def http(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(timeout=TIMEOUT)

    @cached_property
    def client(self) -> AsyncWebClient:
        # The SDK's default handler repeats a request whose connection dropped, which can post twice.
        client = AsyncWebClient(
            self._config.slack_bot_token, self.url, session=self.http, logger=SILENT, retry_handlers=[]
        )
        if client.proxy and proxy_bypass(urlsplit(self.url).hostname or ""):  # The SDK ignores NO_PROXY.
            client.proxy = None
        return client

    async def close(self) -> None:
        await self.http.close()

    async def identify(self) -> Identity:
        return self.identity or await self._ask_identity()

    async def check_bot_token(self) -> Identity:
        with _using_token("SLACK_BOT_TOKEN", self._config.slack_bot_token, _BOT_TOKEN, DEAD_TOKEN):
            return await self._ask_identity()

    async def socket_url(self) -> str:
        """Returns a URL that is good for one connection."""
        with _using_token("SLACK_APP_TOKEN", self._config.slack_app_token, _APP_TOKEN, DEAD_TOKEN | {"missing_scope"}):
            return str((await self.read("apps.connections.open", token=self._config.slack_app_token))["url"])

    async def read(
        self, method: str, *, max_wait: float = MAX_WAIT_SECONDS, background: bool = False, **arguments: Any
    ) -> Json:
        """Makes a call that does no harm if it is made twice. One in the `background` leaves room for replies."""
        if background:
            await self.pace.wait(method)
        response = await self._call_idempotent(method, arguments, max_wait)
        if self.identity and "token" not in arguments and (scopes := _scopes(response)):
            self.identity = replace(self.identity, scopes=scopes)  # Installing again adds scopes to the same token.
        body = _body(response)
        if self.identity and method in ("users.info", "users.list"):
            for user in [body["user"]] if "user" in body else body.get("members") or ():
                self.people.note(user, belongs=self.identity.includes(user))
        return body

    async def write(self, method: str, *, max_wait: float = MAX_WAIT_SECONDS, **arguments: Any) -> Json:
        """Makes a call that is repeated only after a 429, which says that it had no effect."""
        body = {name: value for name, value in arguments.items() if value is not None}
        return _body(await self.attempt(method, lambda: self.client.api_call(method, json=body), max_wait))

    async def pages(self, method: str, key: str, *, limit: int = 1000, **arguments: Any) -> AsyncIterator[Any]:
        """Yields every item of a listing. A page may be short, or even empty, without being the last."""
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await self.read(method, limit=limit, cursor=cursor, **arguments)
            for item in page.get(key) or ():
                yield item
            if not (cursor := next_cursor(page)):
                return
        raise PlatformError(f"Slack's {method} has more than {_MAX_PAGES} pages")

    async def attempt(
        self, method: str, request: Callable[[], Awaitable[AsyncSlackResponse]], max_wait: float = MAX_WAIT_SECONDS
    ) -> AsyncSlackResponse:
        """Runs a request of the SDK's. Its own errors are dropped, since they quote messages."""
        while True:
            if self.http.closed:
                raise PlatformError("the connection to Slack is closed")
            try:
                with self.pace.counting(method):
                    return await request()
            except SlackApiError as error:
                response = error.response
            except AttributeError:  # The SDK raises this for a text/plain body with status 200.
                raise PlatformError(f"Slack's {method} gave an answer that is not its API's") from None
            except (SlackClientError, aiohttp.ClientError, TimeoutError, OSError) as error:
                dropped = isinstance(error, aiohttp.ServerDisconnectedError) or type(error) is aiohttp.ClientOSError
                raise (_Dropped if dropped else Unanswered)(method, error) from None
            status = getattr(response, "status_code", None) or response.status
            data = getattr(response, "data", None)
            if status == 429 and (pause := retry_after(response.headers)) <= max_wait:
                max_wait -= pause
                await asyncio.sleep(pause)
            elif status == 429:
                raise Refused(method, "ratelimited")
            elif isinstance(data, dict) and data.get("error"):
                raise Refused(method, str(data["error"]), str(data.get("needed") or ""))
            else:
                raise PlatformError(f"Slack's {method} gave an answer that is not its API's (HTTP {status})")

    async def _call_idempotent(self, method: str, arguments: Json, max_wait: float) -> AsyncSlackResponse:
        attempt = partial(self.attempt, method, lambda: self.client.api_call(method, params=dict(arguments)), max_wait)
        return await retry(attempt, iter([0]), _Dropped)  # An idle connection may have gone stale.

    async def _ask_identity(self) -> Identity:
        response = await self._call_idempotent("auth.test", {}, MAX_WAIT_SECONDS)
        body = _body(response)
        if not body.get("bot_id"):
            raise Refused("auth.test", "not_allowed_token_type")
        self.identity = Identity(
            team=body["team_id"],
            team_name=body.get("team") or body["team_id"],
            enterprise=body.get("enterprise_id"),
            user=body["user_id"],
            bot=body["bot_id"],
            url=str(body.get("url") or "https://slack.com").rstrip("/"),
            scopes=_scopes(response),
        )
        return self.identity


class Unanswered(PlatformError):
    """The request may or may not have reached Slack."""

    def __init__(self, method: str, cause: Exception) -> None:
        super().__init__(f"Slack did not answer {method} ({type(cause).__name__})")


class _Dropped(Unanswered):
    """The connection was closed under the request."""


@contextmanager
def _using_token(variable: str, token: str, cure: str, final_codes: frozenset[str]) -> Iterator[None]:
    """Raises InputError for a token that can never work."""
    if not token:
        raise InputError(f"Slack needs {variable} too: {cure}")
    try:
        yield
    except Refused as error:
        if error.code in final_codes:
            raise InputError(f"Slack refused {variable} ({error.code}): {cure}") from None
        raise


def next_cursor(page: Json) -> str | None:
    return (page.get("response_metadata") or {}).get("next_cursor") or None


def retry_after(headers: Mapping[str, str]) -> float:
    try:
        return max(0.1, float(headers.get("Retry-After", 1)))
    except ValueError:
        return 1.0


def _scopes(response: AsyncSlackResponse) -> frozenset[str] | None:
    scopes = response.headers.get("x-oauth-scopes")
    return None if scopes is None else frozenset(scopes.replace(",", " ").split())


def _body(response: AsyncSlackResponse) -> Json:
    return response.data if isinstance(response.data, dict) else {}
