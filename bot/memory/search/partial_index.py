"""An index for one question, while a long history loads: the newest messages, and the best matches by keyword."""

import math
from collections import Counter

from bot.domain.audience import ANY, Reach
from bot.domain.records import POSTINGS, Cursor
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.index_update import Update
from bot.memory.search.scope import Postings
from storage.store import Store

NEWEST, _MATCHES = 2000, 400
_AROUND = range(-2, 4)  # What was stored next to a match is mostly of its conversation.


async def partial_index(
    store: Store, reach: Reach, postings: Postings, model: str
) -> tuple[list[ChannelIndex], Postings]:
    """Also returns the postings, which are read anew if channels out of reach have most of the best matches."""
    best = _best(postings)
    if len(await store.search.in_reach(best, reach)) < len(best) / 2:
        postings = await store.search.postings(reach.server, list(postings), reach.pools)
        best = _best(postings)
    wanted = {id + step for id in best for step in _AROUND}
    wanted.update(await store.history.newest_in(reach, ANY, NEWEST))
    update = Update(ChannelIndex(), dict.fromkeys(reach.pools, Cursor()))
    await update.take(await store.search.selected(sorted(wanted), reach.pools, model))
    return [index] if (index := await update.result()).count else [], postings


def _best(postings: Postings) -> list[int]:
    scores = Counter[int]()
    for ids in filter(len, postings.values()):
        scores.update(dict.fromkeys(ids, round(10 * math.log(1 + 2 * POSTINGS / len(ids)))))
    return [id for id, _ in scores.most_common(_MATCHES)]
