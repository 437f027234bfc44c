"""The part of an index that one question may see, and what its terms are worth there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bot.domain.audience import ANY
from bot.domain.messages import Message
from bot.domain.records import POSTINGS
from bot.domain.text.message_traits import BY_BOT
from bot.domain.text.terms import terms
from bot.memory.search.channel_index import ChannelIndex, Flags, Offsets
from bot.memory.search.columns import AUTHOR, SESSION, TRAITS
from bot.memory.search.query import Query
from bot.memory.search.vectors import Floats

Postings = Mapping[str, Sequence[int]]  # Each term has the ids of the messages that hold it.
_NEAR = 5  # A carried term counts within so many messages of one that is on the question's own subject.


@dataclass(frozen=True, slots=True)
class Term:
    text: str
    rarity: float  # This is BM25's inverse document frequency, times the term's weight in the question.
    members: tuple[str, ...]  # The term names these members.
    is_name: bool  # True if the term is more a speaker's name than a topic.
    pools: tuple[str, ...]  # The names of these channels hold the term.


@dataclass(frozen=True, slots=True)
class Scope:
    index: ChannelIndex
    reached: Flags  # True at each offset that may be recalled. An extra False at the end stands for offset -1.
    size: int  # So many messages may be recalled.
    marks: NDArray[np.uint32]  # Each offset has a bit for each of the query's terms that its message holds.
    bits: Mapping[str, int]
    shares: Mapping[str, float]  # Each term is in this share of the messages.
    myself: Flags  # True for the asker's author numbers, if they speak of themselves.
    passing: Flags | None  # True at each offset that meets the query's filter, if it has one.
    away: Flags | None  # True for each session of another pool, where the bot's replies are no evidence.

    @classmethod
    def of(cls, index: ChannelIndex, question: Message, only_session: str, query: Query, postings: Postings) -> Self:
        total, reached = len(index.ids), np.append(index.reached(), False)
        end = index.span(question.session, question.position).stop
        if (own_offset := index.find(np.array([question.id]))[0]) >= 0:
            end = int(own_offset)
        reached[end : index.span(question.session).stop] = False
        if only_session and not index.is_knowledge:
            span = index.span(only_session)
            reached[: span.start] = reached[span.stop :] = False
        if query.ignored and (ignored := index.authors.among(query.ignored)).any():  # Or they would crowd out others.
            reached[index.offsets[ignored.take(index.columns.details[:, AUTHOR])]] = False
        bits, marks, shares = {term: bit for bit, term in enumerate(query.terms)}, np.zeros(total + 1, np.uint32), {}
        for term, bit in bits.items():
            ids = np.asarray(postings[term], np.int64)
            offsets = index.find(ids[::-1])[::-1]  # Ascending ids are found sooner.
            marks[offsets[reached[offsets]]] |= np.uint32(1 << bit)
            # A list that was cut short tells the share among the newest messages.
            newer = index.count_from(ids[:POSTINGS].min()) if len(ids) >= POSTINGS else index.count
            shares[term] = np.count_nonzero(offsets[:POSTINGS] >= 0) / max(newer, 1)
        if query.carried:
            own = np.flatnonzero(marks & sum(1 << bit for term, bit in bits.items() if term in query.subject))
            far = np.ones(total + 1, bool)
            far[(own[:, None] + np.arange(-_NEAR, _NEAR + 1)).clip(0, total)] = False
            marks[far] &= ~np.uint32(sum(1 << bit for term, bit in bits.items() if term in query.carried))
        myself = index.authors.among([query.myself] if query.myself else [])
        passing = None if query.only == ANY else index.passing(query.only)
        is_home = index.among_pools([query.pool] if query.pool else index.pools)
        away = None if is_home.all() else ~is_home[index.homes]
        return cls(index, reached, int(np.count_nonzero(reached)), marks, bits, shares, myself, passing, away)

    def everything(self) -> Offsets:
        offsets = np.flatnonzero(self.reached)
        return offsets[self.allows(offsets)]

    def allows(self, offsets: Offsets) -> Flags:
        allowed: Flags = self.reached[offsets.clip(-1, len(self.reached) - 1)]
        if self.away is not None:
            details = self.index.details_at(offsets[allowed])
            allowed[allowed] = (details[:, TRAITS] & BY_BOT == 0) | ~self.away[details[:, SESSION]]
        return allowed

    def wants(self, offsets: Offsets) -> Flags:
        """Tells which messages may be results. Others that are allowed still tell what those are about."""
        return self.allows(offsets) if self.passing is None else self.allows(offsets) & self.passing[offsets]

    def compares_with(self, meaning: Floats | None) -> bool:
        return meaning is not None and self.index.vectors.dimensions == len(meaning)


def scopes_of(
    indexes: Sequence[ChannelIndex], question: Message, only_session: str, query: Query, postings: Postings
) -> list[Scope]:
    return [scope for each in indexes if (scope := Scope.of(each, question, only_session, query, postings)).size]


def weigh_terms(query: Query, scopes: Sequence[Scope], channels: Mapping[str, str]) -> list[Term]:
    wanted, titles = query.terms.keys() - query.carried, zip(channels, map(_title, channels.values()), strict=True)
    titled = {pool: title for pool, title in titles if not wanted.isdisjoint(title)}
    total = sum(scope.index.count for scope in scopes)
    found = []
    for term, weight in query.terms.items():
        members = () if term in query.carried else _named(term, term in query.capitalised, scopes)
        held = sum(scope.shares[term] * scope.index.count for scope in scopes)
        written = sum(one.index.written(one.index.authors.among(members)).sum() for one in scopes) if members else 0
        count = min(held + written, total)
        # The floor keeps a short history's terms comparable with a long one's.
        rarity = math.log(1 + (max(total, 200) - count + 0.5) / (count + 0.5))
        pools = tuple(pool for pool, title in titled.items() if term in title and term in wanted)
        found.append(Term(term, weight * rarity, members, bool(written > held / 2), pools))
    return found


@lru_cache(4096)
def _title(name: str) -> tuple[str, ...]:
    return tuple(terms(name.replace("_", " ")))


def _named(term: str, capitalised: bool, scopes: Sequence[Scope]) -> tuple[str, ...]:
    if not (capitalised or any(term in scope.index.authors.by_term for scope in scopes)):
        return ()
    # An app's name is mostly made of common words, and "Sam" may stand for Samantha. Both need a capital.
    for apps, shortened in [(False, False), (True, False), (True, len(term) >= 3)][: 3 if capitalised else 1]:
        members = list[str]()
        for index in (scope.index for scope in scopes):
            named = index.authors.named(term, shortened=shortened) & (apps | ~index.authors.apps)
            members += [index.authors.ids[number] for number in np.flatnonzero(index.written(named))]
        if members:
            break
    return tuple(dict.fromkeys(members))
