"""Shares a fixed number of places between servers, so that a busy one cannot starve the rest."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairGate:
    def __init__(self, places: int, a_server: int | None = None) -> None:
        """One server holds at most `a_server` of the places, even while others are free."""
        self._places, self._a_server = places, a_server or places
        self._held: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}  # Servers are served in the order of these keys.

    @asynccontextmanager
    async def enter(self, server: str) -> AsyncIterator[None]:
        ticket = asyncio.get_running_loop().create_future()
        self._queues.setdefault(server, deque()).append(ticket)
        self._admit()
        try:
            await ticket
            yield
        finally:
            if ticket.done() and not ticket.cancelled():
                self._held -= Counter([server])
                self._admit()

    def _admit(self) -> None:
        while self._held.total() < self._places:
            if (server := next((one for one in self._queues if self._held[one] < self._a_server), None)) is None:
                return
            queue = self._queues.pop(server)
            ticket = queue.popleft()
            if queue:
                self._queues[server] = queue
            if not ticket.done():
                self._held[server] += 1
                ticket.set_result(None)
