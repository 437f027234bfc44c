"""Shares a fixed number of places between servers, so that a busy one cannot starve the rest."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairGate:
    def __init__(self, places: int) -> None:
        self._free = places
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}  # in the order in which servers are served

    @asynccontextmanager
    async def enter(self, server: str) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            ticket = asyncio.get_running_loop().create_future()
            self._queues.setdefault(server, deque()).append(ticket)
            try:
                await ticket
            except BaseException:
                if ticket.done() and not ticket.cancelled():
                    self._pass_on()
                raise
        try:
            yield
        finally:
            self._pass_on()

    def _pass_on(self) -> None:
        while self._queues:
            server = next(iter(self._queues))
            queue = self._queues.pop(server)
            ticket = queue.popleft()
            if queue:
                self._queues[server] = queue
            if not ticket.done():
                ticket.set_result(None)
                return
        self._free += 1
