"""Finds, in a whole pool, the messages that may answer some others, and those that they may answer."""

import numpy as np
from numpy.typing import NDArray

from bot.memory.search.channel_index import AUTHOR, ChannelIndex, Places
from bot.memory.search.link_keys import NAMED, OWN, REPLY, Keys
from bot.memory.search.links import ANSWER_SECONDS

_BEFORE, _AFTER = 40, 150  # the messages around a seed in which names are sought
_EACH = 12  # messages of one kind that a seed brings


def by_name(index: ChannelIndex, seeds: Places) -> Places:
    """What a seed's author said and was told next, and what the member whom the seed addresses had said."""
    keys, slots = index.keys[seeds, None], index.slots[seeds, None]
    around = (seeds[:, None] + np.arange(-_BEFORE, _AFTER + 1)).clip(0, len(index.ids) - 1)
    near = (index.keys[around].real == keys.real) & (np.abs(index.keys[around].imag - keys.imag) <= ANSWER_SECONDS)
    authors, author = index.details[index.slots[around], AUTHOR], index.details[slots, AUTHOR]
    before, after = np.s_[:, _BEFORE - 1 :: -1], np.s_[:, _BEFORE + 1 :]
    told = _share(index.links[index.slots[around[after]], NAMED], index.called[author]) & near[after]
    helper = np.take_along_axis(authors[after], told.argmax(axis=1)[:, None], axis=1)
    goes_on = (authors[after] == helper) & (told.cumsum(axis=1) > 0)
    asked = _share(index.called[authors[before]], index.links[slots, NAMED]) | (authors[before] == author)
    kinds = (after, told, _EACH), (after, goes_on, 4), (after, authors[after] == author, 6), (before, asked, 6)
    return np.concatenate([around[side][_first(found & near[side], most)] for side, found, most in kinds])


def by_link(index: ChannelIndex, seeds: Places) -> Places:
    """The first replies to each seed, the start and end of its thread, and what it replies to, however far apart."""
    links, found = index.links[index.slots[seeds]], [np.zeros(0, np.intp)]
    replies = _holding(index, REPLY, links[:, OWN])
    replied = index.links[index.slots[replies], REPLY]
    order = np.argsort(replied, kind="stable")
    number = np.arange(len(order)) - np.searchsorted(replied[order], replied[order])
    found.append(replies[order[number < _EACH]])
    for thread in np.flatnonzero(np.isin(index.roots, links[:, OWN]) & (index.roots != 0)):
        start, end = np.searchsorted(index.keys, [complex(thread, -np.inf), complex(thread, np.inf)])
        found += [np.arange(start, min(start + _EACH, end)), np.arange(max(end - _EACH // 2, start), end)]
    roots = index.roots[index.keys[seeds].real.astype(np.intp)]
    return np.concatenate([*found, _holding(index, OWN, np.concatenate([links[:, REPLY], roots]))])


def _share(some: Keys, others: Keys) -> NDArray[np.bool_]:
    """Whether they have a key in common along the last axis."""
    found = np.zeros(some.shape[:-1], bool)
    for key in np.moveaxis(some, -1, 0):
        for other in np.moveaxis(others, -1, 0):
            found |= (key == other) & (other != 0)
    return found


def _first(found: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    return np.asarray(found & (found.cumsum(axis=1) <= count))


def _holding(index: ChannelIndex, column: int, keys: Keys) -> Places:
    """Ascending. A table of the keys' low bits rules out most messages in one pass."""
    if not len(keys := keys[keys != 0]):
        return np.zeros(0, np.intp)
    table, held = np.zeros(1 << 16, bool), index.links[:, column]
    table[keys.astype(np.uint16)] = True
    slots = np.flatnonzero(table[held.astype(np.uint16)])
    return np.sort(index.places[slots[np.isin(held[slots], keys)]]).astype(np.intp)
