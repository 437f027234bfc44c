"""Puts questions and answers together, and orders scored messages to fill a prompt."""

import numpy as np

from bot.memory.search.candidates import Candidates
from bot.memory.search.channel_index import Numbers
from bot.memory.search.neighbourhoods import Neighbourhoods, highest_for, picked
from bot.memory.search.vectors import Rows, Scores

HEADING_TOKENS, GROUP_SECONDS = 19, 1800  # A message that is close to no other costs about this much for its heading.


def questions(candidates: Candidates, around: Neighbourhoods, match: Scores, rows: Rows) -> Rows:
    """Finds for each of these messages the question that it cannot be read without, or -1."""
    parents, before = around.parents.take(rows, axis=1), around.others_before(rows)
    asked = np.where((picked(around.has_question, before) > 0) & (parents[0] < 0), before, -1)
    options = np.concatenate([parents, asked])
    best = options[picked(match + around.has_question * match / 4, options).argmax(axis=0), np.arange(len(rows))]
    answers = candidates.links.stated.take(rows) & (picked(around.has_question, best) > 0)
    # Any other message comes only if it is why this one matches.
    best = np.where(picked(match, best) > match.take(rows) * ~answers, best, -1)
    return np.where((best < 0) & candidates.links.certain.take(rows), parents[0], best)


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


def in_order(candidates: Candidates, rows: Rows, chances: Scores, sizes: Numbers, asked: Rows) -> Rows:
    """Orders `rows` by the chance that each adds for its tokens, and puts each after the question that it answers.

    A message costs less once a better one has paid for their heading, and for its question.
    """
    gain, cost, brings = chances.take(rows), sizes.take(rows) + 1.0, asked >= 0
    both, cost_of_both = gain + chances.take(asked) * brings, cost + (sizes.take(asked) + 1) * brings
    alone = both / (cost_of_both + HEADING_TOKENS)
    # Sessions are set far apart in time, so that pauses alone part the headings. A thread shares its first message's.
    root = candidates.links.root.take(rows)
    first = np.where(candidates.in_thread.take(rows) & (root >= 0), root, rows)
    moments = candidates.times.take(first) * ~candidates.in_thread.take(first)
    sessions = candidates.sessions.take(first)
    order = np.lexsort((moments, sessions))
    heading, moments, sessions = np.zeros(len(rows), np.intp), moments.take(order), sessions.take(order)
    heading[order[1:]] = ((moments[1:] - moments[:-1] > GROUP_SECONDS) | (sessions[1:] != sessions[:-1])).cumsum()
    headed = highest_for(heading, alone, len(rows)).take(heading)
    worth = np.minimum(headed, both / cost_of_both)
    paid = highest_for(np.append(rows, asked), np.append(worth, worth), len(chances) + 1).take(asked)
    follows = brings & (alone < headed) & (worth < paid)  # A better message has brought its question.
    order = np.lexsort((-alone, -np.where(follows, np.minimum(np.minimum(headed, paid), gain / cost), worth)))
    every = np.array([asked.take(order), rows.take(order)]).T.ravel().tolist()
    return np.array([row for row in dict.fromkeys(every) if row >= 0], np.intp)
