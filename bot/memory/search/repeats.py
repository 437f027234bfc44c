"""Keeps what is said over and over, such as an app's daily notice, from filling a prompt."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bot.domain.messages import APP_MARK, Message
from bot.domain.text.message_traits import SIZE_SHIFT
from bot.domain.text.terms import terms
from bot.domain.transcript import identity
from bot.memory.search.candidates import Candidates
from bot.memory.search.query import Query
from bot.memory.search.shortlist import in_periods

_COPIES = 2  # A result holds at most this many copies of one member's text.
_ALIKE, _READ = 0.75, 1000  # Notices are alike if they share this much of the words in their first so many characters.


def later_notices(candidates: Candidates, query: Query) -> NDArray[np.intp]:
    """Counts for an app's message the later ones that look the same to the index, which holds no text."""
    rows, later = candidates.by_app.nonzero()[0], np.zeros(len(candidates.ids), np.intp)
    if len(rows):
        times, sizes = candidates.times[rows], candidates.traits[rows] >> SIZE_SHIFT + 1
        words = (1 << np.arange(len(candidates.terms))) @ candidates.holds[:, rows]
        looks = np.array([candidates.authors[rows], sizes, words, in_periods(times, query)])
        order, at = np.lexsort((times if query.order == "oldest" else -times, *looks)), np.arange(len(rows))
        differs = np.diff(looks[:, order], prepend=-1).any(axis=0)
        later[rows[order]] = at - np.maximum.accumulate(at * differs)
    return later


def newest_notices(messages: Sequence[Message], query: Query) -> list[Message]:
    """Of an app's messages that are alike, the newest takes the place of the best, unless another time is asked for."""
    kept, notices = list[Message](), list[tuple[int, set[str]]]()
    for message in messages:
        if message.speaker.startswith(APP_MARK):
            words = {term for term in terms(message.text[:_READ]) if term in query.terms or not term.isdigit()}
            alike = (at for at, old in notices if kept[at].author_id == message.author_id and _alike(words, old, query))
            if (at := next(alike, None)) is not None:
                if not query.periods and (message.position < kept[at].position) == (query.order == "oldest"):
                    kept[at] = message
                continue
            notices.append((len(kept), words))
        kept.append(message)
    return kept


def _alike(words: set[str], others: set[str], query: Query) -> bool:
    return len(words & others) >= _ALIKE * max(len(words), len(others), 1) and not (words ^ others) & query.terms.keys()


def distinct(messages: Sequence[Message], question: Message) -> list[Message]:
    seen, copies, kept = {identity(question)}, dict[tuple[str, str], int](), []
    for message in messages:
        key, said = identity(message), (message.author_id, message.text)
        if key not in seen and (count := copies.get(said, 0)) < _COPIES:
            seen.add(key)
            copies[said] = count + 1
            kept.append(message)
    return kept
