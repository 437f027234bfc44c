"""What one step of background work is given.

A step asks storage what its session still needs, does one piece of that, and says whether there may be more. It checks
in the transaction that writes that its sources are still there. If it raises, it is tried again with back-off.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from bot.domain.errors import PlatformError
from bot.domain.messages import Count, Message
from bot.domain.model_calls import ChatMessage, Completion, Request
from bot.domain.places import Place
from bot.domain.ports import Embedder, Model
from bot.monitoring.spending import Account, billed_call
from bot.settings.policy import Policy
from storage.store import Store

_CONFIRM_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Job:
    store: Store
    place: Place
    policy: Policy
    count: Count
    model: Model
    model_name: str
    embedder: Embedder | None
    account: Account
    failures: int  # in a row
    doubtful: Callable[[Sequence[int], float], Awaitable[set[int]]]

    @property
    def room(self) -> int:
        """One call may hold this many tokens of chat, besides its instructions and the answer."""
        return self.model.context_window(self.model_name) // 2

    async def still_stand(self, messages: Sequence[Message]) -> bool:
        """Returns False if one was deleted or edited, even while the bot was away. Raises if the platform is silent."""
        ids = [message.id for message in messages]
        doubted = await self.doubtful(ids, _CONFIRM_SECONDS)
        if not await self.store.history.all_visible(ids):
            return False
        if doubted:
            raise PlatformError("the platform has not confirmed these messages since the bot was away")
        return True

    async def ask(
        self, purpose: str, *messages: ChatMessage, max_tokens: int, json_schema: dict[str, object] | None = None
    ) -> Completion:
        request = Request(self.model_name, messages, None, max_tokens, json_schema, background=True)
        return await billed_call(self.account, self.model, request, purpose, self.count)


Step = Callable[[Job], Awaitable[bool]]
