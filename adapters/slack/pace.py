"""Spaces background calls out, so that a part of each method's rate limit is always left for replies."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bot.concurrency.locks import KeyedLock

MINUTE = 60.0  # the seconds over which Slack counts calls
BURST = 10  # background calls that go out at once after a quiet time
# Background calls wait while the process has made this many in a minute: four fifths of what Slack allows.
_SHARES = {"conversations.list": 16, "users.list": 16, "users.info": 80, "conversations.members": 80}
_USUAL_SHARE = 40


class Pace:
    def __init__(self) -> None:
        self._calls: dict[str, deque[float]] = {}  # by method: the times of the latest, whoever made them
        self._due: dict[str, float] = defaultdict(float)  # when the next background call would go, but for the burst
        self._queues = KeyedLock()

    @contextmanager
    def counting(self, method: str) -> Iterator[None]:
        """Slack counts a call when it arrives there, so one that has ended counts from its end."""
        calls = self._latest(method)
        calls.append(began := time.monotonic())
        try:
            yield
        finally:
            with suppress(ValueError):
                calls.remove(began)
            calls.append(time.monotonic())

    async def wait(self, method: str) -> None:
        """Returns when a background call may go out."""
        share, calls = _share(method), self._latest(method)
        interval = MINUTE / share
        async with self._queues.hold(method):
            while True:  # replies may use up the share meanwhile
                now, ready = time.monotonic(), self._due[method] - (BURST - 1) * interval
                if len(calls) == share:
                    ready = max(ready, calls[0] + MINUTE)
                if ready <= now:
                    break
                await asyncio.sleep(ready - now)
            self._due[method] = max(self._due[method], now) + interval

    def _latest(self, method: str) -> deque[float]:
        if method not in self._calls:
            self._calls[method] = deque(maxlen=_share(method))
        return self._calls[method]


def _share(method: str) -> int:
    return _SHARES.get(method, _USUAL_SHARE)
