"""What a prompt or an answer shows of memory is read here. It reads only what its reach allows."""

import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bot.concurrency.threads import off_loop
from bot.domain.audience import Filter, Reach
from bot.domain.conversations import Label, Labels, is_document
from bot.domain.facts.fact import Fact
from bot.domain.messages import STAFF_MARK, Message
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.staff_mark import MARK_TOKENS
from bot.domain.text.terms import terms
from bot.memory import pointers
from bot.memory.reach import within
from bot.memory.search.likely_answer import PAGE_THRESHOLD, THRESHOLD
from bot.memory.search.query import read_query
from bot.memory.search.recall import Recall
from storage.store import Store

CONFIRM_SECONDS = 3  # A reply waits this long at most for the platform to confirm its sources.
_SUMMARISED = 300  # A reply waits for the confirmation of fewer than this many messages behind a summary.
_NOTES = 3  # One question finds at most so many notes.


@dataclass(frozen=True, slots=True)
class Reader:
    """It reads memory as one audience may at this moment. `bot.forgetting.open_reader.open_reader` makes one."""

    store: Store
    recall: Recall
    place: Place
    reach: Reach
    timezone: str
    after_erasure: bool = False  # True if messages that were read before the reader was opened may be gone.
    # Given ids and seconds, it returns those that are gone or that the platform has not confirmed since a gap.
    doubtful: Callable[[Sequence[int], float], Awaitable[set[int]]] | None = None
    patience: float = CONFIRM_SECONDS
    staff_among: Callable[[Collection[str]], Awaitable[Collection[str]]] | None = None  # It takes members' ids.
    # It leaves out the notes that are only for another member.
    usable_notes: Callable[[Sequence[Message]], Awaitable[list[Message]]] | None = None
    # Given ids, it returns those that an unasked answer may not be shown.
    untrusted: Callable[[Sequence[int]], Awaitable[set[int]]] | None = None

    def without_documents(self) -> "Reader":
        return replace(self, reach=replace(self.reach, knowledge=self.reach.answers))

    def in_documents(self) -> "Reader":
        return replace(self, reach=replace(self.reach, pools=(), knowledge=self.reach.documents))

    def in_channels(self, pools: Collection[str]) -> "Reader":
        """No page was written in a channel."""
        return replace(self, reach=self.reach.narrowed(pools)).without_documents()

    async def vouched(self, messages: Sequence[Message]) -> list[Message]:
        """Marks the speakers who are staff at this moment. Call it on what is about to be shown."""
        people = (one for one in messages if one.role != "assistant" and not is_document(one))
        unmarked = [one for one in people if not one.speaker.startswith("[")]
        staff = await self.staff_among({one.author_id for one in unmarked}) if self.staff_among and unmarked else ()
        if not staff:
            return list(messages)
        marked = {
            one: one._replace(speaker=STAFF_MARK + one.speaker, tokens=one.tokens + MARK_TOKENS)
            for one in unmarked
            if one.author_id in staff
        }
        return [marked.get(one, one) for one in messages]

    async def doubted(self, ids: Sequence[int], seconds: float | None = None) -> set[int]:
        wait = self.patience if seconds is None else seconds
        withheld = await self.untrusted(ids) if self.untrusted and ids else set()
        ids = [number for number in ids if number not in withheld] if withheld else ids
        return withheld | await self.doubtful(ids, wait) if self.doubtful and ids else withheld

    async def confirmed(self, messages: Sequence[Message], seconds: float | None = None) -> list[Message]:
        """Leaves out what may have been deleted or edited while the bot was away. Give the most wanted first."""
        doubted = await self.doubted([message.id for message in messages], seconds)
        return [message for message in messages if message.id not in doubted]

    async def confirmed_facts(self, facts: Sequence[Fact]) -> list[Fact]:
        doubted = await self.doubted([number for fact in facts for number in (fact.message_id, *fact.batch)])
        return [fact for fact in facts if doubted.isdisjoint((fact.message_id, *fact.batch))]

    async def messages(self, ids: list[int]) -> list[Message]:
        return await self.confirmed(await pointers.allowed(self.store, self.reach, ids))

    async def read(self, only: Filter, limit: int, *, from_start: bool) -> tuple[list[Message], int]:
        """Returns a period's messages from its start on or from its end back, and how many it holds."""
        messages, total = await self.store.history.stretch(self.reach, only, limit, from_start)
        return await self.confirmed(messages), total

    def reaches(self, place: Place) -> bool:
        return within(self.reach, place)

    async def holds_answer(self, question: Message) -> bool:
        """Tells whether the question is put to the room, and another member has likely answered it."""
        chat = self.without_documents().reach
        return await self.recall.answer_score(question, chat, timezone=self.timezone) >= THRESHOLD

    async def is_documented(self, question: Message) -> bool:
        """Tells whether a page likely answers the question."""
        if not self.reach.documents:
            return False
        return await self.recall.page_score(question, self.reach, timezone=self.timezone) >= PAGE_THRESHOLD

    async def notes(self, question: Message, pools: Sequence[str]) -> list[Message]:
        """Finds the notes that hold two of the question's words, or half. They are few, so they need no index."""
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
            labels |= {session: Label(place) for session, place in places.items() if place.is_knowledge}
            if pieces := [one for one in messages if is_document(one) and one.session in places]:
                for session, page in (await self.store.documents.pages([*{one.session for one in pieces}])).items():
                    anchors = {
                        one.id: page.anchors.get(one.external_id, "") for one in pieces if one.session == session
                    }
                    labels[session] = Label(places[session], link=page.link, anchors=anchors)
            places = {session: place for session, place in places.items() if not place.is_knowledge}
            held = await self.store.history.openings([place for place in places.values() if place.parent])
            allowed = await pointers.allowed(self.store, self.reach, list(held.values()))
            openings = {one.id: one for one in await self.confirmed(allowed)}
            for session, place in places.items():
                channel = "" if place.channel == here.channel else names.get(place.channel) or "another-channel"
                began = float(here.root_id) if session == here.parent and here.kind.thread_in_channel_id else 0
                labels[session] = Label(place, channel, True, openings.get(held.get(session, 0)), began)
        return labels

    async def has_confirmed_summary(self, session: str) -> bool:
        """A summary may repeat any of the messages that it was made from."""
        if not (self.doubtful and await self.store.sweeps.under_way()):
            return True
        if not (held := await self.store.sweeps.before(session, math.inf, _SUMMARISED, True)):
            return True
        if len(held) == _SUMMARISED:  # They are too many to wait for.
            await self.store.sweeps.hurry(held[:1])
            return False
        return not await self.doubted([one.id for one in held])

    async def unerased(self, messages: Sequence[Message]) -> list[Message]:
        if not (self.after_erasure and messages):
            return list(messages)
        left = {message.id for message in await self.store.history.visible([message.id for message in messages])}
        return [message for message in messages if message.id in left]

    async def allowed(self, messages: Sequence[Message]) -> list[Message]:
        """Filters messages of this place that were read earlier, such as its notes."""
        if self.usable_notes:
            messages = await self.usable_notes(messages)
        if self.untrusted and messages:
            withheld = await self.untrusted([message.id for message in messages])
            messages = [message for message in messages if message.id not in withheld]
        if self.reach.ignored and messages:
            messages = await self.store.history.without(messages, self.reach.ignored)
        if not (self.reach.only_author and messages):
            return await self.unerased(messages)
        own = await self.store.history.own([message.id for message in messages], self.reach.only_author)
        return await self.unerased([one for one in messages if one.id in own or KNOWLEDGE in one.session])
