"""Finds the past messages that bear on a question."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from cachetools import TTLCache

from bot.concurrency.threads import off_loop
from bot.domain.audience import Filter, Reach
from bot.domain.errors import BudgetError, ModelError
from bot.domain.messages import Message
from bot.domain.official_answers import ANSWER, QUESTION
from bot.domain.ports import Embedder
from bot.domain.text.follow_ups import is_follow_up
from bot.memory import pointers
from bot.memory.search import documents, scoring
from bot.memory.search.addressee import calls_a_member
from bot.memory.search.cache import CACHE_BYTES, ChannelIndexes
from bot.memory.search.candidates import ROWS, Candidates, lay_out
from bot.memory.search.documents import Found
from bot.memory.search.index_update import partial_index
from bot.memory.search.likely_answer import best_answers, best_piece, may_answer
from bot.memory.search.official import Official, best_official
from bot.memory.search.postings import ON_THE_LOOP, PostingLists
from bot.memory.search.query import Query, follows_up, read_query, without_names
from bot.memory.search.question_forms import questions_among, topic
from bot.memory.search.repeats import distinct, newest_notices
from bot.memory.search.scope import Scope, Term, scopes_of, weigh_terms
from bot.memory.search.topic import shares
from bot.memory.search.unrelated import TEXTS, Unrelated
from bot.memory.search.vectors import Floats
from storage.store import Store

T = TypeVar("T")
Choose = Callable[[Candidates], list[int]]  # It returns the ids of the messages that are wanted.
_MOST_ROWS = 40_000
_QUESTIONS = 3  # So many of a post's questions are looked up among the official answers.
_RESULT_TOKENS = 300
_BY_MEANING = 12  # Under `vector`, the same meaning is worth these log odds beside a page.
_VECTORS, _VECTOR_SECONDS = 64, 5


class Recall:
    def __init__(self, store: Store, embedder: Embedder | None, most_bytes: int = CACHE_BYTES) -> None:
        self._store, self._embedder = store, embedder
        self._model = embedder.name if embedder else ""
        self._indexes = ChannelIndexes(store.search, self._model, most_bytes)
        self._postings = PostingLists(store.search)
        self._unrelated: Unrelated | None = None
        # Official answers and the chat are searched one after the other, and the question is embedded only once.
        self._vectors: TTLCache[int, Floats | None] = TTLCache(_VECTORS, _VECTOR_SECONDS)
        self.replies_wait = True  # A running bot turns this off, so that no reply waits for a history to load.
        # The caller is charged for a text's vector through this. It takes the server, the asker and the text.
        self.charging: Callable[[str, str, str], AbstractAsyncContextManager[object]] = lambda *_: nullcontext()

    @property
    def size(self) -> int:
        return self._indexes.size

    async def close(self) -> None:
        await self._indexes.loads.stop()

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
        """Returns matches, best first, with enough to spare to fill `tokens`. They may repeat some of `newest`.

        Official answers are not among them, as `official` finds those.
        """
        query, chat = read_query(question, newest, timezone), Found()
        pages = await self._pages(question, reach, query, tokens, waits=self.replies_wait)

        def choose(candidates: Candidates) -> list[int]:
            if meaning_only and candidates.meaning:
                rows = scoring.by_meaning(candidates, query)
                chances = shares(_BY_MEANING * candidates.similarity)
            else:
                rows, chances = scoring.by_worth(candidates, query, question.time, tokens)
            if pages.likely:
                documents.note_chat(candidates, chat, query, self._unrelated)
                chat.chances = dict(zip(candidates.ids[rows].tolist(), chances[rows].tolist(), strict=True))
            # One long message must not use up the whole allowance, since only a part of it is quoted.
            # Headings and the recent messages will take a part of it too, so this leaves some to spare.
            spent = np.cumsum(np.minimum(candidates.tokens[rows], tokens // 4 + 1))
            return list(candidates.ids[rows[: spent.searchsorted(tokens) + 8]].tolist())

        rows, in_chat = min(max(ROWS, tokens // 4), _MOST_ROWS), replace(reach, knowledge=())
        ids = await self._choose(question, in_chat, query, rows, choose, waits=self.replies_wait)
        found = newest_notices(distinct(await pointers.allowed(self._store, in_chat, ids), question), query)
        pieces = await self._pieces(reach, chat, pages, query, tokens, meaning_only)
        return documents.together(found, chat, pieces, pages, query, tokens) if pieces else found

    async def _pages(self, question: Message, reach: Reach, query: Query, tokens: int, *, waits: bool = True) -> Found:
        """A word's rarity is counted apart in chat and documents, so that neither changes the other's order."""
        pages = Found()

        def choose(candidates: Candidates) -> list[int]:
            pages.strength = documents.strength(candidates, query.text, self._unrelated)
            return documents.shortlisted(candidates, pages, tokens)

        if reach.documents and query.only.author_ids is None:
            reach, query = replace(reach, pools=(), knowledge=reach.documents), replace(query, order="", periods=[])
            pages.likely = await self._choose(question, reach, query, ROWS, choose, waits=waits)
        return pages

    async def _pieces(
        self, reach: Reach, chat: Found, pages: Found, query: Query, tokens: int, meaning_only: bool = False
    ) -> dict[Message, float]:
        """Reading the pieces is the slow part, so it is left out if the answer is likelier in the chat."""
        if not documents.share_of_pages(chat, pages, query):
            return {}
        found = await pointers.allowed(self._store, replace(reach, pools=(), knowledge=reach.documents), pages.likely)
        size = sum(len(one.text) for one in found)
        return await off_loop(size, documents.chances, found, pages, tokens, meaning_only=meaning_only)

    async def answered(
        self, question: Message, reach: Reach, *, timezone: str, limit: int, only: Filter
    ) -> list[tuple[Message, Message | None]]:
        """Returns the messages that match by themselves, best first, each with its best answer or reply."""
        query, answers = replace(read_query(question, (), timezone, syllables=False), only=only), dict[int, int]()
        pages, chat = await self._pages(question, reach, query, limit * _RESULT_TOKENS), Found()

        def choose(candidates: Candidates) -> list[int]:
            if pages.likely:
                documents.note_chat(candidates, chat, query, self._unrelated)
            pairs = scoring.answered_matches(candidates, query, question.time, 4 * limit)
            ids = candidates.ids
            answers.update((int(ids[row]), int(ids[answer])) for row, answer in pairs if answer >= 0)
            return [int(ids[row]) for row, _ in pairs]

        besides = replace(reach, knowledge=reach.answers)
        matches = distinct(await self._find(question, besides, query, choose), question)[:limit]
        pieces = await self._pieces(reach, chat, pages, query, limit * _RESULT_TOKENS)
        matches = documents.listed_together(matches, chat, pieces, pages, query)[:limit] if pieces else matches
        wanted = [answers[match.id] for match in matches if match.id in answers]
        found = {message.id: message for message in await pointers.allowed(self._store, reach, wanted)}
        return [(match, found.get(answers.get(match.id, 0))) for match in matches]

    async def calls_a_member(self, question: Message, reach: Reach) -> bool:
        return calls_a_member(question, await self._indexes.of(replace(reach, knowledge=())))

    async def answer_score(self, question: Message, reach: Reach, *, timezone: str) -> float:
        """Scores the likeliest answer, up to 1. A question to one member scores 0."""
        if await self.calls_a_member(question, reach := replace(reach, knowledge=())):
            return 0
        query = read_query(question._replace(text=topic(question.text)), (), timezone, syllables=False)
        query, scores = replace(query, myself=question.author_id), dict[int, float]()

        def choose(candidates: Candidates) -> list[int]:
            scores.update(best_answers(candidates, query, question.time))
            return list(scores)

        found = distinct(await self._find(question, reach, query, choose), question)
        return next((scores[one.id] for one in found if may_answer(one.text, question.text)), 0)

    async def page_score(self, question: Message, reach: Reach, *, timezone: str) -> float:
        """Scores the piece of a page that is likeliest to answer, up to 1."""
        query = read_query(question._replace(text=topic(question.text)), (), timezone, syllables=False)
        scores = dict[int, float]()

        def choose(candidates: Candidates) -> list[int]:
            scores.update(best_piece(candidates, question.text, self._unrelated))
            return list(scores)

        found = await self._find(question, replace(reach, pools=(), knowledge=reach.documents), query, choose)
        return max((scores[one.id] for one in found), default=0)

    async def official(
        self, question: Message, reach: Reach, newest: Sequence[Message] = (), *, timezone: str
    ) -> list[Official]:
        """Returns the few official answers that match at least fairly, best first. Of two alike, the newer leads."""
        if not (pools := reach.answers):
            return []
        reach = replace(reach, pools=(), knowledge=pools)
        found = await self._official(question, reach, read_query(question, (), timezone))
        if any(one.matches for one in found):
            return found
        # The rest of a post drowns its question's words. Its meaning has been weighed, so nothing more is embedded.
        matches = dict[str, Official]()
        for text in [one for one in questions_among(question.text) if not is_follow_up(one)][:_QUESTIONS]:
            query = replace(read_query(question._replace(text=topic(text)), (), timezone), text="")
            matches |= {one.answer.session: one for one in await self._official(question, reach, query) if one.matches}
        if matches:
            return [*matches.values(), *(one for one in found if one.answer.session not in matches)]
        if follows_up(question, newest):
            return await self._official(question, reach, read_query(question, newest, timezone))
        return found

    async def _official(self, question: Message, reach: Reach, query: Query) -> list[Official]:
        scores = dict[int, float]()

        def choose(candidates: Candidates) -> list[int]:
            scores.update(best := best_official(candidates, question.text, self._unrelated))
            return list(best)

        found = await self._find(question, reach, query, choose)
        asked = {one.session: one for one in found if one.external_id == QUESTION}
        return [Official(asked.get(one.session), one, scores[one.id]) for one in found if one.external_id == ANSWER]

    async def _find(self, question: Message, reach: Reach, query: Query, choose: Choose) -> list[Message]:
        return await pointers.allowed(self._store, reach, await self._choose(question, reach, query, ROWS, choose))

    async def _choose(
        self, question: Message, reach: Reach, query: Query, rows: int, choose: Choose, *, waits: bool = True
    ) -> list[int]:
        """The index may be behind, so the ids must still be checked against the database."""
        indexes = await (self._indexes.of(reach) if waits else self._indexes.unless_loading(reach))
        if indexes == []:
            return []
        self._indexes.questions.begin()
        home = reach.home or next(iter(reach.pools), "")
        query = replace(query, pool=home, staff=reach.staff, ignored=reach.ignored)
        if indexes is None:
            postings = await self._postings.in_server(reach.server, list(query.terms))
            indexes, postings = await partial_index(self._store, reach, postings, self._model)
        else:
            postings = await self._postings.of(reach, query, indexes)

        def weighed() -> tuple[list[Scope], list[Term]]:
            scopes = scopes_of(indexes, question, reach.only_session, query, postings)
            return scopes, weigh_terms(query, scopes, reach.names)

        is_small = sum(len(index.ids) for index in indexes) < ON_THE_LOOP and rows <= ROWS

        async def run(work: Callable[[], T]) -> T:
            return work() if is_small else await asyncio.to_thread(work)

        scopes, terms = await run(weighed)
        if not scopes:
            return []
        has_vectors = any(scope.index.vectors.dimensions for scope in scopes)
        meaning = await self._meaning(reach, question.author_id, query, terms) if has_vectors else None
        self._indexes.questions.begin()
        if not (candidates := await run(lambda: lay_out(scopes, query, terms, meaning, rows))):
            return []
        if reach.has_solutions and reach.pools:
            solutions = await self._store.reactions.solutions(candidates.ids.tolist())
            candidates = replace(candidates, solves=np.isin(candidates.ids, list(solutions)))
        return await run(partial(choose, candidates))

    async def _meaning(self, reach: Reach, asker: str, query: Query, terms: Sequence[Term]) -> Floats | None:
        if self._embedder is None or not query.text.strip():
            return None
        text = without_names(query.text, [term.text for term in terms if term.is_name])
        key = hash((reach.server, text))
        with suppress(KeyError):
            return self._vectors[key]
        vector = None
        with suppress(ModelError, BudgetError):
            async with self.charging(reach.server, asker, text):
                vector = np.asarray((await self._embedder.embed([text], query=True))[0])
            if reach.knowledge and self._unrelated is None:
                async with self.charging(reach.server, asker, " ".join(TEXTS)):
                    self._unrelated = await Unrelated.of(self._embedder)
        if reach.knowledge:
            self._vectors[key] = vector
        return vector
