"""Orders the candidates for `hybrid`, `vector` and a search. An order is row numbers, best first."""

from dataclasses import replace

import numpy as np

from bot.domain.text.message_traits import ASKS, BY_BOT, SIZE_SHIFT
from bot.memory.prompt.excerpts import longest_quote
from bot.memory.search import selection, topic
from bot.memory.search.candidates import Candidates
from bot.memory.search.channel_index import Flags
from bot.memory.search.features import named_features
from bot.memory.search.neighbourhoods import Neighbourhoods, picked, relative
from bot.memory.search.query import Query
from bot.memory.search.ranker import network
from bot.memory.search.repeats import later_notices
from bot.memory.search.shortlist import best_first, in_periods
from bot.memory.search.vectors import Rows, Scores

# These log odds are set by judgement: the labelled chats have no bot, repeat, named date or change of mind.
_BOT_LINE, _NOTICE, _SAME_QUESTION, _RECENT = -1.5, -1.0, -3.0, 0.4
_NAMED_DAY, _NAMED_MONTH, _SOON_AFTER, _SOON_BEFORE = 5.0, 3.5, 3.0, 1.5
_STAFF, _SOLUTION = 0.7, 1.2
_UNMATCHED = 0.3  # A period in which nothing matches keeps this share of its log odds.
_LINKED = 1.0  # A reply link or a thread is surer than a name.
_TRUST = 0.85  # The network is too sure of itself on a kind of chat that it was not fitted to.
_DAY = 86_400
_RECENT_SECONDS = 30 * _DAY
_REPEATS_KEPT = 2  # The latest repeats of the same question still point to what followed them.
_HOPELESS = 0.05  # A message is left out if even a whole token limit of such messages would have a lower chance.
_WEIGHED = 250  # At least so many of the best messages are weighed against each other.
_LEAST_RESULTS = 8  # So many are returned, however far the best match is ahead.
# A cosine must be this far above the usual, as a share of the way to 1.
RELATED, _SAME_THING = 0.15, 0.45


