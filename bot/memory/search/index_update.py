"""Applies the database's changes to an index."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from bot.domain.records import Changes, Cursor
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.columns import Batch

SMALL = 5000  # Work on fewer messages than this is not worth a thread.
_FEW_ROWS = 200  # Reading fewer rows than this is not worth a thread.


class Update:
    """New messages join the index at the end and all at once, since putting them in order takes a pass over it."""

    def __init__(self, index: ChannelIndex, cursors: Mapping[str, Cursor]) -> None:
        self._index, self._batches = index.with_pools(cursors), list[Batch]()
        self.cursors, self.behind = dict(cursors), dict(cursors)
        self.work = 0  # messages

    async def take(self, changed: Mapping[str, Changes]) -> None:
        work = sum(len(changes.messages) + len(changes.vectors) // 4 for changes in changed.values())
        erases = any(changes.afresh or changes.erased for changes in changed.values())
        if work < _FEW_ROWS and not (erases and self._is_large):
            self._apply(changed)
        else:
            await asyncio.to_thread(self._apply, changed)
        self.work += work
        self.cursors |= {pool: changes.cursor for pool, changes in changed.items()}
        self.behind = {pool: changes.cursor for pool, changes in changed.items() if changes.more}

    async def result(self) -> ChannelIndex:
        return await asyncio.to_thread(self._joined) if self._batches and self._is_large else self._joined()

    @property
    def _is_large(self) -> bool:
        return len(self._index.ids) + self.work >= SMALL

    def _joined(self) -> ChannelIndex:
        if self._batches:
            self._index, self._batches = self._index.joining(self._batches), []
        return self._index

    def _apply(self, changed: Mapping[str, Changes]) -> None:
        erased = np.array([id for changes in changed.values() for id in changes.erased], np.int64)
        if void := [pool for pool, changes in changed.items() if changes.afresh]:
            theirs = self._joined().within(void)
            erased = np.append(erased, theirs.ids_at(theirs.reached()))
        if len(erased):
            self._index = self._joined().without(erased)
        self._batches += [Batch.of(pool, changes.messages) for pool, changes in changed.items() if changes.messages]
        self._add_vectors(changed)

    def _add_vectors(self, changed: Mapping[str, Changes]) -> None:
        vectors, pools = self._index.vectors, self._index.pools
        rows = [(id, values, pools[pool]) for pool, changes in changed.items() for id, values in changes.vectors]
        for length, alike in groupby(rows, key=lambda row: len(row[1])):
            ids, values, homes = zip(*alike, strict=True)
            # A server may start to give vectors of another length under the same name. The newer kind stays.
            if length != vectors.dimensions and max(ids) < max((block.ids[-1] for block in vectors.blocks), default=0):
                continue
            table = np.frombuffer(b"".join(values), np.int8).reshape(-1, length)
            vectors = vectors.adding(np.array(ids, np.int64), table, np.array(homes, np.int32))
        self._index = replace(self._index, vectors=vectors) if rows else self._index
