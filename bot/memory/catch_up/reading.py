"""Turns a period into points, a page at a time. Of a page that is done, only points and ids stay in memory."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from bot.concurrency.tasks import all_of
from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.conversations import Conversation, Label
from bot.domain.errors import BudgetError, ContextOverflowError, ModelError
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.records import ChunkPoints
from bot.domain.transcript import clipped, day, identity, line
from bot.memory.api import Reader
from bot.memory.catch_up.plan import Page, Plan, cut
from bot.memory.catch_up.points import NUMBER_TOKENS, Point, PointTaker, by_app
from bot.memory.catch_up.withdrawn import withdrawn_ids
from storage.tables.rows import LEFT_OUT

_CHUNK = 5_000  # tokens
_AS_THEY_ARE = 2_000  # The last step reads so many tokens of messages itself.
_TOO_FEW = 200  # Points on so few tokens would be no shorter.
_TOKENS_A_WORD, _FEWEST_WORDS = 35, 30  # These set how much a chunk's points may say.
_APP_DISCOUNT = 4  # Apps' posts get a quarter of the room that as much talk gets.
_POLL_SECONDS = 0.5
_CONFIRM_SECONDS = 30  # The platform has this long to confirm one page.
_HALVED = 1_000  # A chunk of more tokens is read again in halves if its points are cut off.
_AT_ONCE = 8  # So many model calls run at once, and so many pages are in memory.
_PAGES_A_POOL = 3  # So many are read at once, as their chunks are enough for all the calls.
_UNHURRIED_ROUNDS = 16  # A reading that nobody waits for makes one call at a time, up to so many.
_FAILURES = 3  # After so many chunks have failed, no other is tried.

Notice = Callable[[Message, Place], None]
Titles = Mapping[str, Message]  # Each thread's session has the message that its title comes from.


@dataclass(slots=True)
class Reading:
    reader: Reader
    taker: PointTaker
    plan: Plan
    unstored: Sequence[Message] | None = None  # If the session's unstored messages are given, no points are stored.
    notice: Notice | None = None  # It is called with each message of the period that is read.
    points: list[Point] = field(default_factory=list)
    # Each session has the ids of all that the points come from, in the period or not.
    sources: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    lines: dict[int, str] = field(default_factory=dict)  # Texts are kept only if the taker is forgiving.
    places: dict[str, Place] = field(default_factory=dict)
    failures: list[ModelError | BudgetError] = field(default_factory=list)
    shortened: int = 0
    unconfirmed: bool = False  # True if the platform did not confirm some messages in time.
    withdrawn: bool = False  # True if some messages were erased after their page was read.
    _claimed: set[int] = field(default_factory=set)  # These messages have points, or are about to get them.
    _taken: int = 0  # So many tokens of `_AS_THEY_ARE` are used.
    _calls: asyncio.Semaphore = field(init=False)
    _pages: asyncio.Semaphore = field(init=False)

    def __post_init__(self) -> None:
        needed = self.plan.new_tokens // (_CHUNK * _UNHURRIED_ROUNDS) + 1 if self.taker.unhurried else _AT_ONCE
        self._calls, self._pages = asyncio.Semaphore(min(needed, _AT_ONCE)), asyncio.Semaphore(_AT_ONCE)
        self.places[self.reader.place.session] = self.reader.place
        self.taker.progress.read, self.taker.progress.total = 0, self.plan.messages

    @property
    def _longest(self) -> int:
        """Of a message with more tokens, only the start and the end are read."""
        return min(limits.CATCH_UP_MESSAGE_TOKENS, self.taker.room // 2)

    async def run(self) -> None:
        """Messages that the model fails on stay out of `progress.read`."""
        large = {}
        # Small pools skip stored points too: those on a busy day say little of one short thread or one hour of it.
        for pool, pages in sorted(self.plan.pages.items(), key=lambda item: _talk_first(item[1])):
            small = len(pages) == 1 and self._is_small(pages[0].tokens, pages[0].app_tokens)
            if not (small and await self._take_small(await self._load(pool, pages[0]))):
                large[pool] = list(pages)
        await all_of([self._read_pool(pool, pages) for pool, pages in large.items()])

    async def _read_pool(self, pool: str, pages: list[Page]) -> None:
        """A second caller, in any process, waits for the first one's points, and does not pay for them again."""
        while pages:
            async with self._pages:
                done = not await self._lacking_points(pool, pages[0])
            if done:
                del pages[0]
                continue
            async with self.reader.store.database.exclusive(f"notes {pool}") as held:
                if held:
                    await all_of([self._read_pages(pool, pages) for _ in range(_PAGES_A_POOL)])
                    return
            await asyncio.sleep(_POLL_SECONDS)

    async def _read_pages(self, pool: str, pages: list[Page]) -> None:
        # Callers share points, so a chunk never holds messages that differ in who may recall them.
        while pages:
            page = pages.pop(0)
            async with self._pages:
                points = await self._as_points(self._claim(await self._lacking_points(pool, page)))
                chunks = cut(points, lambda point: point.tokens + NUMBER_TOKENS, min(_CHUNK, self.taker.room))
                await all_of([self._read_chunk(chunk) for chunk in reversed(chunks)])  # The newest matter most.

    async def _load(self, pool: str, page: Page) -> list[Message]:
        """Returns the page's messages that have no points yet, in reading order."""
        messages = await self._held(pool, page)
        standing = await self.reader.confirmed(messages, _CONFIRM_SECONDS)
        if len(standing) < len(messages):  # Asking may have brought deletes and edits to light.
            standing = await self.reader.confirmed(messages := await self._held(pool, page), 0)
        self.unconfirmed |= len(standing) < len(messages)
        self.taker.progress.total += len(messages) - page.messages
        page.messages = len(messages)
        return [message for message in standing if message.id not in self._claimed]

    async def _held(self, pool: str, page: Page) -> list[Message]:
        reach, only = self.reader.reach.narrowed([pool]), Filter(since=page.since, until=page.until)
        async with self.taker.step():
            held, _ = await self.reader.store.history.stretch(
                reach, only, 2**62, True, self.plan.apps_since or only.since
            )
            messages = [one for one in held if self._is_inside(one)]
            await self._locate(messages)
            messages += [
                one for one in self.unstored or () if page.since <= one.position < page.until and self._is_inside(one)
            ]
            return _in_reading_order(messages, self.places)

    def _is_inside(self, message: Message) -> bool:
        since = max(self.plan.only.since, self.plan.apps_since) if by_app(message) else self.plan.only.since
        return since <= message.position < self.plan.only.until and message.id <= self.taker.newest_id

    async def _locate(self, messages: Sequence[Message]) -> None:
        if unknown := {message.session for message in messages} - self.places.keys():
            self.places |= await self.reader.store.history.places(list(unknown))

    async def _lacking_points(self, pool: str, page: Page) -> list[Message]:
        """Takes all of the page that needs no model call, and returns the rest."""
        unread = await self._use_stored(await self._load(pool, page))
        if abridged := self._claim([one for one in unread if LEFT_OUT in one.text]):  # Points are for all callers.
            self._add(await self._as_points(abridged), abridged)
            unread = [one for one in unread if LEFT_OUT not in one.text]
        return [] if await self._take_small(unread) else unread

    def _is_small(self, tokens: int, app_tokens: int) -> bool:
        left = min(_AS_THEY_ARE - self._taken, self.taker.room // 2)
        return tokens <= _TOO_FEW or tokens + (_APP_DISCOUNT - 1) * app_tokens <= left

    async def _take_small(self, messages: Sequence[Message]) -> bool:
        """If the messages are few, they become points as they are."""
        tokens = sum(message.tokens for message in messages)
        if small := self._is_small(tokens, sum(message.tokens for message in messages if by_app(message))):
            self._taken += tokens
            self._add(await self._as_points(messages := self._claim(messages)), messages)
        return small

    def _claim(self, messages: Sequence[Message]) -> list[Message]:
        """Stored points may cover parts of two pages that are read at once."""
        free = [message for message in messages if message.id not in self._claimed]
        self._claimed.update(message.id for message in free)
        return free

    def _add(self, points: Sequence[Point], read: Sequence[Message], beside: Sequence[Message] = ()) -> None:
        """`beside` are other messages that the same points were made from."""
        self.points += points
        self.taker.progress.read += len(read)
        self.shortened += sum(message.tokens > self._longest for message in read)
        for message in (*read, *beside):
            self.sources[message.session].append(message.id)
            if self.taker.forgiving:
                self.lines[message.id] = line(message.speaker, message.text)
        if self.notice:
            for message in read:
                self.notice(message, self.places[message.session])

    async def _use_stored(self, messages: Sequence[Message]) -> list[Message]:
        """Takes the stored points, and returns the messages that none covers."""
        store, known = self.reader.store, {message.id: message for message in messages}
        async with self.taker.step():
            chunks = await store.chunk_points.holding(list(known))
            others = [n for chunk in chunks for n in (*chunk.message_ids, *chunk.title_ids) if n not in known]
            await self._locate(found := await store.search.in_reach(others, self.reader.reach) if others else [])
        known |= {message.id: message for message in await self.reader.confirmed(found, _CONFIRM_SECONDS)}
        known = {number: one for number, one in known.items() if LEFT_OUT not in one.text}  # Points may have the rest.
        unread = {number for number, message in known.items() if self._is_inside(message)}
        for ids, stored, titles in sorted(chunks, key=lambda chunk: -len(unread.intersection(chunk.message_ids))):
            if not all(n in known for n in titles):  # The points may repeat a title that this caller cannot read.
                continue
            inside = {number: known[number] for number in ids if number in unread and number not in self._claimed}
            # Where a chunk reaches past the period, only its citations tell which points belong.
            whole = len(inside) == len(ids)
            if not (whole or (inside and all(n in known for n in ids) and all(cited for _, cited in stored))):
                continue
            first = min(inside.values(), key=lambda message: (by_app(message), message.position))
            cited = [(text, [inside[n] for n in numbers if n in inside], numbers) for text, numbers in stored]
            points = [self.taker.point(text, found, first) for text, found, numbers in cited if found or not numbers]
            self._add(points, self._claim([*inside.values()]), [known[n] for n in (*ids, *titles) if n not in inside])
        return [message for message in messages if message.id not in self._claimed]

    async def _as_points(self, messages: Sequence[Message]) -> list[Point]:
        most, points = self._longest, []
        for message in messages:
            if (tokens := message.tokens) > most:
                text, tokens = await off_loop(len(message.text), clipped, message.text, most, self.taker.count), most
                message = message._replace(text=text)
            points.append(Point(line(message.speaker, message.text), (message,), tokens))
        return points

    async def _read_chunk(self, chunk: Sequence[Point]) -> None:
        tokens = sum(point.tokens for point in chunk)
        weight = sum(point.tokens / (_APP_DISCOUNT if point.is_feed else 1) for point in chunk)
        words, whole = max(int(weight / _TOKENS_A_WORD), _FEWEST_WORDS), tokens > _HALVED and len(chunk) > 1
        try:
            async with self._calls:
                if len(self.failures) >= _FAILURES:
                    return
                chunk, titles = await self._standing(chunk, await self._titles(chunk))
                if not chunk:
                    return
                points = await self.taker.condense(chunk, partial(self._heading, titles), words, whole=whole)
        except (ModelError, BudgetError) as error:
            if isinstance(error, ContextOverflowError) and (half := len(chunk) // 2):
                await all_of([self._read_chunk(chunk[half:]), self._read_chunk(chunk[:half])])
            else:
                self.failures.append(error)
            return
        messages = [point.cited[0] for point in chunk]
        if self.unstored is None:
            stored = [(point.text, [one.id for one in point.cited if point.kind == "cites"]) for point in points]
            kept = ChunkPoints([message.id for message in messages], stored, [*{one.id for one in titles.values()}])
            await self.reader.store.chunk_points.keep(self.reader.reach.server, kept, self.taker.clock())
        self._add(points, messages, [*titles.values()])

    async def _titles(self, chunk: Sequence[Point]) -> dict[str, Message]:
        """Returns the first messages that the chunk's threads lack. Only those of its own pool have its readers."""
        store, places = self.reader.store, {self.places[point.cited[0].session] for point in chunk}
        if not (threads := [place for place in places if place.parent]):
            return {}
        async with self.taker.step():
            held = await store.history.openings(threads)
            found = await store.search.in_reach([*held.values()], self.reader.reach.narrowed([threads[0].pool]))
            await self._locate(found)
        shown = {identity(point.cited[0]) for point in chunk}
        wanted = [one for one in found if identity(one) not in shown and one.id <= self.taker.newest_id]
        titles = {one.id: one for one in await self.reader.confirmed(wanted, _CONFIRM_SECONDS)}
        return {session: titles[number] for session, number in held.items() if number in titles}

    async def _standing(self, chunk: Sequence[Point], titles: Titles) -> tuple[list[Point], Titles]:
        """Returns what may still be sent of a chunk, which may have waited for minutes."""
        await self.taker.check()
        ids = [point.cited[0].id for point in chunk]
        gone = await withdrawn_ids(self.reader.store, self.taker, [*ids, *(one.id for one in titles.values())])
        self.taker.progress.total -= len(gone.intersection(ids))
        self.withdrawn |= not gone.isdisjoint(ids)
        titles = {session: one for session, one in titles.items() if one.id not in gone}
        return [point for point in chunk if point.cited[0].id not in gone], titles

    def _heading(self, titles: Titles, point: Point, before: Point | None) -> str:
        message, earlier, timezone = point.cited[0], before and before.cited[0], self.reader.timezone
        place = self.places[message.session]
        label = Label(place, self.reader.reach.names.get(place.channel, ""), opening=titles.get(place.session))
        here, words = Conversation(label, [message], message), [today := day(message.position, timezone)]
        if not earlier:
            words.append(here.channel().strip())
        elif day(earlier.position, timezone) == today:
            words.clear()
        if place.session != (earlier.session if earlier else place.channel):
            words.append(f"({here.thread().lstrip(', ') or 'a thread'})" if place.parent else "(the channel)")
        return " ".join(filter(None, words))


def _talk_first(pages: Sequence[Page]) -> tuple[bool, int]:
    """Orders pools by size, with those that are mostly feeds last."""
    tokens = sum(page.tokens for page in pages)
    return 2 * sum(page.app_tokens for page in pages) > tokens, tokens


def _in_reading_order(messages: Iterable[Message], places: Mapping[str, Place]) -> list[Message]:
    """Orders by time, but puts a thread's replies straight after its root. A root that is held twice comes once."""
    copies = sorted(messages, key=lambda message: -message.id)  # Every caller must keep the same copy.
    ordered = sorted({identity(one): one for one in copies}.values(), key=lambda one: (one.position, one.id))
    roots = {(places[one.session].channel, one.external_id): at for at, one in enumerate(ordered)}
    starts: dict[str, int] = {}

    def start(at: int) -> int:
        if not (place := places[ordered[at].session]).parent:
            return at
        return starts.setdefault(place.session, roots.get((place.channel, place.root_id), at))

    return [ordered[at] for at in sorted(range(len(ordered)), key=start)]
