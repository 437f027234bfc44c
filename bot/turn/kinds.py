"""What differs between a reply, a private answer, a catch-up, a digest and an automatic answer."""

from collections.abc import Awaitable, Callable
from functools import partial

from bot.core import Core
from bot.domain import notices
from bot.domain.model_calls import Completion
from bot.domain.records import CallUsage
from bot.memory.prompt.layout import Prompt
from bot.turn.context import OpenTurn
from bot.turn.question import build_prompt

MakePrompt = Callable[[], Awaitable[Prompt]]


class NothingToSayError(Exception):
    """The turn ends with no reply and no notice."""


class Kind:
    """A kind says how the prompt is made. This base class replies to a question."""

    purpose = "reply"  # This is stored in `usage`.
    looks_up = True  # True if the model may be offered tools.

    async def prepare(self, turn: OpenTurn) -> MakePrompt:
        """Does what waits for the platform or for other model calls, before the turn waits for the model."""
        question, private = await turn.origin.question(turn), turn.origin.private
        return partial(build_prompt, turn.core, turn.state, turn.policy, question, turn.memory_limit, private=private)

    async def show_looking(self, turn: OpenTurn, completion: Completion) -> None:
        """The typing sign goes on, unless what the model wrote before its calls has taken its place."""
        if completion.text:
            turn.origin.show_draft(turn, notices.LOOKING)

    async def review(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> Completion:
        """Returns what is stored and shown of the model's answer."""
        return completion

    async def is_wanted(self, core: Core) -> bool:
        """This is asked before an unasked post, since the turn may have waited for the model or behind other turns."""
        return True


class Ask(Kind):
    purpose = "ask"

    def __init__(self, progress: Callable[[str], Awaitable[None]] | None = None) -> None:
        self._progress = progress

    async def show_looking(self, turn: OpenTurn, completion: Completion) -> None:
        if self._progress:
            await self._progress(notices.LOOKING)
