"""The numbers that a message is scored by. None of them depends on particular names, ids or topics."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bot.domain.text import message_traits
from bot.memory.search.candidates import Candidates, Meaning
from bot.memory.search.links import Links
from bot.memory.search.neighbourhoods import Neighbourhoods, highest_for, picked, relative
from bot.memory.search.vectors import Floats

Feature = tuple[str, NDArray[np.generic] | np.generic | float]
_WIDTHS = np.array([1, 2, 5, 12])  # Words are counted within so many messages.
_BESIDE_NAMED = ("one before: by a named member", "one after: by a named member")
_TRAITS = ("asks", "has question", "exclaims", "has name", "I", "they")
_TRAIT_BITS = np.array([[message_traits.NAMES.index(name)] for name in _TRAITS], np.int32)


def named_features(candidates: Candidates, around: Neighbourhoods) -> tuple[tuple[str, ...], Floats]:
    """Returns the names, and a table with a row a feature and a column a message. Features of meaning come last."""
    found = dict(_keywords(candidates, around))
    for group in (_people(candidates, around), _priors(candidates, around), _answering(candidates, around)):
        found.update(group)
    if candidates.meaning:
        found.update(_meaning(candidates.meaning, candidates.links, around))
    table = np.empty((len(found), len(candidates.ids)), np.float32)
    for row, values in enumerate(found.values()):
        table[row] = values
    return tuple(found), table


def _related(name: str, match: Floats, links: Links, around: Neighbourhoods) -> Iterator[Feature]:
    """Tells how well the messages that belong with each one match."""
    asking, parents = match * around.has_question, picked(match, around.parents)
    yield name, match
    yield f"{name}: best of its conversation", around.or_parents(around.best(match))
    yield f"{name}: others just before", around.best_of_others(match)
    yield f"{name}: others' questions just before", around.best_of_others(asking)
    yield f"{name}: parent", np.maximum(parents[0], parents[-1])
    yield f"{name}: best parent", parents.max(axis=0)
    yield f"{name}: best parent that asks", picked(asking, around.parents).max(axis=0)
    yield f"{name}: parent's opener", picked(match.take(links.opener), links.parent)
    answered = np.maximum(match, highest_for(links.parent, match, len(match) + 1)[:-1])
    for title, values in ("best of parent's episode", answered), ("parent's author's best", match):
        yield f"{name}: {title}", picked(highest_for(links.opener, values, len(match)).take(links.opener), links.parent)


def _keywords(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    rarity = np.array([term.rarity for term in candidates.terms], np.float32)
    topic = rarity * np.array([not term.is_name for term in candidates.terms], bool)
    whole, worths = max(float(topic.sum()), 1e-6), candidates.holds * topic[:, None]
    held = worths.sum(axis=0)
    own = relative(held / (0.7 + 0.025 * (candidates.traits >> message_traits.SIZE_SHIFT).astype(np.float32)))
    yield from _related("words", own, candidates.links, around)
    yield from zip(("words: one before", "words: one after"), around.neighbours(own), strict=True)
    yield "share of words", held / whole
    yield "rarest word", worths.max(axis=0, initial=0) / 6
    counts = around.sums((candidates.holds | candidates.wrote).T, _WIDTHS[:, None])
    for width, window in zip(_WIDTHS.tolist(), map(relative, counts / (counts + 0.8) @ rarity), strict=True):
        yield f"words within {width}", around.or_parents(window) if width > 2 else window
        if width == 2:
            yield f"words within {width}: best of its conversation", around.or_parents(around.best(window))
    yield "words that none around holds", (worths / np.maximum(counts[-1], 1).T).sum(axis=0) / whole
    yield "number of words", math.log1p(min(int(np.count_nonzero(topic)), 12)) / 2


def _people(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    names = [row for row, term in enumerate(candidates.terms) if term.is_name]
    by_each, mentions = candidates.wrote.take(names, axis=0), candidates.holds.take(names, axis=0)
    wrote = (by_each.any(axis=0) | candidates.own).astype(np.float32)
    yield "by a named member", wrote
    yield "by another than the named", (1 - wrote) * wrote.max()
    yield "by the first named", by_each[0] if names else candidates.own
    yield "mentions a named member", mentions.any(axis=0)
    yield from zip(_BESIDE_NAMED, around.neighbours(wrote), strict=True)
    present = np.logical_or.reduceat(by_each | mentions, around.firsts, axis=1)
    yield "share of the named who appear", present.mean(axis=0).take(around.number) if names else 1.0


def _priors(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    yield "length", np.log(candidates.tokens.clip(1, 150), dtype=np.float32) - 3
    yield "different words", np.log1p(np.minimum(candidates.traits >> message_traits.SIZE_SHIFT, 50), dtype="f") - 2
    traits = (candidates.traits >> _TRAIT_BITS & 1).astype(np.float32)
    yield from zip((f"text: {name}" for name in _TRAITS), traits, strict=True)
    yield "one before: asks", around.neighbours(traits[0])[0]
    yield "early in its conversation", candidates.opens.take(around.start) / (1 + (around.at - around.start) / 3)


def _answering(candidates: Candidates, around: Neighbourhoods) -> Iterator[Feature]:
    links = candidates.links
    linked, opens = np.asarray(links.parent >= 0, np.float32), np.asarray(links.opener == around.at, np.float32)
    yield "has a parent", linked
    yield "points to its parent", links.stated
    yield "opens an episode", opens
    yield "parent opens an episode", picked(opens, links.parent)
    yield "parent asks", picked(around.has_question, links.parent)
    yield "parent has a parent", picked(linked, links.parent)
    yield "has a reply", highest_for(links.parent, linked, len(linked) + 1)[:-1]


def _meaning(known: Meaning, links: Links, around: Neighbourhoods) -> Iterator[Feature]:
    yield "closeness", known.closeness
    yield "closeness in topic", known.topical
    yield from _related("meaning", np.maximum(relative(known.topical), 0) ** 2, links, around)
    yield "closeness within 2", around.sums(known.topical, 2) / 5
