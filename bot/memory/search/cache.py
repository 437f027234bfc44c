"""The indexes that were searched most recently, brought up to date at each question."""

import asyncio
import logging
from collections import Counter, OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bot.concurrency.locks import KeyedLock
from bot.concurrency.tasks import Foreground, Tasks
from bot.domain.audience import Reach
from bot.domain.places import KNOWLEDGE
from bot.domain.records import Cursor
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.index_update import SMALL, Update
from storage.search.keywords import Search

log = logging.getLogger(__name__)

CACHE_BYTES = 128_000_000  # This holds about 250,000 messages.
SMALL_BYTES = 4_000_000  # All small indexes share this part of it, as they are many and quick to load again.
_SMALL_INDEX = 250_000  # bytes
LONG_LOAD = 20_000  # So many messages take about half a second to load.
_LOADS_AT_ONCE = 2  # Each load holds its history twice for a moment, and after a start every server wants one.
_OWN_INDEXES = 2  # A reach with more pools than this has them in one index, which its server shares.


@dataclass(frozen=True, slots=True)
class _Held:
    cursors: Mapping[str, Cursor]
    index: ChannelIndex
    size: int = 0


class ChannelIndexes:
    def __init__(self, search: Search, model: str, most_bytes: int = CACHE_BYTES) -> None:
        self._search, self._model, self._most_bytes = search, model, most_bytes
        self._held: OrderedDict[str, _Held] = OrderedDict()  # The key is a pool, a server or a server's knowledge.
        self._small: OrderedDict[str, int] = OrderedDict()  # It has the sizes of the small indexes, oldest first.
        self._locks, self._loading = KeyedLock(), dict[str, asyncio.Task[None]]()
        self._may_load, self._awaited = asyncio.Semaphore(_LOADS_AT_ONCE), Counter[str]()
        self.loads, self.questions = Tasks(), Foreground(0.3)
        self.size = self._small_size = 0

    async def of(self, reach: Reach) -> list[ChannelIndex]:
        while (indexes := await self.unless_loading(reach)) is None:
            self._awaited += (keys := Counter(list(self._keys(reach))))  # Or each might push out the other in turn.
            try:
                for load in [self._loading[key] for key in keys if key in self._loading]:
                    await asyncio.shield(load)
            finally:
                self._awaited -= keys
        return indexes

    async def unless_loading(self, reach: Reach) -> list[ChannelIndex] | None:
        """Returns None if there is much to load, and loads that in the background."""
        keys, indexes = self._keys(reach), []
        for key, pools in keys.items():
            async with self._locks.hold(key):
                if key in self._loading or not (index := await self._updated(key, pools)):
                    return None
            indexes.append(index.within(pools))
        self._make_room(keys)
        return [index for index in indexes if index.count]

    def _keys(self, reach: Reach) -> dict[str, Sequence[str]]:
        held = self._held[reach.server].cursors if reach.server in self._held else {}
        # A server's knowledge has an index of its own, so that it can be searched while the chat is still loading.
        keys: dict[str, Sequence[str]] = {reach.server + KNOWLEDGE: reach.knowledge} if reach.knowledge else {}
        if len(reach.pools) > _OWN_INDEXES or any(pool in held for pool in reach.pools):
            return {reach.server: reach.pools} | keys
        return {pool: [pool] for pool in reach.pools} | keys

    async def _updated(self, key: str, pools: Sequence[str]) -> ChannelIndex | None:
        held = self._held.get(key) or _Held({}, ChannelIndex())
        # Pools out of this reach are updated too, so that new messages come in the order of their ids.
        update, level = Update(held.index, {**dict.fromkeys(pools, Cursor()), **held.cursors}), key in self._held
        while update.behind:
            # Mostly the first answer has all that is new, so the rest is counted only after it.
            if update.work and update.work + await self._search.backlog(update.behind, LONG_LOAD) >= LONG_LOAD:
                self._loading[key] = self.loads.spawn("Loading a history for recall", self._load(key, update))
                return None
            await update.take(await self._search.changes(update.cursors, self._model, level=level))
            level = False
        return await self._hold(key, update)

    async def _load(self, key: str, update: Update) -> None:
        try:
            async with self._may_load:
                while update.behind:
                    await self.questions.give_way()  # Questions would wait for the interpreter at each step.
                    await update.take(await self._search.changes(update.cursors, self._model))
                await self._hold(key, update)
            self._make_room([key])
        finally:
            del self._loading[key]

    async def _hold(self, key: str, update: Update) -> ChannelIndex:
        index = await update.result()
        for copy in (self._held.keys() & update.cursors.keys()) | {key}:
            self._drop(copy)
        self._held[key] = _Held(update.cursors, index, size := index.size + 400 * len(update.cursors))
        self.size += size
        if len(index.ids) < SMALL and size <= _SMALL_INDEX:
            self._small[key] = size
            self._small_size += size
        return index

    def _make_room(self, keys: Collection[str]) -> None:
        in_use = {*keys, *self._awaited}
        while self._small_size > SMALL_BYTES and (oldest := next(iter(self._small))) not in in_use:
            self._drop(oldest)
        if self.size <= self._most_bytes:
            return
        # The largest is not counted, or a question anywhere else would make a big server load its history again.
        largest, held = max(self._held.items(), key=lambda item: item[1].size)
        spared = {largest: held.size} if len(held.index.ids) >= LONG_LOAD else {}
        for key in [key for key in self._held if key not in in_use and key not in spared]:
            if self.size - sum(spared.values()) > self._most_bytes:
                if len(self._held[key].index.ids) >= LONG_LOAD:
                    log.warning("%s must load its history again; if this repeats, raise BACKSCROLL_RECALL_MEMORY", key)
                self._drop(key)

    def _drop(self, key: str) -> None:
        self.size -= self._held.pop(key).size if key in self._held else 0
        self._small_size -= self._small.pop(key, 0)
