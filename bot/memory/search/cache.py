"""The indexes of the pools that were searched most recently, brought up to date at each question."""

import asyncio
from collections import OrderedDict
from dataclasses import replace
from itertools import groupby

import numpy as np

from bot.concurrency.locks import KeyedLock
from bot.domain.audience import Reach
from bot.domain.records import Changes, Cursor
from bot.memory.search.channel_index import ChannelIndex
from storage.search.keywords import Search

CACHE_BYTES = 128_000_000  # about 250,000 messages; the pools of the latest question stay whatever their size
SMALL_BYTES = 16_000_000  # of that, for all small pools together: they are many, and quick to load again
SMALL = 5000  # work on fewer messages than this is not worth a thread


class ChannelIndexes:
    def __init__(self, search: Search, model: str, most_bytes: int = CACHE_BYTES) -> None:
        self._search, self._model, self._most_bytes = search, model, most_bytes
        self._held: OrderedDict[str, tuple[Cursor, ChannelIndex, int]] = OrderedDict()
        self._locks = KeyedLock()
        self._small: OrderedDict[str, int] = OrderedDict()  # the sizes of those that are small
        self.size = self._small_size = 0

    async def of(self, reach: Reach) -> list[ChannelIndex]:
        async with self._locks.hold(reach.server):  # so that a long history is loaded once
            cursors, indexes = {}, {}
            for pool in reach.pools:
                cursors[pool], indexes[pool], _ = self._held.get(pool) or (Cursor(), ChannelIndex(pool=pool), 0)
            behind = list(cursors)
            while behind:
                changed = await self._search.changes({pool: cursors[pool] for pool in behind}, self._model)
                for pool, changes in changed.items():
                    before = indexes[pool]
                    if len(before.ids) + len(changes.messages) < SMALL:
                        indexes[pool] = _applied(before, changes)
                    else:
                        indexes[pool] = await asyncio.to_thread(_applied, before, changes)
                    cursors[pool] = changes.cursor
                behind = [pool for pool, changes in changed.items() if changes.more]
            for pool, index in indexes.items():
                self._hold(pool, cursors[pool], index)
            while self._small_size > SMALL_BYTES and (oldest := next(iter(self._small))) not in indexes:
                self._drop(oldest)
            while self.size > self._most_bytes and len(self._held) > len(indexes):
                self._drop(next(iter(self._held)))
        return [index for index in indexes.values() if len(index.ids)]

    def _hold(self, pool: str, cursor: Cursor, index: ChannelIndex) -> None:
        self._drop(pool)
        self._held[pool] = cursor, index, (size := index.size)
        self.size += size
        if len(index.ids) < SMALL:
            self._small[pool] = size
            self._small_size += size

    def _drop(self, pool: str) -> None:
        self.size -= self._held.pop(pool)[2] if pool in self._held else 0
        self._small_size -= self._small.pop(pool, 0)


def _applied(index: ChannelIndex, changes: Changes) -> ChannelIndex:
    if changes.afresh:
        index = ChannelIndex(pool=index.pool)
    if changes.erased:
        index = index.without(np.array(changes.erased, np.int64))
    if changes.messages:
        index = index.adding(changes.messages)
    # A server may start to give vectors of another length under the same name.
    for length, rows in groupby(changes.vectors, key=lambda row: len(row[1])):
        ids, values = zip(*rows, strict=True)
        table = np.frombuffer(b"".join(values), np.int8).reshape(-1, length)
        index = replace(index, vectors=index.vectors.adding(np.array(ids, np.int64), table))
    return index
