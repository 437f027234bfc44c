"""Finds the past messages that bear on a question."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bot.domain.audience import Filter, Reach
from bot.domain.errors import ModelError
from bot.domain.messages import Message
from bot.domain.ports import Embedder
from bot.domain.records import POSTINGS
from bot.domain.transcript import identity
from bot.memory.search import scoring
from bot.memory.search.cache import SMALL, ChannelIndexes
from bot.memory.search.candidates import ROWS, Candidates, lay_out
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.query import ANY, Query, read_query, without_names
from bot.memory.search.scope import Postings, Term, scopes_of, weigh_terms
from bot.memory.search.vectors import Floats
from storage.store import Store

_MOST_ROWS = 40_000
_READ_WHOLE = 2_000  # with at most so many messages in reach, their index rows may be read one by one
_CROWDED = 4  # which pays if the database holds this many times as many
_READ_FILTERED = 20_000  # index rows at most, of older messages that meet a filter
_COPIES = 2  # results at most, of the same text by the same member


class Recall:
    def __init__(self, store: Store, embedder: Embedder | None) -> None:
        self._search, self._embedder = store.search, embedder
        self._indexes = ChannelIndexes(store.search, embedder.name if embedder else "")

    async def rank(
        self,
        question: Message,
        reach: Reach,
        newest: Sequence[Message],
        *,
        tokens: int,
        timezone: str,
        meaning_only: bool = False,
    ) -> list[Message]:
        """Best first, with enough to spare that a greedy packing fills `tokens`. It may repeat some of `newest`."""
        query = read_query(question, newest, timezone)

        def choose(candidates: Candidates) -> list[int]:
            if meaning_only and candidates.meaning:
                rows = scoring.by_meaning(candidates)
            else:
                rows = scoring.by_worth(candidates, query, question.time, tokens)
            # One long message must not use up the whole allowance, since only a part of it is quoted.
            spent = np.cumsum(np.minimum(candidates.tokens[rows], tokens // 4 + 1))
            return list(candidates.ids[rows[: np.searchsorted(spent, 1.5 * tokens) + 8]].tolist())

        return await self._find(question, reach, query, min(max(ROWS, tokens // 4), _MOST_ROWS), choose)

    async def search(
        self, question: Message, reach: Reach, *, timezone: str, limit: int, only: Filter = ANY
    ) -> list[Message]:
        """Only messages that match themselves, best first."""
        return [match for match, _ in await self.answered(question, reach, timezone=timezone, limit=limit, only=only)]

    async def answered(
        self, question: Message, reach: Reach, *, timezone: str, limit: int, only: Filter = ANY
    ) -> list[tuple[Message, Message | None]]:
        """The matches of `search`, each with its best answer or reply."""
        query, answers = replace(read_query(question, (), timezone, syllables=False), only=only), dict[int, int]()

        def choose(candidates: Candidates) -> list[int]:
            pairs = scoring.answered_matches(candidates, query, question.time, 4 * limit)
            ids = candidates.ids
            answers.update((int(ids[row]), int(ids[answer])) for row, answer in pairs if answer >= 0)
            return [int(ids[row]) for row, _ in pairs]

        matches = (await self._find(question, reach, query, ROWS, choose))[:limit]
        wanted = [answers[match.id] for match in matches if match.id in answers]
        found = {message.id: message for message in await self._search.in_reach(wanted, reach)} if wanted else {}
        return [(match, found.get(answers.get(match.id, 0))) for match in matches]

    async def _find(
        self, question: Message, reach: Reach, query: Query, rows: int, choose: Callable[[Candidates], list[int]]
    ) -> list[Message]:
        if not (indexes := await self._indexes.of(reach)):
            return []
        query = replace(query, pool=reach.home or reach.pools[0])
        postings = await self._postings(reach, query, indexes)
        if query.only != ANY:
            postings = await self._with_older(postings, reach, query.only, indexes)
        if sum(len(index.ids) for index in indexes) < SMALL:
            scopes = scopes_of(indexes, question, reach.only_session, query, postings)
        else:
            scopes = await asyncio.to_thread(scopes_of, indexes, question, reach.only_session, query, postings)
        if not scopes:
            return []
        terms = weigh_terms(query, scopes)
        meaning = await self._meaning(query, terms) if any(s.index.vectors.blocks for s in scopes) else None

        def chosen() -> list[int]:
            candidates = lay_out(scopes, query, terms, meaning, rows)
            return choose(candidates) if candidates else []

        if not (ids := await asyncio.to_thread(chosen)):
            return []
        found = {message.id: message for message in await self._search.in_reach(ids, reach)}
        return _distinct([found[id] for id in ids if id in found], question)

    async def _postings(self, reach: Reach, query: Query, indexes: Sequence[ChannelIndex]) -> Postings:
        if sum(len(index.ids) for index in indexes) <= _READ_WHOLE:
            own = np.concatenate([index.ids for index in indexes])
            if np.ptp(own) > _CROWDED * len(own):  # the server's lists would be mostly other channels' messages
                return await self._search.postings_among(reach.server, list(query.terms), own.tolist())
        postings = await self._search.postings(reach.server, list(query.terms))
        for ids in postings.values():
            if len(ids) >= POSTINGS:
                sample = np.array(ids[:POSTINGS:40])
                if sum(np.count_nonzero(index.find(sample) >= 0) for index in indexes) < len(sample) / 4:
                    # Busy channels out of reach have filled the list.
                    return await self._search.postings(reach.server, list(query.terms), reach.pools)
        return postings

    async def _with_older(
        self, postings: Postings, reach: Reach, only: Filter, indexes: Sequence[ChannelIndex]
    ) -> Postings:
        """A common term's list has only its newest holders, and a filter may want others."""
        if not (cut := [term for term, ids in postings.items() if len(ids) >= POSTINGS]):
            return postings
        ids = np.concatenate([index.ids[index.slots[index.passing(only)]] for index in indexes])
        older = np.sort(ids[ids < max(min(postings[term][:POSTINGS]) for term in cut)])[-_READ_FILTERED:]
        more = await self._search.postings_among(reach.server, cut, older.tolist())
        return {term: [*ids, *more.get(term, ())] for term, ids in postings.items()}

    async def _meaning(self, query: Query, terms: Sequence[Term]) -> Floats | None:
        if self._embedder is None or not query.text.strip():
            return None
        text = without_names(query.text, [term.text for term in terms if term.is_name])
        try:
            return np.asarray((await self._embedder.embed([text], query=True))[0])
        except ModelError:
            return None


def _distinct(messages: Sequence[Message], question: Message) -> list[Message]:
    seen, copies, kept = {identity(question)}, Counter[tuple[str, str]](), []
    for message in messages:
        if identity(message) not in seen and copies[message.author_id, message.text] < _COPIES:
            seen.add(identity(message))
            copies[message.author_id, message.text] += 1
            kept.append(message)
    return kept
