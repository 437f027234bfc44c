"""A database that remembers its last fault, so that the bot can say whether it works."""

import time
from collections.abc import Awaitable

from bot.domain.errors import InputError, StorageError
from bot.domain.messages import Clock
from storage.engine.database import Database, T, Tx, Work
from storage.engine.migrate import version

RECENT = 10  # A fault counts for this many seconds, since small writes go on working on a full disk.


async def _touch(tx: Tx) -> None:
    """Makes a write that reaches the disk and leaves no row."""
    await tx.run("INSERT INTO tombstones VALUES ('', '') ON CONFLICT DO NOTHING")
    await tx.run("DELETE FROM tombstones WHERE session = ''")


class Watched:
    def __init__(self, database: Database, clock: Clock = time.monotonic) -> None:
        self._database, self._clock, self.dialect = database, clock, database.dialect
        self._fault, self._failed_at = "", float("-inf")
        self._too_new = ""
        self.exclusive, self.keep_journal, self.close = database.exclusive, database.keep_journal, database.close

    @property
    def fault(self) -> str:
        return self._too_new or (self._fault if self._clock() - self._failed_at < RECENT else "")

    async def read(self, work: Work[T], *, brief: bool = False) -> T:
        return await self._watching(self._database.read(work, brief=brief))

    async def write(self, work: Work[T], *, synced: bool = True) -> T:
        if self._too_new:
            raise StorageError(self._too_new)
        return await self._watching(self._database.write(work, synced=synced))

    async def scrub(self) -> bool:
        return await self._watching(self._database.scrub())

    async def check_schema(self) -> None:
        """A newer Backscroll may upgrade the database under this one, which then writes no more."""
        try:
            await self.read(version)
            self._too_new = ""
        except InputError as error:
            self._too_new = str(error)
            raise

    async def try_writing(self) -> None:
        await self.write(_touch)

    async def _watching(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except StorageError as error:
            self._fault, self._failed_at = str(error), self._clock()
            raise
