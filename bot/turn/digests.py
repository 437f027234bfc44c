"""Posts each channel's digest once at its time. A job reads the period, so the channel's replies do not wait for it."""

import math
from dataclasses import replace

from bot.core import Core
from bot.domain import limits, notices
from bot.domain.audience import Filter
from bot.domain.citations import without_numbers
from bot.domain.errors import ModelError, StaleError
from bot.domain.messages import Author
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import CallUsage, Claim
from bot.domain.transcript import minute
from bot.domain.turns import DIGEST, Turn
from bot.memory.api import Reader
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.points import PointTaker, says_nothing
from bot.memory.catch_up.prompt import digest_task
from bot.memory.prompt.layout import Prompt
from bot.memory.reach import hides_past
from bot.settings.policy import Policy
from bot.turn.catch_up import CatchUp, framed
from bot.turn.context import OpenTurn
from bot.turn.kinds import NothingToSayError
from bot.turn.question import unstored
from bot.turn.scheduler import Scheduler

POLL_SECONDS = 10  # The clock is read anew each time, so it may be set, or the machine may sleep.
_WHOLE_TRIES = 3  # After so many tries, a digest goes without the few messages that the model keeps failing on.
_WITH_EDITS = 2  # After so many attempts, a message that keeps changing, such as an app's scoreboard, is left out.


class Digest(CatchUp):
    purpose = "digest"

    def __init__(self, channel: Place, only: Filter, *, tolerance: float) -> None:
        super().__init__(only, tolerance=tolerance)
        self._channel, self._newest_id = channel, math.inf

    async def is_wanted(self, core: Core) -> bool:
        return _is_on(core, self._channel, await core.policy_at(self._channel))

    async def _is_owed(self, core: Core) -> bool:
        """A change of the schedule marks the digest as done."""
        session = self._channel.session
        return await self.is_wanted(core) and not await core.store.digests.is_done(session, self.only.until)

    async def taker(self, turn: OpenTurn, reader: Reader) -> PointTaker:
        if not await self._is_owed(turn.core):
            raise NothingToSayError
        if self.attempt == _WITH_EDITS + 1:  # An edit gives a message a new id.
            self._newest_id = await turn.core.store.history.newest_id()
        taker = await super().taker(turn, reader)

        async def check() -> None:
            if not await self._is_owed(turn.core):
                raise StaleError
            await taker.check()

        return replace(taker, check=check, newest_id=self._newest_id, unhurried=True)

    async def read(self, reader: Reader, taker: PointTaker, tokens: int) -> Period:
        return replace(await super().read(reader, taker, tokens), withdrawn=self._newest_id < math.inf)

    async def review(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> Completion:
        if says_nothing(completion.text) and not without_numbers(completion.text, prompt.sources.numbered)[1]:
            raise NothingToSayError
        span = "week" if self.only.until - self.only.since > 2 * 86_400 else "day"
        return framed(completion, [notices.DIGEST_TITLES[span]], self.left_out())


async def wake_due(core: Core) -> None:
    for channel in await core.store.digests.channels():
        if core.connection(channel) and await _due(core, channel, await core.policy_at(channel)):
            await core.store.jobs.wake([channel.session], (("digest", core.clock()),))
            core.work_due.set()


async def elsewhere(core: Core) -> list[str]:
    """Returns the servers whose digests this process cannot post."""
    return [server for server in await core.store.jobs.servers("digest") if not core.connection(Place(server))]


async def post(core: Core, scheduler: Scheduler, claim: Claim) -> bool:
    """If this raises, the job is tried again until the digest is too late."""
    state = await core.store.turns.session_state(Place(claim.session))
    place, policy, now = state.place, core.policy(state.place, state.settings), core.clock()
    if not (policy.digest and (due := await _due(core, place, policy))):
        return False
    only = Filter(since=policy.digest.last(due - 1, policy.timezone), until=due)
    when = f"from {minute(only.since, policy.timezone)} to {minute(due, policy.timezone)}"
    request = await unstored(core, place, Author("", ""), digest_task(when))
    turn = Turn(state, f"{DIGEST}{due:.0f}", now, now, scheduler.shared.process, request, None, unasked=True)
    async with Digest(place, only, tolerance=0.25 if claim.failures >= _WHOLE_TRIES else 0) as kind:
        if await scheduler.speak_unasked(turn, kind) == notices.KEPT_CHANGING:
            raise ModelError("the messages kept changing")
    await core.store.digests.mark_done(place, due)  # A digest with nothing to tell is done too.
    return False


def _is_on(core: Core, channel: Place, policy: Policy) -> bool:
    """Where some readers may not scroll back, a digest would show them the past."""
    allowed = policy.respond and core.config.allows(channel)
    return bool(policy.digest and allowed and not hides_past(core.platforms, channel))


async def _due(core: Core, channel: Place, policy: Policy) -> float | None:
    if not (policy.digest and _is_on(core, channel, policy)):
        return None
    due = policy.digest.last(core.clock(), policy.timezone)
    if core.clock() - due > limits.DIGEST_LATE_SECONDS:
        return None
    return None if await core.store.digests.is_done(channel.session, due) else due
