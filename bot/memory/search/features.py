"""The numbers that a message is scored by. None of them depends on particular names, ids or topics."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bot.domain.text import message_traits
from bot.memory.search.candidates import Candidates, Meaning
from bot.memory.search.neighbourhoods import Neighbourhoods, picked, relative
from bot.memory.search.vectors import Floats, Rows

Feature = tuple[str, NDArray[np.generic] | np.generic | float]


def named_features(candidates: Candidates, around: Neighbourhoods) -> tuple[tuple[str, ...], Floats]:
    """Returns the names, and a table with a row a feature and a column a message. Features of meaning come last."""
    found = dict(_keywords(candidates, around))
    for group in (_people(candidates, around), _priors(candidates, around), _answering(candidates, around)):
        found.update(group)
    if candidates.meaning:
        found.update(_meaning(candidates, candidates.meaning, around))
    table = np.empty((len(found), len(candidates.ids)), np.float32)
    for row, values in enumerate(found.values()):
        table[row] = values
    return tuple(found), table


def _running(values: NDArray[np.generic]) -> Floats:
    totals = np.zeros((len(values) + 1, *values.shape[1:]), np.float32)
    np.cumsum(values, axis=0, dtype=np.float32, out=totals[1:])
    return totals


def _weighed(weights: Floats, rows: NDArray[np.generic]) -> Floats:
    return np.asarray(np.einsum("t,tn->n", weights, rows.astype(np.float32, copy=False)))


def _best_for(rows: Rows, values: Floats) -> Floats:
    """Gives each message the highest value of those that point to it."""
    best = np.zeros(len(values) + 1, np.float32)
    np.maximum.at(best, rows, values)
    return best[:-1]


def _related(name: str, match: Floats, candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    """Tells how well the messages that belong with each one match."""
    links, asking = candidates.links, match * around.has_question
    yield name, match
    yield f"{name}: best of its conversation", around.or_parents(around.best(match))
    yield f"{name}: others just before", picked(match, around.others_before).max(axis=0)
    yield f"{name}: others' questions just before", picked(asking, around.others_before).max(axis=0)
    yield f"{name}: parent", np.maximum(picked(match, links.parent), picked(match, links.root))
    yield f"{name}: best parent", picked(match, around.parents).max(axis=0)
    yield f"{name}: best parent that asks", picked(asking, around.parents).max(axis=0)
    yield f"{name}: parent's opener", picked(match[links.opener], links.parent)
    episodes = _best_for(links.opener, np.maximum(match, _best_for(links.parent, match)))[links.opener]
    yield f"{name}: best of parent's episode", picked(episodes, links.parent)
    yield f"{name}: parent's author's best", picked(_best_for(links.opener, match)[links.opener], links.parent)


def _keywords(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    rarity = np.array([term.rarity for term in candidates.terms], np.float32)
    topic = rarity * np.array([not term.is_name for term in candidates.terms], bool)
    whole = max(float(topic.sum()), 1e-6)
    held = _weighed(topic, candidates.holds)
    own = relative(held / (0.7 + 0.3 * (candidates.traits >> message_traits.SIZE_SHIFT).astype(np.float32) / 12))
    yield from _related("words", own, candidates, around)
    yield from zip(("words: one before", "words: one after", "words: two after"), around.neighbours(own), strict=True)
    yield "share of words", held / whole
    yield "share of words: best parent", picked(held / whole, around.parents).max(axis=0)
    yield "rarest word", (candidates.holds * topic[:, None]).max(axis=0, initial=0) / 6
    counts = _running((candidates.holds | candidates.wrote).T)  # A row for each message is quick to take.
    for width in (1, 2, 5, 12):
        start, end = around.window(width)
        inside = (counts.take(end, axis=0) - counts.take(start, axis=0)).T
        window = relative(_weighed(rarity, inside / (inside + 0.8)))
        yield f"words within {width}", around.or_parents(window) if width > 2 else window
        if width == 2:
            yield f"words within {width}: best of its conversation", around.or_parents(around.best(window))
    yield "words that none around holds", _weighed(topic, candidates.holds / np.maximum(inside, 1)) / whole
    yield "number of words", np.log1p(np.minimum(np.count_nonzero(topic), 12)) / 2


def _people(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    names = np.array([term.is_name for term in candidates.terms], bool)
    wrote = (candidates.wrote[names].any(axis=0) | candidates.own).astype(np.float32)
    yield "by a named member", wrote
    yield "by another than the named", (1 - wrote) * wrote.max()
    yield "by the first named", candidates.wrote[names][0] if names.any() else candidates.own
    yield "mentions a named member", candidates.holds[names].any(axis=0)
    yield from zip(
        (f"one {at}: by a named member" for at in ("before", "after")), around.neighbours(wrote), strict=False
    )
    for name, involved in (("appear", candidates.wrote | candidates.holds), ("speak", candidates.wrote)):
        present = np.logical_or.reduceat(involved[names], around.firsts, axis=1)
        yield f"share of the named who {name}", present.mean(axis=0)[around.number] if names.any() else 1.0
    yield "same author after", np.roll((candidates.authors == np.roll(candidates.authors, 1)) & ~candidates.apart, -1)


def _priors(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    yield "length", np.log(candidates.tokens.clip(1, 150).astype(np.float32)) - 3
    yield "different words", np.log1p(np.minimum(candidates.traits >> message_traits.SIZE_SHIFT, 50)) - 2
    for name in ("asks", "has question", "exclaims", "has name", "I", "they"):
        yield f"text: {name}", candidates.traits >> message_traits.NAMES.index(name) & 1
    yield "one before: asks", around.neighbours(np.asarray(candidates.traits & message_traits.ASKS, np.float32))[0]
    yield "early in its conversation", candidates.opens[around.start] / (1 + (around.at - around.start) / 3)


def _answering(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    links = candidates.links
    linked, opens = links.parent >= 0, np.asarray(links.opener == around.at, np.float32)
    yield "has a parent", linked
    yield "points to its parent", links.stated
    yield "opens an episode", opens
    yield "parent opens an episode", picked(opens, links.parent)
    yield "parent asks", picked(around.has_question, links.parent)
    yield "a parent asks", picked(around.has_question, around.parents).max(axis=0)
    yield "parent has a parent", picked(linked.astype(np.float32), links.parent)
    yield "has a reply", _best_for(links.parent, np.ones(len(linked), np.float32))
    firsts = np.unique(np.append(links.opener, -1)[links.parent], return_index=True)[1]
    yield "first answer", linked & np.isin(around.at, firsts)


def _meaning(candidates: Candidates, known: Meaning, around: Neighbourhoods) -> Iterator[Feature]:
    topical = known.topical
    yield "closeness", known.closeness
    yield "closeness in topic", topical
    yield from _related("meaning", np.maximum(relative(topical), 0) ** 2, candidates, around)
    totals, (start, end) = _running(topical), around.window(2)
    yield "closeness within 2", (totals[end] - totals[start]) / np.sqrt((end - start) * 5)
