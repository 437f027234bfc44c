"""Keeps what is said over and over, such as an app's daily notice, from filling a prompt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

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
    rows, later = np.flatnonzero(candidates.by_app), np.zeros(len(candidates.ids), np.intp)
    rows = rows[np.argsort(candidates.times[rows] * (1 if query.order == "oldest" else -1))]
    looks = [candidates.authors, candidates.traits >> SIZE_SHIFT + 1, *candidates.holds]
    looks += [in_periods(candidates.times, query)] if query.periods else []
    seen = defaultdict[tuple[int, ...], Iterator[int]](count)
    later[rows] = [next(seen[look]) for look in zip(*(values[rows].tolist() for values in looks), strict=True)]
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
    seen, copies, kept = {identity(question)}, Counter[tuple[str, str]](), []
    for message in messages:
        if identity(message) not in seen and copies[message.author_id, message.text] < _COPIES:
            seen.add(identity(message))
            copies[message.author_id, message.text] += 1
            kept.append(message)
    return kept
