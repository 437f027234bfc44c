"""Chances that need no fitted weights: of what speaks of the question's topic itself, and of the newest word on it.

The network learnt on quick talk, where an answer follows a question. It underrates announcements, and knows no time.
"""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from bot.domain.text.message_traits import SIZE_SHIFT
from bot.domain.text.terms import terms
from bot.domain.text.time_words import Order
from bot.memory.search.candidates import Candidates
from bot.memory.search.neighbourhoods import picked, relative
from bot.memory.search.query import Query
from bot.memory.search.shortlist import best_first, in_periods
from bot.memory.search.vectors import Scores

_MATCH, _OPENS, _NAMED = 8.0, 0.7, 3.0  # log odds
_WORDS = 0.55  # Keywords make this share of a match, and meaning the rest.
_FULL_TOKENS = 50  # A shorter message seldom stands alone, and counts for less.
_REPLIES = 0.5  # The replies in a thread inherit about this much of its first message's chance.
# A message's own match weighs 1, as the network does. Its place in time weighs this much.
_BY_TIME = {"newest": 1.5, "oldest": 1.5, "current": 0.5, "": 0.2}
_ON_TOPIC = 6.5  # A message is on the topic if it is within these log odds of the best.
_DATE_WORDS = "{0:%A %B %b %Y %m %d} {0.year}年{0.month}月{0.day}日 {0.year}년 {0.month}월 {0.day}일"
_COMPARED, _AS_GOOD = 200, 1.5  # Among so many of the best, a match is about as good if it is within these log odds.


def with_dates(candidates: Candidates, query: Query) -> Candidates:
    """A message from July holds the question's word "July", or one that only mentions the month would match better."""
    if not query.periods:
        return candidates
    days = (datetime.fromtimestamp((start + end) / 2, UTC) for start, end in query.periods)
    words = terms(" ".join(_DATE_WORDS.format(day) for day in days))
    is_date = np.array([term.text in words for term in candidates.terms], bool)
    return replace(candidates, holds=candidates.holds | is_date[:, None] & in_periods(candidates.times, query))


def log_odds(candidates: Candidates) -> Scores:
    """Tells how well each message matches by itself. Its channel's name counts among its words."""
    names = np.array([term.is_name for term in candidates.terms], bool)
    rarity = np.array([term.rarity for term in candidates.terms], np.float32) * ~names
    length = 0.7 + np.minimum(candidates.traits >> SIZE_SHIFT, 100) / 100
    words = np.einsum("t,tn->n", rarity, (candidates.holds | candidates.titled).astype(np.float32)) / length
    match = relative(_WORDS * relative(words) + (1 - _WORDS) * relative(np.maximum(candidates.similarity, 0)))
    opens = (candidates.links.parent < 0) & ~candidates.in_thread
    return np.asarray(_MATCH * match + _OPENS * opens + _NAMED * (candidates.wrote[names].any(axis=0) | candidates.own))


def chances(candidates: Candidates, order: Order, odds: Scores) -> Scores:
    own, root = shares(odds), candidates.links.root
    fullness = np.minimum(candidates.tokens / _FULL_TOKENS, 1)
    found = fullness * (own + _REPLIES * picked(own, root) / np.sqrt(np.bincount(root + 1)[root + 1]))
    # A match is lowered by the newer ones that are about as good, so that old repeats of a fact do not add up.
    rows = best_first(odds, odds > odds.max() - _ON_TOPIC, _COMPARED)
    times, best = candidates.times[rows] * (-1 if order == "oldest" else 1), odds[rows].astype(np.float32)
    rivals = ((times > times[:, None]) & (best > best[:, None] - _AS_GOOD)).sum(axis=1, dtype=np.int16)
    by_time = _BY_TIME[order] * shares(best / 3 - 2 * np.log1p(rivals))
    found[rows] /= np.sqrt(1 + rivals)
    found[rows] += by_time * np.where((rivals == 0) | (order in ("newest", "oldest")), 1, fullness[rows])
    return np.asarray(found)


def shares(odds: Scores) -> Scores:
    weights = np.exp(odds - odds.max())
    return np.asarray(weights / weights.sum())
