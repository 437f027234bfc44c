"""Tells how well official answers match a question. `benchmarks.official_answers` checks the constants."""

from dataclasses import dataclass

import numpy as np

from bot.domain.messages import Message
from bot.domain.text.message_traits import SIZE_SHIFT
from bot.memory.search import scoring
from bot.memory.search.candidates import Candidates
from bot.memory.search.query import Query

MATCH = 0.55  # An official answer that scores this much is the answer to the question.
FAIR = 0.3  # One that scores this much is on its topic.
_ALIKE = 0.03  # Of two that are this close, the newer wins.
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


def best_official(candidates: Candidates, query: Query) -> dict[int, float]:
    """Gives each row of the fair matches its official answer's score, by id and best first."""
    starts = np.flatnonzero(np.diff(candidates.sessions, prepend=-1))
    rarity = np.array([term.rarity for term in candidates.terms])
    held = rarity @ np.logical_or.reduceat(candidates.holds, starts, axis=1) / max(rarity.sum(), 1e-6)
    own = candidates.holds[:, starts].sum(axis=0) / (candidates.traits[starts] >> SIZE_SHIFT).clip(1)
    scores = np.maximum(np.sqrt(held * own.clip(0, 1)), scoring.similarity(candidates)[starts])
    fair = np.flatnonzero(scores >= FAIR)
    leads = scores[fair] >= max(scores.max() - _ALIKE, MATCH)
    order = fair[np.lexsort((-scores[fair], -candidates.ids[starts[fair]] * leads))][:_MOST]
    rows = np.split(candidates.ids, starts[1:])
    return {int(id): float(scores[at]) for at in order for id in rows[at]}
