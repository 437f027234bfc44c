"""What a prompt or an answer shows of memory is read here. It only reads, and only what its reach allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.concurrency.threads import off_loop
from bot.domain.audience import Filter, Reach
from bot.domain.conversations import Label, Labels
from bot.domain.facts.fact import Fact
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.text.terms import terms
from bot.domain.turns import Trace
from bot.memory import pointers
from bot.memory.facts.lookup import facts_around, newest_facts
from bot.memory.reach import within
from bot.memory.search.query import read_query
from bot.memory.search.recall import Recall
from storage.store import Store

ANY = Filter()
_NOTES = 3  # that one question finds


@dataclass(frozen=True, slots=True)
class Match:
    message: Message
    place: Place
    answer: "Match | None" = None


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
    place: Place  # where it is read
    reach: Reach
    timezone: str
    after_erasure: bool = False  # messages that were read before it was opened may be gone

    async def search(self, question: Message, limit: int, only: Filter = ANY) -> list[Match]:
        """Notes first. A question with no words gets the newest messages."""
        found: list[tuple[Message, Message | None]]
        if question.text:
            found = [(note, None) for note in await self.notes(question, self.reach.pools) if _passes(note, only)]
            found += await self.recall.answered(question, self.reach, timezone=self.timezone, limit=limit, only=only)
        else:
            found = [(message, None) for message in await pointers.newest(self.store, self.reach, only, limit)]
        places = await self.store.history.places([one.session for pair in found for one in pair if one])
        answers = {answer.id for _, answer in found if answer}  # each is shown once
        return [
            Match(message, places[message.session], answer and Match(answer, places[answer.session]))
            for message, answer in found
            if answer or message.id not in answers
        ][:limit]

    async def notes(self, question: Message, pools: Sequence[str]) -> list[Message]:
        """Those that hold two of the question's words, or half of them. They are few, so they need no index."""
        if not pools or not (notes := await self.allowed(await self.store.history.notes_in(pools))):
            return []
        wanted = set(read_query(question, (), self.timezone, syllables=False).terms)
        size = sum(len(note.text) for note in notes)
        shared = await off_loop(size, lambda: {note: len(wanted.intersection(terms(note.text))) for note in notes})
        matching = [note for note in notes if shared[note] >= max(min(2, len(wanted) / 2), 1)]
        return sorted(matching, key=lambda note: (-shared[note], -note.id))[:_NOTES]

    async def labels(self, messages: Sequence[Message]) -> Labels:
        here, names = self.place, self.reach.names
        labels = {here.session: Label(here)}
        if others := list({message.session for message in messages} - {here.session}):
            places = await self.store.history.places(others)
            held = await self.store.history.openings([place for place in places.values() if place.parent])
            openings = {one.id: one for one in await pointers.allowed(self.store, self.reach, list(held.values()))}
            for session, place in places.items():
                channel = "" if place.channel == here.channel else names.get(place.channel) or "another-channel"
                began = float(here.root_id) if session == here.parent and here.kind.thread_in_channel_id else 0
                labels[session] = Label(place, channel, True, openings.get(held.get(session, 0)), began)
        return labels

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
        withheld = sum(
            len(trace.sources[kind]) - len(sources[kind]) for kind in sources if kind not in ("batch", "cited")
        )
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


def _passes(message: Message, only: Filter) -> bool:
    return only.since <= message.time < only.until and (only.author_ids is None or message.author_id in only.author_ids)
