"""Gives out first-come, first-served locks by key, and keeps each in memory only while it is in use."""

import asyncio
from weakref import WeakValueDictionary


class KeyedLock:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def hold(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
