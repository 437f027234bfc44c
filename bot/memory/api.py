"""What a prompt or an answer shows of memory is read here. It reads only what its reach allows."""

import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import ANY, Filter, Reach
from bot.domain.conversations import Label, Labels, is_document, is_official
from bot.domain.facts.fact import Fact
from bot.domain.messages import STAFF_MARK, Message
from bot.domain.official_answers import ANSWER
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.staff_mark import MARK_TOKENS
from bot.domain.text.terms import terms
from bot.domain.turns import Trace
from bot.memory import pointers
from bot.memory.corrections import Overruling, overruling
from bot.memory.facts.lookup import facts_around, newest_facts
from bot.memory.reach import within
from bot.memory.search.likely_answer import PAGE_THRESHOLD, THRESHOLD
from bot.memory.search.query import read_query
from bot.memory.search.recall import Recall
from storage.store import Store
from storage.tables.rows import LEFT_OUT

CONFIRM_SECONDS = 3  # A reply waits this long at most for the platform to confirm its sources.
_SHORT_MATCH = 30  # tokens, with its heading
_SUMMARISED = 300  # A reply waits for the confirmation of fewer than this many messages behind a summary.
_NOTES = 3  # One question finds at most so many notes.


@dataclass(frozen=True, slots=True)
class Match:
    message: Message
    place: Place
    answer: "Match | None" = None


