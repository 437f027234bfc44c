"""Tells, with no chat model, whether a message asks the room something that memory can answer."""

from dataclasses import replace

import numpy as np

from bot.domain.text.message_traits import ASKS, BY_BOT, NAMES
from bot.domain.text.terms import terms
from bot.memory.search import documents, scoring
from bot.memory.search.addressee import speaks_to_one_person
from bot.memory.search.candidates import Candidates
from bot.memory.search.channel_index import Flags
from bot.memory.search.links import ANSWER_SECONDS
from bot.memory.search.neighbourhoods import Neighbourhoods, picked
from bot.memory.search.query import SITTING_GAP, Query
from bot.memory.search.question_forms import asks, is_small_talk, prose, says_nothing, topic
from bot.memory.search.unrelated import Unrelated
from bot.memory.search.vectors import Floats, Rows

THRESHOLD = 0.43  # A likely answer scores at least this. `benchmarks.auto_answer` checks it on held-out channels.
PAGE_THRESHOLD = 0.32  # A piece of a page that likely answers scores at least this.
_PAGE_WORDS_ALONE = 0.72  # Its words weigh so much if it has no vector.
_CHANCE = 0.06  # This weighs the log of the ranker's chance, which is low for what a prompt would leave out.
_UNASKED = 0.1  # A statement on the topic is less often the answer than a reply to the same question is.
_WORDS_BESIDE_MEANING = 0.7
_PRIOR_RARITY = 2.0  # This counts as a missing word, so that matching one common word is not enough.
_READ = 8  # The text of this many of the best messages is checked.
_HAS_DIGIT = 1 << NAMES.index("has digit")


def may_ask(text: str, *, opens_post: bool) -> bool:
    """Tells whether a text asks the room something or calls for help. A forum post needs no question form."""
    return (opens_post or asks(text)) and not speaks_to_one_person(prose(text)) and not is_small_talk(text)


def best_answers(candidates: Candidates, query: Query, now: float) -> dict[int, float]:
    """Scores by id, best first, how well a message or its question matches. `own` must mark all of the asker's."""
    by_asker, by_bot = candidates.own, candidates.traits & BY_BOT > 0
    if not len(rows := np.flatnonzero(~by_asker & ~by_bot & (candidates.traits & ASKS == 0))):
        return {}
    around = Neighbourhoods(candidates)
    candidates, chances = scoring.ranked(replace(candidates, own=np.zeros_like(by_asker)), query, now, around)
    # The asker has seen the replies to what they asked a moment ago.
    counted = ~by_bot & ~(by_asker & (now - candidates.times < SITTING_GAP))
    meaning, words = candidates.similarity * counted, _share_of_words(candidates) * counted
    asked = _asked(candidates, around, (meaning > scoring.RELATED) | (words > 0))
    match = np.max([words, meaning - _UNASKED, *picked(np.maximum(words, meaning), asked)], axis=0)
    scores = match[rows] + _CHANCE * (chances[rows] - np.logaddexp.reduce(chances[rows]))
    return {int(candidates.ids[rows[at]]): float(scores[at]) for at in np.argsort(-scores)[:_READ]}


def best_piece(candidates: Candidates, text: str, unrelated: Unrelated | None) -> dict[int, float]:
    scores = documents.matches(candidates, candidates.holds, text, unrelated, _PAGE_WORDS_ALONE)
    return {int(candidates.ids[scores.argmax()]): float(scores.max())}


def may_answer(text: str, question: str) -> bool:
    """A question with no question mark, a "me too" and a copy of a forum post are no answers."""
    if asks(text) or says_nothing(text):
        return False
    return asks(question) or not set(terms(topic(text))) <= set(terms(topic(question)))


def _share_of_words(candidates: Candidates) -> Floats:
    rarity = np.array([term.rarity for term in candidates.terms], np.float32)
    share = (candidates.holds * rarity[:, None]).sum(axis=0) / (rarity.sum() + _PRIOR_RARITY)
    if candidates.meaning:
        share = np.where(candidates.meaning.embedded, _WORDS_BESIDE_MEANING * share, share)
    return np.asarray(share, np.float32)


def _asked(candidates: Candidates, around: Neighbourhoods, on_topic: Flags) -> Rows:
    """Finds what each message may answer. Talk goes on after a question, so coming next is not enough."""
    before = around.others_before(around.at)[0]
    soon = candidates.times - candidates.times[before] <= ANSWER_SECONDS
    follows = (around.parents[0] < 0) & soon & (picked(around.has_question, before) > 0)
    telling = on_topic | (candidates.traits & _HAS_DIGIT > 0)
    return np.vstack([around.parents, np.where(follows & telling, before, -1)])
