"""Counts what each server spends, and holds replies and background work to one daily budget."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.concurrency.threads import off_loop
from bot.domain.errors import BudgetError, StorageError
from bot.domain.messages import Clock, Count
from bot.domain.model_calls import Completion, Request
from bot.domain.ports import Model
from bot.domain.records import CallUsage
from bot.domain.transcript import day
from bot.monitoring.metrics import Metrics
from bot.settings.policy import Policy
from storage.store import Store


class Meter:
    def __init__(self, store: Store, clock: Clock, metrics: Metrics) -> None:
        self.store, self.clock, self.metrics = store, clock, metrics
        self.in_flight: Counter[str] = Counter()  # so that calls made at once cannot each take the last of a budget
        self._owed: list[CallUsage] = []  # paid for, and not yet in the database

    async def charge(self, *usages: CallUsage) -> None:
        """Writes these, and all that could not be written earlier. What fails again waits for the next call."""
        self._owed += usages
        while self._owed:
            usage = self._owed.pop()
            try:
                await self.store.ledger.charge(usage)
            except StorageError:
                self._owed.append(usage)
                return

    async def spent(self, server: str, day: str) -> int:
        owed = sum(t.prompt_tokens + t.completion_tokens for t in self._owed if t.server == server and t.day >= day)
        return owed + await self.store.ledger.spent(server, day)


@dataclass(frozen=True, slots=True)
class Account:
    meter: Meter
    server: str
    policy: Policy  # the server's own: a channel's time zone must not start a new day
    member: str = ""

    async def left(self) -> int | None:
        """The tokens that this account may still spend today, or None if nothing limits it."""
        if (budget := self.policy.daily_tokens) is None:
            return None
        spent = await self.meter.spent(self.server, day(self.meter.clock(), self.policy.timezone))
        return max(0, budget - spent - self.meter.in_flight[self.server])

    @asynccontextmanager
    async def spending(self, purpose: str, model: str, prompt_tokens: int) -> AsyncIterator[CallUsage]:
        """Raises BudgetError if today's budget is spent. A call that fails before it is settled costs nothing."""
        meter, budget = self.meter, self.policy.daily_tokens
        usage = CallUsage(
            self.server, day(meter.clock(), self.policy.timezone), self.member, purpose, model, prompt_tokens
        )
        promised = meter.in_flight[self.server]
        meter.in_flight[self.server] += prompt_tokens
        paid = False
        try:
            if budget is not None and await meter.spent(self.server, usage.day) + promised >= budget:
                raise BudgetError(f"this server has used its budget of {budget:,} tokens for today")
            paid = True  # a call that is cancelled has been read, and billed, all the same
            try:
                yield usage
            except Exception:
                paid = False
                raise
        finally:
            try:
                if paid or usage.completion_tokens:
                    meter.metrics.spent(usage.purpose, usage.prompt_tokens, usage.completion_tokens)
                    if not usage.recorded:
                        await meter.charge(usage)
            finally:
                meter.in_flight[self.server] -= prompt_tokens
                if not meter.in_flight[self.server]:
                    del meter.in_flight[self.server]


async def billed_call(account: Account, model: Model, request: Request, purpose: str, count: Count) -> Completion:
    tokens = sum([await off_loop(len(one.content), count, one.content) for one in request.messages])
    async with account.spending(purpose, request.model, tokens) as usage:
        completion = await model.complete(request)
        usage.settle(completion, count)
    return completion
