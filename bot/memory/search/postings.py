"""Asks the keyword index who holds a question's terms, and keeps the long lists, which are slow to read."""

import time
from array import array
from collections.abc import Sequence

import numpy as np
from cachetools import TLRUCache

from bot.domain.audience import ANY, Filter, Reach
from bot.domain.records import POSTINGS
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.query import Query
from bot.memory.search.scope import Postings
from storage.search.keywords import Search

ON_THE_LOOP = 30_000  # A search among fewer messages takes a few milliseconds, and is not worth a thread.
_READ_WHOLE = 2_000  # With at most so many messages in reach, their index rows may be read one by one.
_CROWDED = 4  # Reading them one by one pays if the database holds this many times as many.
_READ_FILTERED = 20_000  # At most so many index rows are read of older messages that meet a filter.
_LONG, _KEPT = 500, 500_000  # A list of `_LONG` ids is worth keeping, and `_KEPT` ids are kept in all.
_KEPT_SECONDS = 300  # An older list is read anew, without the messages that have been erased.


class PostingLists:
    def __init__(self, search: Search) -> None:
        self._search = search
        # A list and the time at which it expires are kept under a hash, so that the cache holds no words.
        self._kept: TLRUCache[int, tuple[float, array[int]]] = TLRUCache(
            _KEPT, lambda _key, entry, _now: entry[0], getsizeof=lambda entry: len(entry[1])
        )

    async def in_server(self, server: str, terms: Sequence[str], *, brief: bool = False) -> Postings:
        now, keys = time.monotonic(), {term: hash((server, term)) for term in terms}
        kept = {term: entry for term, key in keys.items() if (entry := self._kept.get(key))}
        found = await self._search.postings(
            server, terms, (), {term: ids for term, (_, ids) in kept.items()}, brief=brief
        )
        for term, ids in found.items():
            self._kept.pop(keys[term], None)
            if len(ids) >= _LONG:
                until = kept[term][0] if term in kept else now + _KEPT_SECONDS
                self._kept[keys[term]] = until, array("q", ids[:POSTINGS])
        return found

    async def of(self, reach: Reach, query: Query, indexes: Sequence[ChannelIndex]) -> Postings:
        postings = await self._in_reach(reach, list(query.terms), indexes)
        return postings if query.only == ANY else await self._with_older(postings, reach, query.only, indexes)

    async def _in_reach(self, reach: Reach, terms: Sequence[str], indexes: Sequence[ChannelIndex]) -> Postings:
        is_small = sum(index.count for index in indexes) <= _READ_WHOLE
        own = [id for index in indexes for id in index.ids_at(index.reached()).tolist()] if is_small else []
        if own and max(own) > _CROWDED * len(own):  # The server's lists would be mostly other channels' messages.
            return await self._search.postings_among(reach.server, terms, own)
        postings = await self.in_server(
            reach.server, terms, brief=sum(len(index.ids) for index in indexes) < ON_THE_LOOP
        )
        for ids in postings.values():
            if len(ids) >= POSTINGS:
                sample = np.array(ids[:POSTINGS:40])
                if sum(np.count_nonzero(index.find(sample) >= 0) for index in indexes) < len(sample) / 4:
                    # Busy channels out of reach have filled the list.
                    if is_small:
                        return await self._search.postings_among(reach.server, terms, own)
                    return await self._search.postings(reach.server, terms, (*reach.pools, *reach.knowledge))
        return postings

    async def _with_older(
        self, postings: Postings, reach: Reach, only: Filter, indexes: Sequence[ChannelIndex]
    ) -> Postings:
        """A common term's list has only its newest holders, and a filter may want others."""
        if not (cut := [term for term, ids in postings.items() if len(ids) >= POSTINGS]):
            return postings
        ids = np.concatenate([index.ids_at(index.passing(only)) for index in indexes])
        older = np.sort(ids[ids < max(postings[term][POSTINGS - 1] for term in cut)])[-_READ_FILTERED:]
        more = await self._search.postings_among(reach.server, cut, older.tolist())
        return {term: [*ids, *more.get(term, ())] for term, ids in postings.items()}
