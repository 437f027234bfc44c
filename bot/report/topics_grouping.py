"""Groups questions that are about the same thing, by their words and by their vectors if they have any.

A sample of bounded size gives the groups. Each question is then compared only with the groups, so the work is linear.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bot.domain.messages import Message
from bot.domain.text.follow_ups import topic_words
from bot.domain.text.secrets import MASK
from bot.domain.text.terms import terms
from bot.memory.search.question_forms import topic
from bot.memory.search.vectors import Floats, Rows, unit

SAMPLE = 1500  # All pairs of so many questions are compared.
ALIKE = 0.25  # A question belongs to a group if it is on average this similar to the group's questions.
_MEANING, _WORDS, _WORDS_ALONE = 0.55, 0.45, 1.2  # Words weigh more where either question has no vector.
_GROUPS = 40
_SAME = 0.38  # Groups whose means have this cosine are one topic, which one page would cover.
_COMMON = 0.125  # A word that this share of the questions hold is left out of names.
_TELLING = 4  # A question with fewer topic words is a poor example, however central it is.
_FEW = 50  # A word's rarity is counted among at least so many questions, since a few may all share their topic.
_VAGUE = 3.0  # This counts as a word that no other question has, so that to share one common word is not enough.
_MENTION = r"@\S+(?: [A-Z][a-z]+){0,2}(?: \([^)]{1,40}\))?"  # A display name may have several words, and a note.
_NO_TOPIC = re.compile(rf"{re.escape(MASK)}|\[unread file[^]]*]|{_MENTION}|:[a-z_][\w+-]*:|\b\d+\b")
_FILLER = frozenset(
    terms(
        "hi hello hey guys folks everyone everybody thanks thank sorry question wonder able like would could also "
        "just maybe sure right ok okay well im ive dont doesnt cant wont didnt isnt u ur etc bit lot trouble wrong "
        "seem anymore currently now today new best easy mean yes yeah oh chance miss check run error command "
        "even channel forward love excited morning year week day last first two let put keep another different every"
    )
)


def subject(text: str) -> str:
    """Drops what names no topic, such as greetings, links and mentions."""
    return _NO_TOPIC.sub(" ", topic(text[:2000]))


def subject_terms(text: str) -> set[str]:
    return topic_words(text)[0] - _FILLER


@dataclass(frozen=True, slots=True)
class Points:
    """Holds questions, or the means of groups, whose similarity to a question is the mean of their questions'."""

    words: Sequence[Mapping[str, float]]
    vectors: Floats  # A question that has no vector has zeros.
    embedded: Floats  # This share of each has a vector.

    def similarity(self, other: "Points") -> Floats:
        words, theirs = np.zeros((len(self.words), len(other.words)), np.float32), other.postings()
        for term, (rows, weights) in self.postings().items():
            if term in theirs:
                words[np.ix_(rows, theirs[term][0])] += np.outer(weights, theirs[term][1])
        words *= _WORDS_ALONE - (_WORDS_ALONE - _WORDS) * np.outer(self.embedded, other.embedded)
        # A matrix product would start threads that spin long after it is done.
        return np.asarray(words + _MEANING * np.vecdot(self.vectors[:, None], other.vectors))

    def postings(self) -> dict[str, tuple[list[int], list[float]]]:
        found = defaultdict[str, tuple[list[int], list[float]]](lambda: ([], []))
        for row, words in enumerate(self.words):
            for term, weight in words.items():
                found[term][0].append(row)
                found[term][1].append(weight)
        return found

    def means(self, groups: Sequence[Rows]) -> "Points":
        words = [defaultdict[str, float](float) for _ in groups]
        for mean, rows in zip(words, groups, strict=True):
            for term, weight in (pair for row in rows for pair in self.words[row].items()):
                mean[term] += weight / len(rows)
        vectors = np.array([self.vectors[rows].mean(axis=0) for rows in groups])
        return Points(words, vectors, np.array([self.embedded[rows].mean() for rows in groups]))