@dataclass(frozen=True, slots=True)
class Explanation:
    trace: Trace  # It lacks the sources that are out of reach, and a prompt that holds any.
    places: dict[str, Place]
    withheld: int  # So many sources were left out.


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
        marked = {
            one: one._replace(speaker=STAFF_MARK + one.speaker, tokens=one.tokens + MARK_TOKENS)
            for one in unmarked
            if one.author_id in staff
        }
        return [marked.get(one, one) for one in messages] if marked else list(messages)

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

    async def search(self, question: Message, limit: int, only: Filter) -> list[Match]:
        """Official answers come first, then notes. A question with no words gets the newest messages."""
        found: list[tuple[Message, Message | None]]
        if question.text.strip():
            found = [(note, None) for note in await self.notes(question, self.reach.pools) if _passes(note, only)]
            reach = (self if only.author_ids is None else self.without_documents()).reach
            pairs = await self.recall.answered(question, reach, timezone=self.timezone, limit=limit, only=only)
            found += _one_for_each_section(pairs, only)
        else:
            found = [(message, None) for message in await pointers.newest(self.store, self.reach, only, limit)]
        doubted = await self.doubted([one.id for pair in found for one in pair if one])
        found = [(one, None if two and two.id in doubted else two) for one, two in found if one.id not in doubted]
        if self.reach.answers:
            found = _paired(await self.corrected([one for pair in found for one in pair if one], question, only), found)
        places = await self.store.history.places([one.session for pair in found for one in pair if one])
        answers = {answer.id for _, answer in found if answer}  # Each is shown only once.
        return [
            Match(message, places[message.session], answer and Match(answer, places[answer.session]))
            for message, answer in found
            if answer or message.id not in answers
        ][:limit]

    async def corrected(
        self, messages: Sequence[Message], question: Message | None = None, only: Filter = ANY
    ) -> list[Message]:
        """Puts official answers in the place of what they overrule. Each is whole, and those that match come first."""
        if not self.reach.answers:
            return list(messages)
        text = question.text.strip() if question else ""
        official = await self.recall.official(question, self.reach, timezone=self.timezone) if question and text else []
        matching = [one.answer for one in official if one.matches]
        matched, fair = [one.session for one in matching], [one.answer.session for one in official if not one.matches]
        rule = await overruling(self.store, self.reach, text, [*matching, *messages], matched, fair)
        first = [one for one in matching if _passes(one, only)]
        first += [one.rows[-1] for one in rule.applied if any(map(Overruling([one]).hides, messages))]
        found = [*first, *rule.kept(messages), *(one.rows[-1] for one in rule.beside)]
        pools = tuple(f"{pool}:" for pool in self.reach.answers)
        sessions = list({one.session for one in found if one.session.startswith(pools)})
        held = await self.store.official_answers.at(sessions) if sessions else []
        rows = await self.messages([row.id for one in held for row in (one.question, one.answer) if row])
        named = {one.session for one in rows if rule.hides(one)}  # A wrong reply may have cited an official answer.
        whole = {session: [row for row in rows if row.session == session] for session in sessions}
        whole = {key: both if both and both[-1].external_id == ANSWER else [] for key, both in whole.items()}
        kept = (row for one in found if one.session not in named for row in whole.get(one.session, [one]))
        return list(dict.fromkeys(kept))

    async def recalled(self, question: Message, tokens: int, only: Filter) -> list[Message]:
        """Returns more matches than fit `tokens`, best first. Without a filter they are ranked as for a prompt."""
        if only == ANY:
            found = await self.notes(question, self.reach.pools)
            ranked = await self.recall.rank(question, self.reach, (), tokens=tokens, timezone=self.timezone)
            found += await self.confirmed(ranked)
        else:
            matches = await self.search(question, tokens // _SHORT_MATCH + 1, only)
            found = [one.message for match in matches for one in (match, match.answer) if one]
        return [one for one in found if self.reach.only_session in ("", one.session) or KNOWLEDGE in one.session]

    async def holding(self, question: Message, only: Filter, *, from_start: bool) -> dict[tuple[str, float, str], int]:
        """Lists the ids of what holds all the question's words, by `identity`, to just past `LOOKUP_COUNT`."""
        words, most = _words(question), limits.LOOKUP_COUNT + 1
        reach = replace(self.reach, knowledge=())  # Knowledge is no message of the chat.
        return await self.store.search.holding(reach, words, only, question.id, most, from_start=from_start)

    async def pages_holding(self, question: Message, only: Filter) -> list[list[int]]:
        """Lists, for each page, the pieces that hold all the question's words, to just past `LOOKUP_COUNT` pages."""
        words = _words(question)
        if not (words and self.reach.documents and only.author_ids is None):
            return []
        return await self.store.search.pages_holding(self.reach, words, only, limits.LOOKUP_COUNT + 1)

    async def at_end(self, only: Filter, limit: int, *, from_start: bool) -> list[Message]:
        """Returns the newest messages of members and apps, or the oldest."""
        return await self.messages(await self.store.history.newest_in(self.reach, only, limit, from_start))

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

    async def facts(self, name: str, asker_id: str, limit: int) -> list[Fact]:
        """Returns the facts around a name or, without one, the newest."""
        store, reach = self.store, self.reach
        found = await (facts_around(store, reach, name, asker_id) if name else newest_facts(store, reach, limit))
        claims, sessions = "\n".join(fact.claim for fact in found), {fact.session for fact in found}
        rule = await overruling(store, reach, name, (), derived=claims, derived_from=sessions)
        wrong = [one.claim for one in (*rule.applied, *rule.beside)]
        return await self.confirmed_facts([fact for fact in found if not any(one.is_in(fact.claim) for one in wrong)])

    async def last_reply(self, sessions: Sequence[str]) -> Trace | None:
        trace = await self.store.reply_sources.last(sessions, self.reach.only_author) if self.reach.pools else None
        if trace and await self.doubted([trace.reply.id, *(one.id for of in trace.sources.values() for one in of)]):
            return await self.store.reply_sources.last(
                sessions, self.reach.only_author
            )  # Some of it may now be erased.
        return trace

    async def has_confirmed_summary(self, session: str) -> bool:
        """A summary may repeat any of the messages that it was made from."""
        if not (self.doubtful and (held := await self.store.sweeps.before(session, math.inf, _SUMMARISED, True))):
            return True
        if len(held) == _SUMMARISED:  # They are too many to wait for.
            await self.store.sweeps.hurry(held[:1])
            return False
        return not await self.doubted([one.id for one in held])

    async def explain(self, trace: Trace) -> Explanation:
        sessions = {trace.reply.session, *(m.session for messages in trace.sources.values() for m in messages)}
        places, sources = await self.store.history.places(list(sessions)), {}
        for kind, messages in trace.sources.items():
            in_reach = [m for m in messages if kind in ("note", "quoted") or within(self.reach, places[m.session])]
            sources[kind] = await self.confirmed(await self.allowed(in_reach), 0)
        given, shown = ({m.id for kind in of if kind != "batch" for m in of[kind]} for of in (trace.sources, sources))
        withheld = len(given - shown)
        hidden = trace.summarised and (
            self.reach.only_author or not await self.has_confirmed_summary(trace.reply.session)
        )
        if self.reach.ignored:  # The prompt has the question, and may have their words in a summary or a forward.
            abridged = any(LEFT_OUT in one.text for of in sources.values() for one in of)
            hidden = hidden or trace.summarised or abridged or not await self.allowed([trace.reply])
        prompt = None if withheld or hidden else trace.prompt
        return Explanation(replace(trace, sources=sources, prompt=prompt), places, withheld)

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


def _words(question: Message) -> list[str]:
    return list(dict.fromkeys(terms(question.text, syllables=False)))


def _one_for_each_section(
    pairs: Sequence[tuple[Message, Message | None]], only: Filter
) -> list[tuple[Message, Message | None]]:
    """A page's section is listed once, and nothing answers it."""
    found: dict[object, tuple[Message, Message | None]] = {}
    for one, answer in pairs:
        if not is_document(one):
            found[one.id] = one, answer
        elif _passes(one, only):
            found.setdefault(one.text.partition("\n")[0], (one, None))
    return list(found.values())


def _paired(
    shown: Sequence[Message], pairs: Sequence[tuple[Message, Message | None]]
) -> list[tuple[Message, Message | None]]:
    """Pairs each message again with its answer, if that is still shown, and each official answer with its question."""
    official = {one.session: one for one in shown if is_official(one) and one.external_id == ANSWER}
    answers, found = {one.id: two for one, two in pairs}, list[tuple[Message, Message | None]]()
    for one in shown:
        if answer := official.get(one.session):
            found.append((one, None if one is answer else answer))
        elif one.id in answers:
            found.append((one, answers[one.id] if answers[one.id] in shown else None))
    return found


def _passes(message: Message, only: Filter) -> bool:
    return only.since <= message.time < only.until and (only.author_ids is None or message.author_id in only.author_ids)