def by_worth(candidates: Candidates, query: Query, now: float, tokens: int) -> tuple[Rows, Scores]:
    """Orders messages by their chance of holding the answer, for each token that they cost. It returns those too."""
    candidates, around = topic.with_dates(candidates, query), Neighbourhoods(candidates)
    candidates = _without_old_repeats(candidates, repeats := _same_questions(candidates, query))
    priors, match = _priors(candidates, query, repeats), own_match(candidates)
    chances = topic.shares(_TRUST * _log_chances(candidates, now, priors, match, around))
    chances += topic.chances(candidates, query.order, topic.log_odds(candidates) + priors)
    chances /= chances.sum() * (1 + later_notices(candidates, query)) ** 2
    sizes = np.minimum(candidates.tokens, longest_quote(tokens))
    worth = chances / (sizes + 1)
    clues = np.asarray(_clues(candidates, query) | (candidates.similarity > RELATED), np.float32)
    near_a_clue = around.sums(clues, 12) + picked(clues, around.parents).max(axis=0) > 0
    rows = best_first(worth, near_a_clue, most=max(_WEIGHED, tokens // 8))
    rows = rows[: max(int(np.count_nonzero(worth[rows] > _HOPELESS / max(tokens, 1))), _LEAST_RESULTS)]
    asked = selection.questions(candidates, around, match, rows)
    return selection.in_order(candidates, rows, chances, sizes, asked), chances


def ranked(candidates: Candidates, query: Query, now: float, around: Neighbourhoods) -> tuple[Candidates, Scores]:
    """Returns the candidates without old repeats, and the log of each one's chance of holding the answer."""
    candidates = _without_old_repeats(candidates, repeats := _same_questions(candidates, query))
    return candidates, _log_chances(candidates, now, _priors(candidates, query, repeats), own_match(candidates), around)


def own_match(candidates: Candidates) -> Scores:
    return np.asarray(_coverage(candidates, candidates.holds) + np.maximum(candidates.similarity, 0))


def by_meaning(candidates: Candidates, query: Query) -> Rows:
    """Orders members' messages, nearest first. One that has no vector yet goes by its keywords."""
    assert candidates.meaning
    by_words = _coverage(candidates, candidates.holds) / 2
    nearness = np.where(candidates.meaning.embedded, candidates.similarity, by_words)
    wanted = (nearness > RELATED / 2) & (candidates.traits & BY_BOT == 0)
    nearness = nearness * (1 + _standing(candidates) / 8)
    return best_first(nearness / (1 + 3 * _same_questions(candidates, query)), wanted)


def answered_matches(candidates: Candidates, query: Query, now: float, count: int) -> list[tuple[int, int]]:
    """Returns the best messages that themselves hold the words or mean the same, each with its best answer or -1."""
    around, priors = Neighbourhoods(candidates), _priors(candidates, query, _same_questions(candidates, query))
    chances = _log_chances(candidates, now, priors, own_match(candidates), around)
    topics = [row for row, term in enumerate(candidates.terms) if not term.is_name]
    on_topic = candidates.holds[topics].any(axis=0) | (not topics)  # A name alone is no match, if more was asked.
    coverage = _coverage(candidates, candidates.holds | candidates.wrote) * on_topic * candidates.wanted
    matching = (coverage > 0) & (coverage >= coverage.max() / 2) if candidates.terms else _clues(candidates, query)
    rows = best_first(chances + 4 * coverage, (matching | (candidates.similarity > _SAME_THING)) & candidates.wanted)
    return [(row, selection.best_answer(candidates, around, chances, row)) for row in rows[:count].tolist()]


def _log_chances(candidates: Candidates, now: float, priors: Scores, match: Scores, around: Neighbourhoods) -> Scores:
    (names, table), keywords = named_features(candidates, around), network(with_meaning=False)
    if names != network(with_meaning=bool(candidates.meaning)).names:
        raise RuntimeError("weights.json was fitted to other features; run benchmarks.fit_recall with --write")
    recency = _RECENT / (1 + np.abs(now - candidates.times) / _RECENT_SECONDS)
    linked = candidates.links.certain * picked(relative(match), candidates.links.parent)
    priors = priors + recency + _LINKED * linked
    if not candidates.meaning:
        return _log_softmax(keywords.scores(table) + priors)
    chances = _log_softmax(network(with_meaning=True).scores(table) + priors)
    if (embedded := candidates.meaning.embedded).all():
        return chances
    return np.where(embedded, chances, _log_softmax(keywords.scores(table[: len(keywords.linear)]) + priors))


def _priors(candidates: Candidates, query: Query, repeats: Flags) -> Scores:
    """Returns the log odds that come of a message's date and its kind."""
    best = np.zeros(len(candidates.ids))
    for start, end in query.periods:
        after, before = (candidates.times - end) / _DAY, (start - candidates.times) / _DAY
        inside = (after < 0) & (before <= 0)
        # People tell of a thing some days after it, or announce it before.
        soon = [
            odds * (gap >= 0) / (1 + np.abs(gap) / 5) for odds, gap in ((_SOON_AFTER, after), (_SOON_BEFORE, before))
        ]
        best = np.max([best, inside * (_NAMED_DAY if end - start < 8 * _DAY else _NAMED_MONTH), *soon], axis=0)
    if query.periods and query.order in ("current", "newest"):
        # "Today" may mean "nowadays", so the period counts only as far as something in it is on the subject.
        topical = np.array([term.text in query.subject and not term.is_name for term in candidates.terms], bool)
        if (match := _coverage(candidates, (candidates.holds | candidates.titled) & topical[:, None])).any():
            best *= _UNMATCHED + (1 - _UNMATCHED) * (relative(match) * in_periods(candidates.times, query)).max()
    by_machine = _BOT_LINE * (candidates.traits & BY_BOT > 0) + _NOTICE * candidates.by_app
    return np.asarray(best + by_machine + _SAME_QUESTION * repeats + _standing(candidates))


def _standing(candidates: Candidates) -> Scores:
    """Returns the log odds that come of being a statement by staff, or a marked solution."""
    return np.asarray(_STAFF * (candidates.by_staff & (candidates.traits & ASKS == 0)) + _SOLUTION * candidates.solves)


def _log_softmax(scores: Scores) -> Scores:
    scores = scores - scores.max()
    return np.asarray(scores - np.log(np.exp(scores).sum()))


def _coverage(candidates: Candidates, holds: Flags) -> Scores:
    rarity = np.array([term.rarity for term in candidates.terms], np.float32)
    return np.asarray(np.einsum("t,tn->n", rarity / max(rarity.sum(), 1e-6), holds.astype(np.float32)))


def _clues(candidates: Candidates, query: Query) -> Flags:
    """Marks the messages that hold a word of the question, or are from a day or a member that it names."""
    found = (candidates.holds | candidates.wrote | candidates.titled).any(axis=0)
    if not candidates.terms:
        found |= candidates.own
    return np.asarray(found | in_periods(candidates.times, query))


def _same_questions(candidates: Candidates, query: Query) -> Flags:
    """Marks the questions that have this one's words and hardly any other."""
    own = candidates.holds[[row for row, term in enumerate(candidates.terms) if term.text not in query.carried]]
    held = own.sum(axis=0, dtype=np.uint8)
    same_words = (held >= max(0.6 * len(own), 1)) & (candidates.traits >> SIZE_SHIFT <= held + 1)
    return np.asarray(same_words & (candidates.traits & (ASKS | BY_BOT) == ASKS))


def _without_old_repeats(candidates: Candidates, repeats: Flags) -> Candidates:
    """Earlier copies of the question and the bot's answers to them match best, and would crowd out the real source."""
    rows = np.flatnonzero(repeats)
    if len(rows) <= _REPEATS_KEPT:
        return candidates
    muted = np.zeros(len(repeats), bool)
    muted[rows[np.argsort(candidates.times[rows], kind="stable")[:-_REPEATS_KEPT]]] = True
    muted[1:] |= muted[:-1] & (candidates.traits[1:] & BY_BOT > 0)
    meaning = candidates.meaning and candidates.meaning.only(~muted)
    return replace(candidates, holds=candidates.holds & ~muted, meaning=meaning)
