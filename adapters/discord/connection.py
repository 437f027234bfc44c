"""Mends discord.py's client for a process that runs for months.

They use discord.py's private parts, as `answers`, `audience`, `history`, `members`, `places` and `posting` do: check
all of them when upgrading it.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import aiohttp
import discord
from cachetools import TTLCache, cached
from discord.gateway import DiscordWebSocket
from discord.http import Ratelimit, Route
from yarl import URL

from bot.concurrency import retry, tasks
from bot.settings.environment import Config

log = logging.getLogger(__name__)

Json = dict[str, Any]
Work = Coroutine[Any, Any, None]
# A key is discord.py's event name, or Discord's (in capitals) for the raw payload. Handlers run in order of arrival.
Handlers = Mapping[str, Callable[..., Work | None]]

SILENCE_SECONDS = 60.0  # A socket that is silent for so long is replaced. Discord's heartbeat comes every 41 s.
IDENTIFY_SECONDS = 5.0  # Discord demands this much time between two new sessions.
_CLOSING_SECONDS, _CLEARING_SECONDS = 7, 60
_ECHOED = ("MESSAGE_CREATE", "MESSAGE_UPDATE")
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0  # This keeps retries under Discord's limit of 1,000 sessions a day.


def pauses() -> Iterator[float]:
    return retry.pauses(FIRST_PAUSE, LONGEST_PAUSE, jitter=0.25)


class _LaunchError(Exception):
    pass


class _PromptRatelimit(Ratelimit):
    """discord.py holds back the answer to the request that uses up a limit. Only the next request has to wait."""

    _resets: ClassVar[set[asyncio.Task[None]]] = set()

    async def __aexit__(self, *error: Any) -> None:
        if self.remaining >= self.outgoing:
            await super().__aexit__(*error)
            return
        self._resets.add(reset := asyncio.create_task(super().__aexit__(*error)))
        reset.add_done_callback(self._resets.discard)
        await asyncio.sleep(0)


class Gateway(discord.AutoShardedClient):
    def __init__(
        self, config: Config, handlers: Handlers, *, content: bool, trace: aiohttp.TraceConfig | None = None
    ) -> None:
        _prepare_library(config)
        shards: dict[str, Any] = {}
        if config.discord_shards:
            shards = {"shard_ids": list(config.discord_shards[0]), "shard_count": config.discord_shards[1]}
        super().__init__(
            intents=discord.Intents(
                guilds=True, messages=True, reactions=True, moderation=True, message_content=content
            ),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,  # A cache would keep erased text in memory.
            heartbeat_timeout=SILENCE_SECONDS,
            http_trace=trace or aiohttp.TraceConfig(),
            **shards,
        )
        self._fixed_url = URL(config.discord_gateway_url) if config.discord_gateway_url else None
        self._event_handlers = handlers
        self.tasks = tasks.Tasks(logging.ERROR)
        self._launching: set[int] = set()
        self._in_session: set[int] = set()
        self._next_identify = 0.0
        # discord.py looks through all its rate limits for idle ones whenever a request goes to another channel.
        clear = cached(TTLCache[object, None](1, _CLEARING_SECONDS))(self.http._try_clear_expired_ratelimits)
        self.http._try_clear_expired_ratelimits = clear  # type: ignore[method-assign]
        parsers = self._connection.parsers
        parsers.update({event: partial(self._parse, event, parser) for event, parser in parsers.items()})

    @property
    def own_shards(self) -> list[int]:
        return list(self.shard_ids or range(self.shard_count or 1))

    def is_live(self, shard_id: int) -> bool:
        """A shard is live if it has a session and its last heartbeat was answered."""
        shard = self.get_shard(shard_id)
        if self.is_closed() or shard_id not in self._in_session or shard is None or shard.is_closed():
            return False
        beat = getattr(self._get_websocket(shard_id=shard_id), "_keep_alive", None)
        return beat is None or bool(time.perf_counter() - beat._last_recv < beat.interval + min(beat.interval, 5))

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if event in ("shard_connect", "shard_resumed"):
            self._in_session.add(args[0])
        elif event == "shard_disconnect":
            self._in_session.discard(args[0])
        self._route(event, *args)
        super().dispatch(event, *args, **kwargs)

    def _parse(self, event: str, parser: Callable[[Any], None], data: Any) -> None:
        try:
            # The bot has no use for the echo of its own posts, and a growing reply sends many.
            if event not in _ECHOED or int(data["author"]["id"]) != self._connection.self_id:
                parser(data)
        except Exception as error:  # discord.py would end every shard's session over one odd payload.
            log.warning("Discord sent a %s event that could not be read: %s", event, type(error).__name__)
        self._route(event, data)

    def _route(self, event: str, *args: Any) -> None:
        if (handler := self._event_handlers.get(event)) and not self.is_closed() and (work := handler(*args)):
            self.tasks.spawn(f"Discord event {event}", work)

    def forget_guild(self, guild_id: int) -> None:
        """discord.py keeps a guild that a new session no longer lists."""
        if guild := self.get_guild(guild_id):
            self._connection._remove_guild(guild)

    def reopen_requests(self) -> None:
        """A request that is cancelled while it waits out a global rate limit would block all others for ever."""
        if not self.http._global_over.is_set():
            asyncio.get_running_loop().call_later(1, self.http._global_over.set)

    async def launch_shard(self, gateway: URL, shard_id: int, *, initial: bool = False) -> None:
        """discord.py retries by calling this again: every 5 s, and one frame deeper each time."""
        if shard_id in self._launching:
            raise _LaunchError
        self._launching.add(shard_id)
        launch = partial(super().launch_shard, self._fixed_url or gateway, shard_id, initial=initial)
        await retry.retry(launch, pauses(), _LaunchError)
        self._launching.discard(shard_id)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        now = time.monotonic()
        turn = max(now, self._next_identify)
        self._next_identify = turn + IDENTIFY_SECONDS
        await asyncio.sleep(turn - now)

    async def shut_down(self) -> None:
        """First stores the events that have arrived: Discord sends them to no other session."""
        try:
            await self.tasks.wait_for_current(_CLOSING_SECONDS)
        finally:
            await self.close()
            await self.tasks.stop()


def _prepare_library(config: Config) -> None:
    if config.discord_api_url:
        Route.BASE = config.discord_api_url.rstrip("/")
    if config.discord_gateway_url:
        DiscordWebSocket.DEFAULT_GATEWAY = URL(config.discord_gateway_url)
    discord.http.Ratelimit = _PromptRatelimit  # type: ignore[misc]
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    logging.getLogger("discord").setLevel(logging.WARNING)  # Below that, it logs whole messages and tokens.
    logging.getLogger("discord.shard").addFilter(_without_traceback)


def _without_traceback(record: logging.LogRecord) -> bool:
    """An outage is not a bug, so log only the type of the error."""
    if record.exc_info and record.exc_info[0]:
        record.msg, record.args = f"{record.getMessage()} ({record.exc_info[0].__name__})", None
        record.exc_info = None
    return True
