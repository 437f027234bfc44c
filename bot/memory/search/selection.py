"""Puts questions and answers together, and orders scored messages to fill a prompt."""

import numpy as np

from bot.memory.search.candidates import Candidates
from bot.memory.search.channel_index import Numbers
from bot.memory.search.neighbourhoods import Neighbourhoods, picked
from bot.memory.search.vectors import Rows, Scores

HEADING_TOKENS, GROUP_SECONDS = 19, 1800  # A message that is close to no other costs about this much for its heading.
_WEIGHED = 300  # The costs of this many of the best messages are weighed against each other.


def questions(candidates: Candidates, around: Neighbourhoods, match: Scores) -> Rows:
    """Finds for each message the question that it cannot be read without, or -1."""
    asked = np.where(picked(around.has_question, around.others_before) > 0, around.others_before, -1)
    options = np.vstack([around.parents, np.where(around.parents[0] >= 0, -1, asked)])
    best = options[picked(match + around.has_question * match / 4, options).argmax(axis=0), around.at]
    links = candidates.links
    answers = links.stated & (picked(around.has_question, best) > 0)
    # Any other message comes only if it is why this one matches.
    best = np.where(picked(match, best) > np.where(answers, 0, match), best, -1)
    return np.where((best < 0) & links.certain, links.parent, best)


def best_answer(candidates: Candidates, around: Neighbourhoods, chances: Scores, row: int) -> int:
    """Finds the likeliest reply by somebody else, or -1. For a question with none, the next message may do."""
    links, by_others = candidates.links, candidates.authors != candidates.authors[row]
    itself = np.append(~by_others & (candidates.times == candidates.times[row]), False)  # A root may be held twice.
    replies = itself[links.parent] & links.stated | itself[links.root]
    if around.has_question[row]:
        replies |= itself[around.parents].any(axis=0)
        if not (replies & by_others).any() and row + 1 < around.end[row]:
            soon = candidates.times[row + 1] - candidates.times[row] <= GROUP_SECONDS
            replies[row + 1] = soon and links.parent[row + 1] < 0 and not around.has_question[row + 1]
    rows = np.flatnonzero(replies & by_others)
    return int(rows[chances[rows].argmax()]) if len(rows) else -1


def in_order(candidates: Candidates, rows: Rows, chances: Scores, sizes: Numbers, asked: Rows, tokens: int) -> Rows:
    """Takes next whichever of `rows` adds the best chance for its tokens, after the question that it answers.

    Past `tokens`, they keep the order that they came in.
    """
    where = np.zeros(len(asked) + 1, np.intp)
    where[rows[:_WEIGHED]] = where[asked[rows[:_WEIGHED]]] = 1
    head = np.flatnonzero(where[:-1])[::-1]  # Among equals, the later comes first.
    where[:], where[head] = len(head), np.arange(len(head))
    question = where[asked[head]]
    # The last entry stands for no question.
    gain, cost = np.append(chances[head], 0), np.append(sizes[head] + 1.0, 0)
    # Sessions are set far apart in time, so that one comparison finds the messages that share a heading.
    # A thread shares one heading with its first message.
    first = np.where(candidates.in_thread & (candidates.links.root >= 0), candidates.links.root, np.arange(len(asked)))
    moments = np.where(candidates.in_thread[first[head]], 0, candidates.times[first[head]])
    moments += 1e11 * np.unique(candidates.sessions[first[head]], return_inverse=True)[1]
    heading, barred = np.full(len(head), HEADING_TOKENS + 1e-9), np.full(len(head) + 1, np.inf)
    barred[where[rows]] = 0
    order: list[int] = []
    while tokens > 0 and len(head):
        worth = (gain[:-1] + gain.take(question)) / (cost[:-1] + cost.take(question) + heading) - barred[:-1]
        if barred[best := int(worth.argmax())]:
            break
        for at in (question.item(best), best):
            if size := cost.item(at):
                order.append(head.item(at))
                tokens -= size
                gain[at], cost[at], barred[at] = 0, 0, np.inf
                heading[np.abs(moments - moments[at]) <= GROUP_SECONDS] = 1e-9
    every = np.concatenate([np.array(order, np.intp), np.column_stack([asked[rows], rows]).ravel()])
    where[every[::-1]] = np.arange(len(every))[::-1]  # Only the first of each row is kept.
    return np.asarray(every[(where[every] == np.arange(len(every))) & (every >= 0)])
