"""One turn at a time in each session, many sessions at once. The database holds the queues; a lane works one off."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from bot import limits, notices
from bot.attachments import with_attachments
from bot.core import Core
from bot.delivery import say
from bot.errors import DisconnectedError
from bot.places import Place
from bot.records import Turn
from bot.tasks import Tasks, pauses, report
from bot.turn import LAST_POSTS, Extras, answer_unstored, take_turn
from bot.types import Said

# Seconds, for processes that share a database.
_POLL = 0.05  # between tries for a session that another process holds
_OFFER = 2  # for the process that stored a request to take its turn, before it counts as dead
_STRAGGLERS = 0.3  # for an earlier message, which Slack may have sent to another process, to be stored
_RECONNECT = 2  # between tries while the database is out of reach


@dataclass(slots=True)
class _Lane:
    place: Place
    waiting: dict[str, Extras] = field(default_factory=dict)  # what this process admitted, by request id
    begun: set[str] = field(default_factory=set)  # open turns for which a post may be up already
    woken: bool = True
    first: Turn | None = None  # read already, when its request was stored
    offer: tuple[str, float] | None = None  # a request that is left to its own process, and until when
    dead: str = ""  # a process that let an offer pass


class Scheduler:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._lanes: dict[str, _Lane] = {}
        self._by_server: Counter[str] = Counter()
        self._tasks = Tasks()
        self._stopping = False
        self._shared = core.store.database.dialect == "postgres"
        self.waiting = 0

    def is_full(self, place: Place) -> bool:
        lane = self._lanes.get(place.session)
        here = self._by_server[place.server]
        return (
            (lane is not None and len(lane.waiting) >= limits.SESSION_QUEUE)
            or here >= limits.SERVER_QUEUE
            or (self.waiting >= limits.TOTAL_QUEUE and here > 0)  # a quiet server is still heard
        )

    def submit(self, place: Place, request_id: str, extras: Extras, turn: Turn | None = None) -> None:
        idle = place.session not in self._lanes
        lane = self._wake(place)
        lane.waiting[request_id] = extras
        if idle and turn and turn.request_id == request_id:
            lane.first = turn
        self._by_server[place.server] += 1
        self.waiting += 1

    def resume(self, place: Place) -> None:
        """For turns that a dead or earlier process left open."""
        if place.session not in self._lanes:
            self._wake(place)

    def withdraw(self, place: Place, request_ids: Collection[str]) -> None:
        """For deleted requests that were never stored, and so cannot be erased."""
        for request_id in request_ids:
            for lane, extras in self._unstored(place, request_id):
                extras.deleted = True
                self._done(lane, request_id)

    async def revise(self, place: Place, said: Said) -> None:
        """The same for an edit."""
        for _, extras in self._unstored(place, said.id):
            read = await with_attachments(said, takes_images=bool(extras.images))
            if extras.unstored and read.edited > extras.unstored.said.edited:
                extras.unstored = replace(extras.unstored, said=read)

    def _unstored(self, place: Place, request_id: str) -> list[tuple[_Lane, Extras]]:
        found = [
            (lane, lane.waiting.get(request_id)) for lane in filter(None, map(self._lanes.get, place.homes(request_id)))
        ]
        return [(lane, extras) for lane, extras in found if extras and extras.unstored]

    async def idle(self) -> None:
        await self._tasks.wait()

    async def stop(self, grace: float) -> None:
        """Turns that do not end in time stay open in the database, for the next process."""
        self._stopping = True
        await self._tasks.stop(grace)

    def _wake(self, place: Place) -> _Lane:
        if not (lane := self._lanes.get(place.session)):
            lane = self._lanes[place.session] = _Lane(place)
            self._tasks.spawn(f"The turns of {place.session}", self._work(lane))
        lane.woken = True
        return lane

    def _done(self, lane: _Lane, request_id: str) -> None:
        lane.begun.discard(request_id)
        if lane.waiting.pop(request_id, None) is not None:
            server = lane.place.server
            self.waiting -= 1
            self._by_server[server] -= 1
            if not self._by_server[server]:
                del self._by_server[server]

    async def _work(self, lane: _Lane) -> None:
        session, waits = lane.place.session, pauses(0.1, 30)
        try:
            while lane.woken and not self._stopping:
                lane.woken = False
                try:
                    async with self._core.store.database.exclusive(session) as held:
                        if held:
                            await self._drain(lane)
                    if lane.offer if held else lane.waiting:
                        lane.woken = True
                        await asyncio.sleep(4 * _POLL if held else _POLL)  # the offer's taker gets the next try
                except Exception as error:
                    report(f"A turn in {session}", error)
                    lane.woken = True
                    await asyncio.sleep(_RECONNECT if isinstance(error, DisconnectedError) else next(waits))
        finally:
            for request_id, extras in list(lane.waiting.items()):
                self._done(lane, request_id)
                if extras.unstored:  # no later process can know of it
                    say(self._core, lane.place, notices.STOPPING, request_id)
            del self._lanes[session]

    async def _drain(self, lane: _Lane) -> None:
        core, session = self._core, lane.place.session
        turn, lane.first, settled = lane.first or await core.store.turns.next(session), None, ""
        offer, lane.offer = lane.offer, None
        while not self._stopping:
            extras = next((extras for extras in lane.waiting.values() if extras.unstored), None)
            if extras and extras.unstored and (not turn or extras.unstored.said.time < turn.position):
                try:
                    await answer_unstored(core, extras.unstored, extras)
                except Exception as error:  # it is never tried twice
                    report(f"A turn in {session}", error)
                self._done(lane, extras.unstored.said.id)
                turn = await core.store.turns.next(session)
            elif turn and await self._offered(lane, turn, offer):
                return
            elif turn and turn.request_id != settled and (pause := self._unsettled(turn)) > 0:
                settled = turn.request_id
                await asyncio.sleep(pause)
                turn = await core.store.turns.next(session)
            elif turn:
                request_id = turn.request_id
                doubtful = turn.owner != core.process or request_id in lane.begun
                lane.begun.add(request_id)
                turn = await take_turn(core, turn, lane.waiting.get(request_id, Extras()), doubtful)
                self._done(lane, request_id)
            else:
                return

    async def _offered(self, lane: _Lane, turn: Turn, earlier: tuple[str, float] | None) -> bool:
        """Leaves a turn to the process that stored it, which alone has its images and knows that nothing is posted."""
        if not self._shared or turn.owner in (self._core.process, lane.dead):
            return False
        offer = earlier if earlier and earlier[0] == turn.request_id else (turn.request_id, time.monotonic() + _OFFER)
        if time.monotonic() < offer[1]:
            lane.offer = offer
            return True
        lane.dead = turn.owner
        await asyncio.sleep(LAST_POSTS)  # it may have died just now, with a draft on its way
        return False

    def _unsettled(self, turn: Turn) -> float:
        """Seconds for which an earlier message may yet come in. Discord sends all of a session's to one process."""
        scattered = self._shared and turn.scene.place.platform == "slack"
        return min(turn.created + _STRAGGLERS - self._core.clock(), _STRAGGLERS) if scattered else 0