@dataclass(frozen=True, slots=True)
class Space:
    """Knows what a server's questions all have in common, which therefore tells no topic from another."""

    holders: Counter[str]
    size: int
    centre: Floats

    @classmethod
    def of(cls, words: Sequence[set[str]], vectors: Sequence[bytes]) -> Self:
        centre = _floats(vectors).mean(axis=0) if vectors else np.zeros(0, np.float32)
        return cls(Counter(term for one in words for term in one), max(len(words), _FEW), centre)

    @property
    def commonplace(self) -> set[str]:
        """Words such as the product's name are in questions on any topic."""
        return {term for term, count in self.holders.items() if count > _FEW / 2 and count > _COMMON * self.size}

    def points(self, words: Sequence[set[str]], vectors: Sequence[bytes]) -> Points:
        embedded = np.array([0 < len(one) == len(self.centre) for one in vectors])
        table = np.zeros((len(vectors), len(self.centre)), np.float32)
        if embedded.any():
            table[embedded] = unit(_floats([vectors[at] for at in np.flatnonzero(embedded).tolist()]) - self.centre)
        weights = [self._weights(one) for one in words]
        # Vague questions have vectors alike, whatever they are about.
        table *= np.array([math.hypot(*one.values()) for one in weights], np.float32)[:, None]
        return Points(weights, table, embedded.astype(np.float32))

    def _weights(self, words: set[str]) -> dict[str, float]:
        # A word that hardly anybody else uses is a detail, and must not drown the words of the topic.
        rarity = {term: math.log(self.size / max(self.holders[term], self.size / _FEW * 0.5) + 0.1) for term in words}
        length = math.hypot(_VAGUE, *rarity.values())
        return {term: worth / length for term, worth in rarity.items()}


@dataclass(frozen=True, slots=True)
class Groups:
    space: Space
    means: Points
    topics: Rows  # Each group has the number of its topic.

    @classmethod
    def among(cls, sample: Sequence[Message], vectors: Mapping[int, bytes], others: Sequence[bytes]) -> Self | None:
        """`others` are vectors of other messages, which tell what is usual where the questions are too few to."""
        words = [subject_terms(subject(one.text)) for one in sample]
        known = [*vectors.values(), *others]
        space = Space.of(words, [one for one in known if len(one) == len(known[0])] if len(known) >= _FEW else [])
        points = space.points(words, [vectors.get(one.id, b"") for one in sample])
        askers = np.unique([one.author_id for one in sample], return_inverse=True)[1]
        if not (found := _dense(points.similarity(points), askers)):
            return None
        means = points.means(found)
        return cls(space, means, _joined(means.similarity(means)))

    def nearest(self, questions: Sequence[Message], vectors: Mapping[int, bytes]) -> list[tuple[Message, int, float]]:
        """Returns the questions that belong to a group, each with its topic's number and its worth as an example."""
        words = [subject_terms(subject(one.text)) for one in questions]
        similar = self.space.points(words, [vectors.get(one.id, b"") for one in questions]).similarity(self.means)
        best, topics = similar.max(axis=1), self.topics[similar.argmax(axis=1)]
        worth = best * np.minimum([len(one) for one in words], _TELLING)
        fitting = np.flatnonzero(best >= ALIKE).tolist()
        return [(questions[at], int(topics[at]), float(worth[at])) for at in fitting]


def _dense(similar: Floats, askers: Rows) -> list[Rows]:
    """Grows a group around the question that most other members' questions resemble, and so on with the rest."""
    others = askers[:, None] != askers
    near = np.where(others & (similar >= ALIKE), similar, 0)
    density, free, groups = near.sum(axis=1), np.ones(len(askers), bool), list[Rows]()
    while len(groups) < _GROUPS and density[seed := int(density.argmax())] >= ALIKE:
        rows, total = [seed], similar[seed].copy()
        # One member who asks again and again must not pull the group to their wording.
        open_ = free & others[seed]
        while (fit := np.where(open_, total, 0))[best := int(fit.argmax())] >= ALIKE * len(rows):
            rows.append(best)
            total += similar[best]
            open_ &= others[best]
        taken = free & (total >= ALIKE * len(rows))
        taken[rows] = True
        free &= ~taken
        density = np.where(free, density - near[taken].sum(axis=0), 0)
        if len(rows) > 1:
            groups.append(np.array(rows))
    return groups


def _joined(similar: Floats) -> Rows:
    """A group joins the most similar earlier one that stands alone, so that no chain leads away from a topic."""
    lengths, topics = np.sqrt(similar.diagonal()), np.arange(len(similar))
    for at, cosines in enumerate(similar / np.outer(lengths, lengths)):
        leaders = np.unique(topics[:at])
        if at and cosines[leaders].max() >= _SAME:
            topics[at] = leaders[cosines[leaders].argmax()]
    return topics


def _floats(vectors: Sequence[bytes]) -> Floats:
    return unit(np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32))
