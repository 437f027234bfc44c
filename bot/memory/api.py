"""What a prompt or an answer shows of memory is read here. It only reads, and only what its reach allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.domain.audience import Reach
from bot.domain.facts.fact import Fact
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.records import Summary
from bot.domain.turns import Trace
from bot.memory.facts.lookup import facts_about, facts_around, newest_facts
from bot.memory.reach import within
from bot.memory.search.recall import Recall
from storage.store import Store


@dataclass(frozen=True, slots=True)
class Match:
    message: Message
    place: Place


@dataclass(frozen=True, slots=True)
class Explanation:
    trace: Trace  # without the sources that are out of reach, and without a prompt that holds any
    places: dict[str, Place]  # of its messages, by session
    withheld: int  # how many sources were left out


@dataclass(frozen=True, slots=True)
class Reader:
    """Memory as one audience may read it at this moment. `bot.forgetting.open_reader.open_reader` makes one."""

    store: Store
    recall: Recall
    reach: Reach
    timezone: str
    after_erasure: bool = False  # messages that were read before it was opened may be gone

    async def search(self, question: Message, limit: int) -> list[Match]:
        found = await self.recall.search(question, self.reach, timezone=self.timezone, limit=limit)
        places = await self.store.history.places([message.session for message in found])
        return [Match(message, places[message.session]) for message in found]

    async def facts(self, name: str, asker_id: str, limit: int) -> list[Fact]:
        """Those around a name or, without one, the newest."""
        if name:
            return await facts_around(self.store, self.reach, name, asker_id)
        return await newest_facts(self.store, self.reach, limit)

    async def last_reply(self, sessions: Sequence[str]) -> Trace | None:
        return await self.store.traces.last(sessions, self.reach.only_author) if self.reach.pools else None

    async def explain(self, trace: Trace) -> Explanation:
        sessions = {trace.reply.session, *(m.session for messages in trace.sources.values() for m in messages)}
        places, sources = await self.store.history.places(list(sessions)), {}
        for kind, messages in trace.sources.items():
            in_reach = [m for m in messages if kind in ("note", "quoted") or within(self.reach, places[m.session])]
            sources[kind] = await self.allowed(in_reach)
        withheld = sum(len(trace.sources[kind]) - len(sources[kind]) for kind in sources if kind != "batch")
        prompt = None if withheld or (self.reach.only_author and trace.summarised) else trace.prompt
        return Explanation(replace(trace, sources=sources, prompt=prompt), places, withheld)

    async def unerased(self, messages: Sequence[Message]) -> list[Message]:
        if not (self.after_erasure and messages):
            return list(messages)
        left = {message.id for message in await self.store.history.visible([message.id for message in messages])}
        return [message for message in messages if message.id in left]

    async def allowed(self, messages: Sequence[Message]) -> list[Message]:
        """Of messages of this place that were read earlier, such as its notes."""
        if not (self.reach.only_author and messages):
            return await self.unerased(messages)
        own = await self.store.history.own([message.id for message in messages], self.reach.only_author)
        return await self.unerased([message for message in messages if message.id in own])


@dataclass(frozen=True, slots=True)
class Past:
    """A reader's memory up to one question: the `MemorySource` that a strategy is given."""

    reader: Reader
    question: Message

    async def newest(self, tokens: int, messages: int | None = None) -> list[Message]:
        history, reach = self.reader.store.history, self.reader.reach
        return await history.newest(self.question, max(tokens, 0), messages, reach.only_author) if reach.pools else []

    async def summary(self, newest: Sequence[Message]) -> Summary:
        if self.reader.reach.only_author or not self.reader.reach.pools:
            return Summary()
        chunks = {message.chunk for message in newest if message.chunk is not None}
        return await self.reader.store.summaries.summary(self.question.session, chunks)

    async def matches(self, tokens: int, newest: Sequence[Message], *, meaning_only: bool = False) -> list[Message]:
        rank, reach, timezone = self.reader.recall.rank, self.reader.reach, self.reader.timezone
        return await rank(self.question, reach, newest, tokens=tokens, timezone=timezone, meaning_only=meaning_only)

    async def facts(self, newest: Sequence[Message]) -> list[Fact]:
        return await facts_about(self.reader.store, self.reader.reach, self.question, newest)
