"""A catch-up as a turn: read the whole period, then have the reply model tell it."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from bot.concurrency.threads import off_loop
from bot.core import Core
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.errors import ModelError, StaleError
from bot.domain.messages import Message
from bot.domain.model_calls import ChatMessage, Completion, Request
from bot.domain.text.strings import counted
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.catch_up.notes import NoteTaker, Progress
from bot.memory.catch_up.period import Period, with_messages
from bot.memory.catch_up.prompt import OVERHEAD, catch_up_prompt
from bot.memory.prompt.layout import Prompt
from bot.monitoring.spending import billed_call
from bot.turn.context import OpenTurn
from bot.turn.kinds import Kind, MakePrompt, NothingToSayError

_LARGEST_PROMPT = 50_000  # tokens; more notes than this are folded first
_LEAST_ROOM = 200
_WITH_EDITS = 2  # attempts, after which a message that keeps changing, such as an app's scoreboard, is left out
_RECHECK_SECONDS = 5  # after a longer reading, permissions and retention are looked at again
_EMBEDDED_TOKENS = 10_000  # it reads about 50 a second


def note_taker(core: Core, state: SessionState, purpose: str, member: str) -> NoteTaker:
    model, account = core.config.background_model, core.account(state.place, state.settings, member)

    async def ask(messages: tuple[ChatMessage, ...], most: int) -> Completion:
        request = Request(model, messages, None, most, background=True)
        return await billed_call(account, core.model, request, purpose, core.count)

    most = _EMBEDDED_TOKENS if core.config.embedded else limits.CATCH_UP_TOKENS
    room = core.model.context_window(model) // 2
    return NoteTaker(ask, core.count, core.clock, Progress(), room, most, not core.config.embedded)


class CatchUp(Kind):
    """What a member's catch-up and a digest have in common."""

    looks_up = False

    def __init__(self, only: Filter, *, tolerance: float = 0.25) -> None:
        """`tolerance` is the share of the messages that may stay unread, if the model fails on them."""
        self.only, self.tolerance, self.progress = only, tolerance, Progress()
        self.period: Period | None = None
        self._attempts, self._newest_id = 0, math.inf

    async def reader(self, turn: OpenTurn) -> Reader:
        asker = turn.row.request.author_id if turn.row.request else ""
        return await open_reader(turn.core, turn.state, turn.policy, asker, named=True, private=turn.extras.private)

    async def read(self, turn: OpenTurn, reader: Reader, taker: NoteTaker, tokens: int) -> Period:
        return await reader.catch_up(self.only, taker, tokens)

    async def concerning(self, turn: OpenTurn, messages: Sequence[Message]) -> Collection[int]:
        return ()

    async def require_unchanged(self) -> None:
        """For messages that are not stored, of whose erasure the turn does not hear."""

    async def prepare(self, turn: OpenTurn) -> MakePrompt:
        core, request, persona, began = turn.core, turn.row.request, turn.policy.persona, time.monotonic()
        assert request
        room = min(core.model.context_window(turn.policy.model) * 2 // 3, _LARGEST_PROMPT)
        room = min(room - core.count(persona) - OVERHEAD, room if turn.memory_limit is None else turn.memory_limit)
        reader, taker = await self.reader(turn), note_taker(core, turn.state, self.purpose, request.author_id)
        self._attempts += 1
        if self._attempts - turn.shrinks == _WITH_EDITS + 1:  # an edit gives a message a new id
            self._newest_id = await core.store.history.newest_id()
        taker = replace(taker, newest_id=self._newest_id, progress=self.progress)
        period = self.period = await self.read(turn, reader, taker, max(room, _LEAST_ROOM))
        if period.unread > self.tolerance * (period.unread + len(period.messages)) or (
            period.unread and not period.points
        ):
            raise self._failure(period)
        concerning = await self.concerning(turn, period.messages)
        period = with_messages(period, concerning, taker)
        if not period.points:
            raise NothingToSayError
        build = partial(catch_up_prompt, period, persona, request, concerning, core.count, cites=taker.cites)

        async def make_prompt() -> Prompt:
            # Not before now, since the wait for the model may have been long too.
            if time.monotonic() - began > _RECHECK_SECONDS and (await self.reader(turn)).reach != reader.reach:
                raise StaleError
            prompt = await off_loop(4 * sum(point.tokens for point in period.points), build)
            await self.require_unchanged()
            return prompt

        return make_prompt

    def _failure(self, period: Period) -> Exception:
        error = period.failure or ModelError(f"reading takes me over {limits.CATCH_UP_SECONDS // 60} minutes")
        if not (period.messages and self.keeps_notes):
            return error
        done = f"{len(period.messages):,} of {counted(len(period.messages) + period.unread, 'message')}"
        return type(error)(f"{str(error).rstrip('.')}. I have read {done}, and asking again goes on from there")

    @property
    def keeps_notes(self) -> bool:
        return True

    def left_out(self) -> list[str]:
        """In words for members."""
        changing = ["Messages that kept changing while I read are left out."] * (self._newest_id < math.inf)
        return [*self.period.left_out(), *changing] if self.period else []


def framed(completion: Completion, above: Sequence[str], below: Sequence[str]) -> Completion:
    return replace(completion, text="\n\n".join(filter(None, ["\n".join(above), completion.text, "\n".join(below)])))
