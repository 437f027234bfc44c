"""Shares a fixed number of places between servers, so that a busy one cannot starve the rest."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairGate:
    def __init__(self, places: int, a_server: int | None = None) -> None:
        """One server holds at most `a_server` of the places, even while others are free."""
        self._free, self._a_server = places, a_server or places
        self._held: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}  # Servers are served in the order of these keys.

    @asynccontextmanager
    async def enter(self, server: str) -> AsyncIterator[None]:
        if self._free and self._held[server] < self._a_server:
            self._take(server)
        else:
            ticket = asyncio.get_running_loop().create_future()
            self._queues.setdefault(server, deque()).append(ticket)
            try:
                await ticket
            except BaseException:
                if ticket.done() and not ticket.cancelled():
                    self._pass_on(server)
                raise
        try:
            yield
        finally:
            self._pass_on(server)

    def _take(self, server: str) -> None:
        self._free -= 1
        self._held[server] += 1

    def _pass_on(self, leaving: str) -> None:
        self._free += 1
        self._held[leaving] -= 1
        if not self._held[leaving]:
            del self._held[leaving]
        while (server := next((one for one in self._queues if self._held[one] < self._a_server), None)) is not None:
            queue = self._queues.pop(server)
            ticket = queue.popleft()
            if queue:
                self._queues[server] = queue
            if not ticket.done():
                self._take(server)
                ticket.set_result(None)
                return
