"""The order in which scored messages should fill a prompt."""

import numpy as np
from numpy.typing import NDArray

from bot.memory.search.candidates import Candidates
from bot.memory.search.links import Rows
from bot.memory.search.neighbourhoods import Neighbourhoods, picked

HEADING_TOKENS, GROUP_SECONDS = 16, 1800  # about what a prompt spends on messages that are close to no other
_WEIGHED = 300  # the best messages, whose costs are weighed against each other


def questions(around: Neighbourhoods, match: NDArray[np.floating]) -> Rows:
    """For each message, the one that it cannot be read without: what it answers, if that is why it matches."""
    asked = np.where(picked(around.has_question, around.others_before) > 0, around.others_before, -1)
    options = np.vstack([around.parents, np.where(around.parents[0] >= 0, -1, asked)])
    best = options[picked(match + around.has_question * match / 4, options).argmax(axis=0), around.at]
    return np.where(picked(match, best) > match, best, -1)


def in_order(
    candidates: Candidates, rows: Rows, chances: NDArray[np.floating], sizes: NDArray[np.integer], asked: Rows, tokens: int
) -> Rows:
    """Takes next whichever of `rows` adds the best chance for its tokens, after the question that it answers.

    Past `tokens`, they keep the order that they came in.
    """
    head = np.union1d(rows[:_WEIGHED], asked[rows[:_WEIGHED]])[::-1]  # among equals, the later first
    head = head[head >= 0]
    where = np.full(len(asked) + 1, len(head))
    where[head] = np.arange(len(head))
    question = where[asked[head]]
    # The last entry stands for no question.
    gain, cost = np.append(chances[head], 0), np.append(sizes[head] + 1.0, 0)
    sessions, times = candidates.sessions[head], candidates.times[head]
    heading, waiting = np.full(len(head), float(HEADING_TOKENS)), np.isin(head, rows)
    order: list[int] = []
    while tokens > 0 and waiting.any():
        worth = (gain[:-1] + gain[question]) / (cost[:-1] + cost[question] + heading + 1e-9)
        best = int(np.where(waiting, worth, -1).argmax())
        for at in (question[best], best):
            if cost[at]:
                order.append(int(head[at]))
                tokens -= cost[at]
                gain[at] = cost[at] = waiting[at] = False
                heading[(sessions == sessions[at]) & (np.abs(times - times[at]) <= GROUP_SECONDS)] = 0
    order += np.column_stack([asked[rows], rows]).ravel().tolist()
    return np.array([row for row in dict.fromkeys(order) if row >= 0], np.intp)
