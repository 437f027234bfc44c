"""Spaces background reads out, so that a part of Discord's rate limits is always left for replies."""

import asyncio
import re
import time
from collections import deque
from dataclasses import dataclass

import aiohttp

# Discord allows 50 requests a second. Background reads get this many, and so do the reads that replies ask for.
READS_PER_SECOND = 15.0
_USUAL_READS, _USUAL_SECONDS = 5, 5.0  # This is assumed of a channel until Discord's headers state its limit.
_LEFT_FOR_REPLIES = 2
_POLL_SECONDS = 0.05
_HISTORY = re.compile(r"/channels/(\d+)/messages$")


@dataclass
class _Window:
    """Discord counts the reads of one channel's history within such a window together."""

    ends: float
    limit: int = _USUAL_READS
    used: int = 0


class Pace:
    def __init__(self, share: float) -> None:
        """`share` is this process's part of the requests that Discord allows a bot."""
        self._share, self._next_turn = share, 0.0
        self._windows: dict[int, _Window] = {}
        self._taken: deque[float] = deque(maxlen=max(int(READS_PER_SECOND * share), 1))

    async def wait(self, channel_id: int | None = None) -> None:
        """Returns when a background request may go out, and counts it. Name the channel if it reads its history."""
        while True:
            while channel_id and not self._has_room(channel_id, _LEFT_FOR_REPLIES):
                await asyncio.sleep(_POLL_SECONDS)
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + 1 / (READS_PER_SECOND * self._share)
            await asyncio.sleep(turn - now)
            if not channel_id:
                return
            if self._has_room(channel_id, _LEFT_FOR_REPLIES):  # Others may have read the channel meanwhile.
                self._window(channel_id).used += 1
                return

    def take(self, channel_id: int) -> bool:
        """Says whether a reply can read a channel's history without waiting for a limit, and if so counts the read."""
        now = time.monotonic()
        if (len(self._taken) == self._taken.maxlen and now - self._taken[0] < 1) or not self._has_room(channel_id, 0):
            return False
        self._taken.append(now)
        self._window(channel_id).used += 1
        return True

    def trace(self) -> aiohttp.TraceConfig:
        """Lets this see the answer to every request, so that reads which did not ask here count too."""
        trace = aiohttp.TraceConfig()
        trace.on_request_end.append(self._record_limits)
        return trace

    async def _record_limits(self, _session: object, _context: object, request: aiohttp.TraceRequestEndParams) -> None:
        if request.method != "GET" or not (found := _HISTORY.search(request.url.path)):
            return
        headers, window = request.response.headers, self._window(int(found[1]))
        window.ends = time.monotonic() + float(headers.get("X-RateLimit-Reset-After", 0))
        window.limit = int(headers.get("X-RateLimit-Limit", window.limit))
        window.used = max(window.used, window.limit - int(headers.get("X-RateLimit-Remaining", window.limit)))

    def _has_room(self, channel_id: int, spare: int) -> bool:
        window = self._windows.get(channel_id)
        return not window or window.ends <= time.monotonic() or window.used + spare < window.limit

    def _window(self, channel_id: int) -> _Window:
        now = time.monotonic()
        self._windows = {channel: window for channel, window in self._windows.items() if window.ends > now}
        return self._windows.setdefault(channel_id, _Window(now + _USUAL_SECONDS))
