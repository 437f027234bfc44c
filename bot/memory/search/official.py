"""Tells how well official answers match a question. `benchmarks.official_answers` checks the constants."""

from dataclasses import dataclass

import numpy as np

from bot.domain.messages import Message
from bot.domain.text.message_traits import SIZE_SHIFT
from bot.memory.search.candidates import Candidates
from bot.memory.search.unrelated import Unrelated
from bot.memory.search.vectors import Rows, Scores

MATCH = 0.45  # An official answer that scores this much is shown first.
FAIR = 0.28  # One that scores this much is on the question's topic.
_WORDS = 0.82  # Words count this much beside meaning, so that sharing half of them is no match.
_ANSWER_WORDS, _ANSWER_MEANING = 0.9, 0.55  # The answer's text counts for less than the question that it was given to.
_LONG = 8  # A text of more terms is no less about those that it shares.
# A newer one wins if it has as many of the question's words and scores nearly as much. The margin is this share of the
# square of the best one's lead over `MATCH`, since two weak matches may be about different things.
_ALIKE = 0.3
# Among many official answers on a topic, one comes near by chance. So all scores lose a share of what the fifth best
# has above a level, and a server with fewer answers loses nothing.
_CROWD, _CROWD_LEVEL, _CROWD_SHARE = 5, 0.233, 0.3
_MOST = 8


@dataclass(frozen=True, slots=True)
class Official:
    question: Message | None  # It is None if its author's words have been erased, or may not be read.
    answer: Message
    score: float

    @property
    def matches(self) -> bool:
        return self.score >= MATCH

    @property
    def messages(self) -> list[Message]:
        return [self.question, self.answer] if self.question else [self.answer]


def best_official(candidates: Candidates, text: str, unrelated: Unrelated | None) -> dict[int, float]:
    """Gives each row of the fair matches its official answer's score, by id and best first."""
    starts = np.flatnonzero(np.diff(candidates.sessions, prepend=-1))
    ends = np.append(starts[1:], len(candidates.ids)) - 1  # An answer that has lost its question stands for both.
    held, words = _by_words(candidates, starts, ends)
    scores, waiting = words, np.zeros(len(starts), bool)
    if (meaning := candidates.meaning) and unrelated and unrelated.english.shape[1] == len(meaning.question):
        near = unrelated.similarity(meaning.cosines, meaning.question, text)
        scores = np.maximum(scores, np.hypot(near[starts], _ANSWER_MEANING * near[ends] * (ends > starts)))
        waiting = ~meaning.embedded[starts]
    fair = np.flatnonzero(scores >= FAIR)
    best = int(scores.argmax())
    leads = (scores[best] - scores[fair] <= _ALIKE * max(scores[best] - MATCH, 0) ** 2) & (held[fair] >= held[best])
    leads |= waiting[fair] & (words[fair] >= max(words[best], MATCH))  # With no vector yet, only words compare.
    # A time is above any score, so those that lead are ordered by it and come before the rest.
    order = fair[np.lexsort((candidates.ids[ends[fair]], np.where(leads, candidates.times[ends[fair]], scores[fair])))]
    if len(scores) >= _CROWD:
        scores = scores - _CROWD_SHARE * max(np.partition(scores, -_CROWD)[-_CROWD] - _CROWD_LEVEL, 0)
    return {int(candidates.ids[row]): float(scores[at]) for at in order[::-1][:_MOST] for row in (starts[at], ends[at])}


def _by_words(candidates: Candidates, starts: Rows, ends: Rows) -> tuple[Scores, Scores]:
    """Returns the share of the question's words that each holds, and a score that adds how much of it they make up."""
    rarity, holds = np.array([term.rarity for term in candidates.terms]), candidates.holds
    held = np.einsum("t,tn->n", rarity / max(rarity.sum(), 1e-6), holds[:, starts] | holds[:, ends])
    filled = (holds.sum(axis=0) / (candidates.traits >> SIZE_SHIFT).clip(1, _LONG)).clip(0, 1) ** 0.4
    return held, np.asarray(_WORDS * held**0.6 * np.maximum(filled[starts], _ANSWER_WORDS * filled[ends]))
