"""All of a process's session advisory locks, on one connection. The server frees them when that ends."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from bot.domain.errors import DisconnectedError
from storage.engine.postgres.server import FAULTS, connect, explain, lock_number, name_of

# With these seconds, a process that is cut off gives up its keys well before the server hands them to another.
_HEARTBEAT, _TIMEOUT_SECONDS, _SERVER_TIMEOUT_SECONDS = 3, 12, 30
SETTLING = 3  # After an outage, posts under way and each process's backlog get this many seconds to arrive.
_CHANGE = """
    SELECT CASE WHEN take THEN pg_try_advisory_lock(number) ELSE pg_advisory_unlock(number) END
    FROM unnest($1::bigint[], $2::boolean[]) AS asked (number, take)"""


class Locks:
    """The locks last as long as their connection. Changes that queue up share one round trip."""

    def __init__(self, url: str, *, after_outage: bool = False) -> None:
        self._url, self._pause = url, SETTLING if after_outage else 0
        self._changes: list[tuple[int, bool, asyncio.Future[bool]]] = []
        self._holders: dict[int, asyncio.Timeout] = {}
        self._woken = asyncio.Event()
        self.failure: Exception | None = None
        self._task = asyncio.create_task(self._run())

    @asynccontextmanager
    async def hold(self, key: str) -> AsyncIterator[bool]:
        if (number := lock_number("exclusive", key)) in self._holders:  # The server would grant it twice.
            yield False
            return
        taking = self._ask(number, True)
        try:
            async with asyncio.timeout(None) as holder:
                self._holders[number] = holder
                yield await asyncio.shield(taking)
        except TimeoutError:
            if self.failure and holder.expired():
                raise type(self.failure)(*self.failure.args) from None
            raise
        finally:
            del self._holders[number]
            if not self.failure and (not taking.done() or taking.result()):
                await asyncio.shield(self._ask(number, False))

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def _ask(self, number: int, take: bool) -> asyncio.Future[bool]:
        self._changes.append((number, take, answer := asyncio.get_running_loop().create_future()))
        self._woken.set()
        return answer

    async def _run(self) -> None:
        connection = None
        try:
            connection = await connect(self._url)
            connection.add_termination_listener(lambda _: self._lose())
            sql = f"SET idle_session_timeout = '{_SERVER_TIMEOUT_SECONDS}s'"
            await connection.execute(sql, timeout=_TIMEOUT_SECONDS)
            await asyncio.sleep(self._pause)
            while not self.failure:
                await self._serve(connection)
        except Exception as error:
            self._lose(explain(error, self._url, lost=True) if isinstance(error, FAULTS) else error)
        finally:
            self._lose()
            if connection:
                connection.terminate()

    async def _serve(self, connection: Any) -> None:
        self._woken.clear()
        asked = self._changes.copy()
        numbers, takes = [number for number, _, _ in asked], [take for _, take, _ in asked]
        rows = await connection.fetch(_CHANGE, numbers, takes, timeout=_TIMEOUT_SECONDS)
        if self.failure:
            return
        del self._changes[: len(asked)]
        for (_, _, answer), row in zip(asked, rows, strict=True):
            answer.set_result(row[0])
        with suppress(TimeoutError):
            async with asyncio.timeout(_HEARTBEAT):
                await self._woken.wait()

    def _lose(self, cause: Exception | None = None) -> None:
        """Stops every holder at once, since another process may already have its key."""
        if self.failure:
            return
        self.failure = cause or DisconnectedError(f"{name_of(self._url)} is out of reach: the connection was lost")
        for holder in self._holders.values():
            holder.reschedule(0)
        for _, take, answer in self._changes:
            if not take:  # Whoever waits to take a key is stopped above.
                answer.set_result(False)
        self._woken.set()
