"""One turn at a time in each session, many sessions at once. The database holds the queues."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from bot.attachments import with_attachments
from bot.concurrency.retry import pauses
from bot.concurrency.tasks import Tasks, report
from bot.core import Core
from bot.domain import limits, notices
from bot.domain.errors import DisconnectedError
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.turns import Turn
from bot.turn.context import OpenTurn, Shared, TakenOverError
from bot.turn.kinds import Kind
from bot.turn.origins import Posted, QueuedPost, StoredQuestion, UnaskedPost, UnstoredQuestion
from bot.turn.recovery import LAST_POSTS, handling_outages, take_over
from bot.turn.run import run_turn

# These times are in seconds, and matter only to processes that share a database.
_POLL = 0.05  # A session that another process holds is tried this often.
_OFFER = 2  # The process that stored a question counts as dead if it takes longer to begin its turn.
_STRAGGLERS = 0.3  # An earlier message, which may have gone to another process, gets this long to be stored.
_RECONNECT = 2  # A database that is out of reach is tried this often.


@dataclass(slots=True)
class _SessionQueue:
    place: Place
    waiting: dict[str, Posted] = field(default_factory=dict)  # This process admitted these, by message id.
    begun: set[str] = field(default_factory=set)  # A post may be up already for these turns.
    woken: bool = True
    first: Turn | None = None  # This turn was read when its question was stored.
    offer: tuple[str, float] | None = None  # This question is left to its own process until that time.
    dead: str = ""  # This process let an offer pass.


async def _post(turn: OpenTurn, origin: Posted) -> Turn | None:
    async with handling_outages(turn, origin):
        await run_turn(turn, Kind())
    return await origin.close(turn)


class Scheduler:
    def __init__(self, core: Core, wait_for_gap: Callable[[Place], Awaitable[bool]]) -> None:
        self._core, self.shared, self._wait_for_gap = core, Shared(core, self._queue_post), wait_for_gap
        self._queues: dict[str, _SessionQueue] = {}
        self._by_server: Counter[str] = Counter()
        self._tasks = Tasks()
        self._stopping = False
        self.waiting = 0

    def is_full(self, place: Place) -> bool:
        queue = self._queues.get(place.session)
        here = self._by_server[place.server]
        return (
            (queue is not None and len(queue.waiting) >= limits.SESSION_QUEUE)
            or here >= limits.SERVER_QUEUE
            or (self.waiting >= limits.TOTAL_QUEUE and here > 0)  # A quiet server is still heard.
        )

    def submit(self, place: Place, request_id: str, origin: Posted, turn: Turn | None = None) -> None:
        idle = place.session not in self._queues
        queue = self._wake(place)
        if request_id not in queue.waiting:
            self._by_server[place.server] += 1
            self.waiting += 1
        queue.waiting[request_id] = origin
        if idle and turn and turn.request_id == request_id:
            queue.first = turn

    def _queue_post(self, place: Place, request_id: str) -> None:
        self.submit(place, request_id, QueuedPost(Kind()))

    async def speak_unasked(self, row: Turn, kind: Kind, way: type[UnaskedPost] = UnaskedPost) -> str | None:
        origin = way(row, kind, partial(self.submit, row.state.place, row.request_id))
        return await run_turn(OpenTurn(self.shared, row.state.place, origin), kind)

    def resume(self, place: Place) -> None:
        """Takes up the turns that a dead or earlier process left open."""
        if place.session not in self._queues:
            self._wake(place)

    def withdraw(self, place: Place, request_ids: Collection[str]) -> None:
        """Drops deleted questions that were never stored, and so cannot be erased."""
        for request_id in request_ids:
            for queue, origin in self._unstored(place, request_id):
                origin.deleted = True
                self._done(queue, request_id)

    async def revise(self, place: Place, said: Said) -> None:
        """Applies an edit to an unstored question. An edit that takes the mention back withdraws it."""
        for _, origin in self._unstored(place, said.id):
            read = await with_attachments(said, bool(origin.extras.images))
            if read.edited > (known := origin.incoming.said).edited:
                if known.addressed and read.addressed is False:
                    self.withdraw(place, [said.id])
                else:
                    origin.incoming = replace(origin.incoming, said=replace(read, addressed=known.addressed))

    def _unstored(self, place: Place, request_id: str) -> list[tuple[_SessionQueue, UnstoredQuestion]]:
        queues = filter(None, map(self._queues.get, place.homes(request_id)))
        return [(queue, one) for queue in queues if isinstance(one := queue.waiting.get(request_id), UnstoredQuestion)]

    async def idle(self) -> None:
        while self._tasks or self.shared.tasks:  # Each may start tasks of the other.
            await self._tasks.wait()
            await self.shared.tasks.wait()

    async def stop(self, grace: float) -> None:
        """Turns that do not end in time stay open in the database, for the next process."""
        self._stopping = True
        await self._tasks.stop(grace)
        await self.shared.tasks.stop(0.5)

    def _wake(self, place: Place) -> _SessionQueue:
        if not (queue := self._queues.get(place.session)):
            queue = self._queues[place.session] = _SessionQueue(place)
            self._tasks.spawn(f"The turns of {place.session}", self._work(queue))
        queue.woken = True
        return queue

    def _done(self, queue: _SessionQueue, request_id: str) -> None:
        queue.begun.discard(request_id)
        if queue.waiting.pop(request_id, None) is not None:
            server = queue.place.server
            self.waiting -= 1
            self._by_server[server] -= 1
            if not self._by_server[server]:
                del self._by_server[server]

    async def _work(self, queue: _SessionQueue) -> None:
        session, waits = queue.place.session, pauses(0.1, 30)
        try:
            while queue.woken and not self._stopping:
                queue.woken = False
                try:
                    async with self._core.store.database.exclusive(session) as held:
                        if held:
                            await self._drain(queue)
                    if queue.offer if held else queue.waiting:
                        queue.woken = True
                        await asyncio.sleep(4 * _POLL if held else _POLL)  # The offer's taker gets the next try.
                except Exception as error:
                    report(f"A turn in {session}", error)
                    queue.woken = True
                    await asyncio.sleep(_RECONNECT if isinstance(error, DisconnectedError) else next(waits))
        finally:
            for request_id, origin in list(queue.waiting.items()):
                self._done(queue, request_id)
                if isinstance(origin, UnstoredQuestion):  # No later process can know of it.
                    self.shared.say(queue.place, notices.STOPPING, request_id)
            del self._queues[session]

    async def _drain(self, queue: _SessionQueue) -> None:
        core, session = self._core, queue.place.session
        if await self._wait_for_gap(queue.place):
            queue.first = None
        turn, queue.first, settled = queue.first or await core.store.turns.next(session), None, ""
        offer, queue.offer = queue.offer, None
        while not self._stopping:
            unstored = next((one for one in queue.waiting.values() if isinstance(one, UnstoredQuestion)), None)
            if unstored and (not turn or unstored.incoming.said.time < turn.position):
                await self._take_unstored(queue, unstored)
                turn = await core.store.turns.next(session)
            elif turn and await self._offered(queue, turn, offer):
                return
            elif turn and turn.request_id != settled and (pause := self._unsettled(turn)) > 0:
                settled = turn.request_id
                await asyncio.sleep(pause)
                turn = await core.store.turns.next(session)
            elif turn:
                turn = await self._take(queue, turn)
            else:
                return

    async def _take(self, queue: _SessionQueue, row: Turn) -> Turn | None:
        request_id, following = row.request_id, None
        resumed = row.owner != self.shared.process or request_id in queue.begun
        queue.begun.add(request_id)
        blank, known = QueuedPost(Kind()) if row.unasked else StoredQuestion(), queue.waiting.get(request_id)
        origin = known if isinstance(known, type(blank)) else blank
        turn = OpenTurn(self.shared, row.state.place, origin)
        origin.row = await take_over(turn, row) if resumed else row
        origin.open(turn, request_id, row.created, resumed=resumed)
        with suppress(TakenOverError):
            following = await _post(turn, origin)
        self._done(queue, request_id)
        return following

    async def _take_unstored(self, queue: _SessionQueue, origin: UnstoredQuestion) -> None:
        turn = OpenTurn(self.shared, origin.incoming.place, origin)
        try:
            origin.open(turn, origin.incoming.said.id, self._core.clock(), resumed=False)
            await _post(turn, origin)
        except Exception as error:  # It is never tried twice.
            report(f"A turn in {queue.place.session}", error)
        self._done(queue, origin.incoming.said.id)

    async def _offered(self, queue: _SessionQueue, turn: Turn, earlier: tuple[str, float] | None) -> bool:
        """Leaves a turn to the process that stored it, which alone has its images and knows that nothing is posted."""
        if not self._core.store.has_other_processes or turn.owner in (self.shared.process, queue.dead):
            return False
        offer = earlier if earlier and earlier[0] == turn.request_id else (turn.request_id, time.monotonic() + _OFFER)
        if time.monotonic() < offer[1]:
            queue.offer = offer
            return True
        queue.dead = turn.owner
        await asyncio.sleep(LAST_POSTS)  # The process may have died just now, with a draft on its way.
        return False

    def _unsettled(self, turn: Turn) -> float:
        """Returns the seconds for which an earlier message may yet come in."""
        scattered = self._core.store.has_other_processes and turn.state.place.kind.events_to_any_process
        return min(turn.created + _STRAGGLERS - self._core.clock(), _STRAGGLERS) if scattered else 0
