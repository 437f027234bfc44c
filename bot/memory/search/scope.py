"""The part of a pool that one question may see, and what its terms are worth there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bot.domain.messages import Message
from bot.domain.records import POSTINGS
from bot.domain.text.message_traits import BY_BOT
from bot.memory.search.channel_index import TRAITS, ChannelIndex, Places
from bot.memory.search.query import ANY, Query
from bot.memory.search.vectors import Floats

Postings = Mapping[str, Sequence[int]]  # as `Search.postings` gives them


@dataclass(frozen=True, slots=True)
class Term:
    text: str
    rarity: float  # BM25's inverse document frequency, times the term's weight in the question
    members: tuple[str, ...]  # whom it names
    is_name: bool  # it is more a speaker's name than a topic


@dataclass(frozen=True, slots=True)
class Scope:
    index: ChannelIndex
    spans: tuple[range, ...]  # the places that may be recalled
    holders: Mapping[str, Places]  # ascending
    shares: Mapping[str, float]  # of the messages that hold each term
    myself: NDArray[np.bool_]  # for each author
    passing: NDArray[np.bool_] | None  # for each place, if the query has a filter
    away: bool  # the question is asked in another pool, where the bot's replies are no evidence

    @classmethod
    def of(cls, index: ChannelIndex, question: Message, only_session: str, query: Query, postings: Postings) -> Self:
        total, home = len(index.ids), index.span(question.session)
        end = index.span(question.session, question.position).stop
        if (own_place := index.find(np.array([question.id]))[0]) >= 0:
            end = int(own_place)
        spans = [range(end), range(home.stop, total)]
        if only_session:
            spans = [range(home.start, end) if only_session == question.session else index.span(only_session)]
        holders, shares = {}, {}
        for term in query.terms:
            ids = np.array(postings[term], np.int64)
            places = index.find(ids)
            holders[term] = np.unique(places[_within(spans, places)])
            # A list that was cut short tells the share among the newest messages.
            since = np.searchsorted(index.ids, ids[:POSTINGS].min()) if len(ids) >= POSTINGS else 0
            shares[term] = np.count_nonzero(places[:POSTINGS] >= 0) / max(total - int(since), 1)
        myself = index.written_by([query.myself] if query.myself else [])
        passing = None if query.only == ANY else index.passing(query.only)
        return cls(index, tuple(spans), holders, shares, myself, passing, query.pool not in ("", index.pool))

    @property
    def size(self) -> int:
        return sum(map(len, self.spans))

    def everything(self) -> Places:
        places = np.concatenate([np.arange(span.start, span.stop) for span in self.spans])
        return places[self.allows(places)] if self.away else places

    def allows(self, places: Places) -> NDArray[np.bool_]:
        allowed = _within(self.spans, places)
        if self.away:
            allowed[allowed] = self.index.details[self.index.slots[places[allowed]], TRAITS] & BY_BOT == 0
        return allowed

    def wants(self, places: Places) -> NDArray[np.bool_]:
        """Which may be results. Others that it allows still tell what those are about."""
        return self.allows(places) if self.passing is None else self.allows(places) & self.passing[places]

    def holds(self, term: str, places: Places) -> NDArray[np.bool_]:
        if not len(holders := self.holders[term]):
            return np.zeros(len(places), bool)
        return np.asarray(holders.take(np.searchsorted(holders, places), mode="clip") == places)

    def compares_with(self, meaning: Floats | None) -> bool:
        return meaning is not None and self.index.vectors.dimensions == len(meaning)


def _within(spans: Sequence[range], places: Places) -> NDArray[np.bool_]:
    inside = np.zeros(len(places), bool)
    for span in spans:
        inside |= (places >= span.start) & (places < span.stop)
    return inside


def scopes_of(
    indexes: Sequence[ChannelIndex], question: Message, only_session: str, query: Query, postings: Postings
) -> list[Scope]:
    return [scope for each in indexes if (scope := Scope.of(each, question, only_session, query, postings)).size]


def weigh_terms(query: Query, scopes: Sequence[Scope]) -> list[Term]:
    total = sum(len(scope.index.ids) for scope in scopes)
    found = []
    for term, weight in query.terms.items():
        members = _named(term, term in query.capitalised, scopes)
        held = sum(scope.shares[term] * len(scope.index.ids) for scope in scopes)
        written = sum(int(s.index.written[s.index.written_by(members)].sum()) for s in scopes) if members else 0
        count = min(held + written, total)
        # The floor keeps a short history's terms comparable with a long one's.
        rarity = math.log(1 + (max(total, 200) - count + 0.5) / (count + 0.5))
        found.append(Term(term, weight * rarity, members, written > held / 2))
    return found


def _named(term: str, capitalised: bool, scopes: Sequence[Scope]) -> tuple[str, ...]:
    members = [member for scope in scopes for member in scope.index.names.get(term, ())]
    if not members and capitalised and len(term) >= 3:  # Sam for Samantha
        names = (item for scope in scopes for item in scope.index.names.items())
        members = [member for name, ids in names if name.startswith(term) for member in ids]
    return tuple(dict.fromkeys(members))
