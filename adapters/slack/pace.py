"""Spaces background calls out, so that a part of each method's rate limit is always left for replies."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bot.concurrency.locks import KeyedLock

MINUTE = 60.0  # Slack counts calls over so many seconds.
BURST = 20  # So many background calls go out at once after a quiet time.
_LIMITS = {"conversations.list": 20, "users.list": 20, "users.info": 100, "conversations.members": 100}
_USUAL_LIMIT = 50  # Slack allows this many calls a minute of any other method that the bot reads with.


class Pace:
    def __init__(self) -> None:
        self._calls: dict[str, deque[float]] = {}  # These are the times of each method's latest calls.
        self._due: dict[str, float] = defaultdict(float)  # Without a burst, the next background call would go then.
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

    def has_room(self, method: str, calls: int = 1) -> bool:
        now = time.monotonic()
        return sum(now - moment < MINUTE for moment in self._latest(method)) + calls <= _limit(method)

    def has_share(self, method: str) -> bool:
        """Says whether a call fits without the part of the limit that is left for replies."""
        return self.has_room(method, _limit(method) - _share(method) + 1)

    async def wait(self, method: str) -> None:
        """Returns when a background call may go out: while the process has used under four fifths of the limit."""
        share, calls = _share(method), self._latest(method)
        interval = MINUTE / share
        async with self._queues.hold(method):
            while True:  # Replies may use up the share meanwhile.
                now, ready = time.monotonic(), self._due[method] - (BURST - 1) * interval
                if len(calls) >= share:
                    ready = max(ready, calls[-share] + MINUTE)
                if ready <= now:
                    break
                await asyncio.sleep(ready - now)
            self._due[method] = max(self._due[method], now) + interval

    def _latest(self, method: str) -> deque[float]:
        return self._calls.setdefault(method, deque(maxlen=_limit(method)))


def _share(method: str) -> int:
    return _limit(method) * 4 // 5


def _limit(method: str) -> int:
    return _LIMITS.get(method, _USUAL_LIMIT)
