"""Fills an index from the database: with all that has changed, or with a part of a history that is still loading."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from bot.domain.audience import ANY, Reach
from bot.domain.records import POSTINGS, Changes, Cursor
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.columns import Batch
from bot.memory.search.scope import Postings
from storage.store import Store

SMALL = 5000  # Work on fewer messages than this is not worth a thread.
_FEW_ROWS = 200  # Reading fewer rows than this is not worth a thread.
NEWEST, _MATCHES = 2000, 400
_AROUND = range(-2, 4)  # What was stored next to a match is mostly of its conversation.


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
        """A few messages that are newer than all others join even a large index in a moment."""
        newest = self._index.ids[-1:].sum()
        is_quick = self.work < _FEW_ROWS and all(batch.columns.ids[0] > newest for batch in self._batches)
        return self._joined() if is_quick or not self._is_large else await asyncio.to_thread(self._joined)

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


async def partial_index(
    store: Store, reach: Reach, postings: Postings, model: str
) -> tuple[list[ChannelIndex], Postings]:
    """Indexes the newest messages and the best keyword matches, for one question. It also returns the postings."""
    best, pools = _best(postings), (*reach.pools, *reach.knowledge)
    if len(await store.search.in_reach(best, reach)) < len(best) / 2:  # Other channels have most of the best.
        postings = await store.search.postings(reach.server, list(postings), pools)
        best = _best(postings)
    wanted = {id + step for id in best for step in _AROUND}
    wanted.update(await store.history.newest_in(reach, ANY, NEWEST))
    indexes = []
    for part in filter(None, (reach.pools, reach.knowledge)):
        update = Update(ChannelIndex(), dict.fromkeys(part, Cursor()))
        await update.take(await store.search.selected(sorted(wanted), part, model))
        indexes.append(await update.result())
    return [index for index in indexes if index.count], postings


def _best(postings: Postings) -> list[int]:
    scores = Counter[int]()
    for ids in filter(len, postings.values()):
        scores.update(dict.fromkeys(ids, round(10 * math.log(1 + 2 * POSTINGS / len(ids)))))
    return [id for id, _ in scores.most_common(_MATCHES)]
