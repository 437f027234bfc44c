"""A catch-up as a turn: read the whole period, then have the reply model tell it."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial

from bot.concurrency.threads import off_loop
from bot.core import Core
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.errors import ModelError
from bot.domain.model_calls import ChatMessage, Completion, Request
from bot.domain.text.strings import counted
from bot.domain.turns import SessionState
from bot.memory.api import Reader
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.points import PointTaker, ReadingProgress
from bot.memory.catch_up.prompt import OVERHEAD, catch_up_prompt
from bot.memory.catch_up.read import read_period
from bot.memory.catch_up.withdrawn import without_withdrawn
from bot.memory.prompt.layout import Prompt
from bot.monitoring.spending import billed_call
from bot.turn.context import OpenTurn
from bot.turn.kinds import Kind, MakePrompt, NothingToSayError
from bot.turn.recheck import watching

_LARGEST_PROMPT = 50_000  # Points that take more tokens than this are folded first.
_LEAST_ROOM = 200
_EMBEDDED_TOKENS = 10_000  # The embedded model reads about 50 tokens a second.


def point_taker(core: Core, state: SessionState, purpose: str, member: str) -> PointTaker:
    model, account = core.config.background_model, core.account(state.place, state.settings, member)

    async def ask(messages: tuple[ChatMessage, ...], most: int) -> Completion:
        request = Request(model, messages, None, most, background=True)
        return await billed_call(account, core.model, request, purpose, core.count)

    server, caller = state.place.server, member or f"{purpose} {state.place.session}"
    return PointTaker(
        ask,
        account.left,
        lambda large: core.heavy.reading(server, caller, large=large),
        partial(core.heavy.step, server),
        core.count,
        core.clock,
        ReadingProgress(),
        room=core.model.context_window(model) // 2,
        most=_EMBEDDED_TOKENS if core.config.embedded else limits.CATCH_UP_TOKENS,
        cites=not core.config.embedded,
    )


class CatchUp(Kind, AsyncExitStack):
    """What a member's catch-up and a digest have in common.

    Run its turn within `async with`: it keeps its place among the heavy work through all attempts, up to the answer.
    """

    looks_up = False

    def __init__(self, only: Filter, *, tolerance: float = 0.25) -> None:
        """`tolerance` is the share of the messages that may stay unread, if the model fails on them."""
        super().__init__()
        self.only, self.tolerance, self.progress = only, tolerance, ReadingProgress()
        self.period: Period | None = None
        self.attempt = 0  # Attempts that only shorten the prompt do not count.
        self.is_waiting = False
        self._prepared, self._has_place = 0, False

    async def reader(self, turn: OpenTurn) -> Reader:
        return await turn.reader(turn.state, turn.policy, named=True)

    async def taker(self, turn: OpenTurn, reader: Reader) -> PointTaker:
        taker = point_taker(turn.core, turn.state, self.purpose, turn.asker)

        @asynccontextmanager
        async def enter(large: bool) -> AsyncIterator[None]:
            if not self._has_place:
                self.is_waiting = True
                await self.enter_async_context(taker.enter(large))
                self.is_waiting, self._has_place = False, True
            yield

        return replace(taker, progress=self.progress, enter=enter, check=watching(turn, reader.reach))

    async def read(self, reader: Reader, taker: PointTaker, tokens: int) -> Period:
        return await read_period(reader, self.only, taker, tokens)

    @property
    def concerning(self) -> Collection[int]:
        return ()

    async def prepare(self, turn: OpenTurn) -> MakePrompt:
        core, request, persona = turn.core, turn.request, turn.policy.persona
        assert request
        room = min(core.model.context_window(turn.policy.model) * 2 // 3, _LARGEST_PROMPT)
        room = min(room - core.count(persona) - OVERHEAD, room if turn.memory_limit is None else turn.memory_limit)
        self._prepared, self.period = self._prepared + 1, None
        self.attempt = self._prepared - turn.shrinks
        taker = await self.taker(turn, reader := await self.reader(turn))
        period = self.period = await self.read(reader, taker, max(room, _LEAST_ROOM))
        if period.unread > self.tolerance * (period.unread + period.read) or (period.unread and not period.points):
            raise self._failure(period)
        if not period.points:
            raise NothingToSayError

        async def make_prompt() -> Prompt:
            assert self.period
            await taker.check()  # The wait for the model may have been long too.
            self.period, _ = await without_withdrawn(self.period, core.store, taker)
            build = partial(catch_up_prompt, self.period, persona, request, self.concerning, core.count)
            size = 4 * sum(point.tokens for point in self.period.points) + self.period.read
            prompt = await off_loop(size, build, cites=taker.cites)
            if taker.forgiving:  # An erasure must not stop the call; `review` names the sources that are left.
                prompt.sources.shown.clear()
            return prompt

        return make_prompt

    def _failure(self, period: Period) -> Exception:
        minutes = limits.CATCH_UP_SECONDS // 60
        if self.is_waiting:
            return ModelError(f"other catch-ups have kept me busy for {minutes} minutes; please ask again later")
        error = period.failure or ModelError(f"reading takes me over {minutes} minutes")
        if not (period.read and self.keeps_notes):
            return error
        done = f"{period.read:,} of {counted(period.read + period.unread, 'message')}"
        return type(error)(f"{str(error).rstrip('.')}. I have read {done}, and asking again goes on from there")

    @property
    def keeps_notes(self) -> bool:
        return True

    def left_out(self) -> list[str]:
        return self.period.left_out() if self.period else []


def framed(completion: Completion, above: Sequence[str], below: Sequence[str]) -> Completion:
    return replace(completion, text="\n\n".join(filter(None, ["\n".join(above), completion.text, "\n".join(below)])))
