"""Turns every message of a period into points: by notes that are stored already, by new ones, or as it is."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter

from bot.concurrency.tasks import all_of
from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import Reach
from bot.domain.errors import BudgetError, ContextOverflowError, ModelError, StaleError
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.records import ChunkNotes
from bot.domain.transcript import clipped, day, line
from bot.memory.catch_up.chunks import cut
from bot.memory.catch_up.notes import NoteTaker, Point
from storage.store import Store

_CHUNK = 5_000  # tokens
_AS_THEY_ARE = 2_000  # tokens of messages that the last step reads itself
_TOO_FEW = 200  # tokens: notes on so little would be no shorter
_TOKENS_A_WORD, _FEWEST_WORDS = 35, 30  # how much a chunk's notes may say
_NUMBER = 3  # tokens
_POLL_SECONDS = 0.5
_HALVED = 1_000  # tokens: a larger chunk is read again in halves if its notes are cut off
_AT_ONCE = 8  # model calls
_FAILURES = 3  # chunks, after which no other is tried


@dataclass(slots=True)
class Reading:
    store: Store
    reach: Reach
    places: Mapping[str, Place]
    timezone: str
    taker: NoteTaker
    keep: bool = True  # the notes are stored
    points: list[Point] = field(default_factory=list)
    read: dict[int, Message] = field(default_factory=dict)  # all that the points come from, in the period or not
    failures: list[ModelError | BudgetError] = field(default_factory=list)
    _taken: int = 0  # tokens of `_AS_THEY_ARE`
    _calls: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))

    @property
    def longest(self) -> int:
        """Of a message with more tokens, only the start and the end are read."""
        return min(limits.CATCH_UP_MESSAGE_TOKENS, self.taker.room // 2)

    async def run(self, messages: Sequence[Message]) -> None:
        """`messages` are in reading order. Those that fail, or that time runs out for, stay out of `read`."""
        self.taker.progress.read, self.taker.progress.total = 0, len(messages)
        # Before stored notes too: those on a busy day say little of one short thread or one hour of it.
        large = await self._take_small_pools(messages)
        large = await self._take_small_pools(await self._use_stored([one for pool in large.values() for one in pool]))
        with suppress(TimeoutError):
            async with asyncio.timeout(self.taker.seconds or limits.CATCH_UP_SECONDS):
                await all_of([self._read_pool(pool, unread) for pool, unread in large.items()])

    async def _take_small_pools(self, messages: Sequence[Message]) -> dict[str, list[Message]]:
        """Their messages become points as they are. Returns the other pools."""
        # Callers share notes, so a chunk never holds messages that differ in who may recall them.
        by_pool = defaultdict(list)
        for message in messages:
            by_pool[self.places[message.session].pool].append(message)
        for pool, unread in sorted(by_pool.items(), key=lambda item: _tokens(item[1])):
            if (size := _tokens(unread)) <= max(min(_AS_THEY_ARE - self._taken, self.taker.room // 2), _TOO_FEW):
                self._taken += size
                self._add(await self._as_points(unread), by_pool.pop(pool), len(unread))
        return by_pool

    def _add(self, points: Sequence[Point], sources: Sequence[Message], wanted: int) -> None:
        self.points += points
        self.read |= {message.id: message for message in sources}
        self.taker.progress.read += wanted

    async def _use_stored(self, messages: Sequence[Message]) -> list[Message]:
        """Returns those that no stored notes cover."""
        unread = {message.id: message for message in messages}
        chunks = await self.store.chunks.holding(list(unread))
        outside = [number for chunk in chunks for number in chunk.message_ids if number not in unread]
        allowed = {one.id: one for one in await self.store.search.in_reach(outside, self.reach)} if outside else {}
        for ids, notes in sorted(chunks, key=lambda chunk: -len(unread.keys() & chunk.message_ids)):
            inside = [unread[number] for number in ids if number in unread]
            # Where a chunk reaches past the period, only its citations tell which notes belong.
            whole = len(inside) == len(ids)
            if not (whole or (all(n in unread or n in allowed for n in ids) and all(cited for _, cited in notes))):
                continue
            first = min(inside, key=attrgetter("position"))
            cited = [(text, [unread[n] for n in numbers if n in unread], numbers) for text, numbers in notes]
            points = [self.taker.note(text, found, first) for text, found, numbers in cited if found or not numbers]
            self._add(
                points, [unread.pop(number) if number in unread else allowed[number] for number in ids], len(inside)
            )
        return list(unread.values())

    async def _read_pool(self, pool: str, messages: Sequence[Message]) -> None:
        """A second caller, in any process, waits for the first one's notes, and does not pay for them again."""
        while messages:
            async with self.store.database.exclusive(f"notes {pool}") as held:
                if held:
                    points = await self._as_points(await self._use_stored(messages))
                    chunks = cut(points, lambda point: point.tokens + _NUMBER, min(_CHUNK, self.taker.room))
                    await all_of([self._read_chunk(chunk) for chunk in reversed(chunks)])  # the newest matter most
                    return
            await asyncio.sleep(_POLL_SECONDS)
            messages = await self._use_stored(messages)  # a longer catch-up has these notes long before it ends

    async def _as_points(self, messages: Sequence[Message]) -> list[Point]:
        most, points = self.longest, []
        for message in messages:
            text, tokens = message.text, message.tokens
            if tokens > most:
                text, tokens = await off_loop(len(text), clipped, text, most, self.taker.count), most
            points.append(Point(line(message.speaker, text), (message,), tokens))
        return points

    async def _read_chunk(self, chunk: Sequence[Point]) -> None:
        messages = [point.cited[0] for point in chunk]
        tokens = sum(point.tokens for point in chunk)
        words, whole = max(tokens // _TOKENS_A_WORD, _FEWEST_WORDS), tokens > _HALVED and len(chunk) > 1
        try:
            async with self._calls:
                if len(self.failures) >= _FAILURES:
                    return
                await require_unerased(self.store, messages)  # it may have waited for minutes
                notes = await self.taker.notes(chunk, self._heading, words, whole=whole)
        except (ModelError, BudgetError) as error:
            if isinstance(error, ContextOverflowError) and (half := len(chunk) // 2):
                await all_of([self._read_chunk(chunk[half:]), self._read_chunk(chunk[:half])])
            else:
                self.failures.append(error)
            return
        if self.keep:
            stored = [(note.text, [one.id for one in note.cited if note.kind == "note"]) for note in notes]
            await self.store.chunks.keep(
                self.reach.server, ChunkNotes([m.id for m in messages], stored), self.taker.clock()
            )
        self._add(notes, messages, len(messages))

    def _heading(self, point: Point, before: Point | None) -> str:
        message, earlier = point.cited[0], before and before.cited[0]
        words = [today := day(message.position, self.timezone)]
        if earlier and day(earlier.position, self.timezone) == today:
            words.clear()
        if earlier and earlier.session != message.session:
            words.append("(a thread)" if self.places[message.session].parent else "(the channel)")
        return " ".join(words)


async def require_unerased(store: Store, messages: Sequence[Message]) -> None:
    """A message that was read from the platform, and not stored, has no id above 0."""
    if not await store.history.all_visible([message.id for message in messages if message.id > 0]):
        raise StaleError


def _tokens(messages: Sequence[Message]) -> int:
    return sum(message.tokens for message in messages)
