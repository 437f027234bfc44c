"""Finds, in a whole index, the messages that may answer some others, and those that they may answer."""

import numpy as np
from numpy.typing import NDArray

from bot.memory.search import link_keys
from bot.memory.search.channel_index import ChannelIndex, Offsets
from bot.memory.search.columns import AUTHOR, SESSION
from bot.memory.search.link_keys import NAMED, OWN, REPLY, Keys
from bot.memory.search.links import ANSWER_SECONDS

_BEFORE, _AFTER = 40, 150  # Names are sought this many messages before and after a seed.
_EACH = 12  # A seed is a good match. It brings at most this many messages of one kind.


def by_name(index: ChannelIndex, seeds: Offsets) -> Offsets:
    """Finds what a seed's author said and was told next, and what the member whom it addresses had said."""
    details, called = index.details_at(seeds)[:, None], index.authors.called
    around = (seeds[:, None] + np.arange(-_BEFORE, _AFTER + 1)).clip(0, len(index.ids) - 1)
    others, author = index.details_at(around), details[..., AUTHOR]
    near = np.abs(index.times_at(around) - index.times_at(seeds)[:, None]) <= ANSWER_SECONDS
    near &= others[..., SESSION] == details[..., SESSION]
    authors, before, after = others[..., AUTHOR], np.s_[:, _BEFORE - 1 :: -1], np.s_[:, _BEFORE + 1 :]
    told = _share(index.links_at(around[after])[..., NAMED], called[author]) & near[after]
    first = told.argmax(axis=1)[:, None]
    goes_on = authors[after] == np.take_along_axis(authors[after], first, axis=1)
    goes_on &= (np.arange(_AFTER) >= first) & told.any(axis=1, keepdims=True)
    asked = _share(called.take(authors[before], axis=0), index.links_at(seeds)[:, None, NAMED])
    asked |= authors[before] == author
    kinds = (after, told, _EACH), (after, goes_on, 4), (after, authors[after] == author, 6), (before, asked, 6)
    return np.concatenate([around[side][_first(found & near[side], most)] for side, found, most in kinds])


def by_link(index: ChannelIndex, seeds: Offsets) -> Offsets:
    """Finds the first replies to each seed, the start and end of its thread, and what it replies to."""
    links, found = index.links_at(seeds), [np.zeros(0, np.intp)]
    replies = _holding(index, REPLY, links[:, OWN])
    replied = index.links_at(replies)[:, REPLY]
    order = np.argsort(replied, kind="stable")
    number = np.arange(len(order)) - np.searchsorted(replied[order], replied[order])
    found.append(replies[order[number < _EACH]])
    for thread in np.flatnonzero(link_keys.among(index.roots, links[:, OWN])):
        start, end = index.starts[thread : thread + 2]
        found += [np.arange(start, min(start + _EACH, end)), np.arange(max(end - _EACH // 2, start), end)]
    roots = index.roots[index.details_at(seeds)[:, SESSION]]
    return np.concatenate([*found, _holding(index, OWN, np.concatenate([links[:, REPLY], roots]))])


def _share(some: Keys, others: Keys) -> NDArray[np.bool_]:
    """Tells which have a key in common along the last axis. `others` has a set of keys for each row of `some`."""
    found = np.zeros(some.shape[:-1], bool)
    wanted = np.moveaxis(np.where(others == 0, -1, others), -1, 0)
    for key in np.ascontiguousarray(np.moveaxis(some, -1, 0)):
        for other in wanted:
            found |= key == other
    return found


def _first(found: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    return np.asarray(found & (found.cumsum(axis=1, dtype=np.uint8) <= count))


def _holding(index: ChannelIndex, column: int, keys: Keys) -> Offsets:
    return np.sort(index.offsets[index.by_key.rows(index.columns.links, column, keys)]).astype(np.intp)
