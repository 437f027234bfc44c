"""First-come, first-served locks by key, each kept in memory only while it is in use."""

import asyncio
from weakref import WeakValueDictionary


class KeyedLock:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def hold(self, key: str) -> asyncio.Lock:
        """Use it as `async with locks.hold(key)`."""
        return self._locks.setdefault(key, asyncio.Lock())
