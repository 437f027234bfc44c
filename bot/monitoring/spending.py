"""Counts what every call costs, and holds it to the server's budget, the member's share and the strangers' budget."""

import logging
import math
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from bot.concurrency.threads import off_loop
from bot.domain.errors import BudgetError, ModelError, StorageError
from bot.domain.messages import Clock, Count
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place
from bot.domain.ports import Model
from bot.domain.records import FAILED_TRY, STRANGERS, CallUsage, Spending
from bot.domain.transcript import day
from bot.monitoring.metrics import Metrics
from bot.monitoring.strangers import Strangers, explain
from bot.settings.budgets import Budget
from bot.settings.environment import Config
from bot.settings.policy import Policy
from storage.store import Store

log = logging.getLogger(__name__)
LOCAL = "local:"  # The name of a free embedder begins with this.
_SHARE = 0.75  # One member, or background work, may use this share of what the others have left.
_STRANGERS_ANSWER = 4000  # A cap on the bill must bound the tokens of each answer too.


class BilledError(ModelError):
    """The call failed after the provider had taken it, so it is paid for."""


@dataclass(frozen=True, slots=True)
class Limit:
    payer: str  # a server, or STRANGERS
    day: str
    budget: Budget
    shared: bool  # True if no one member may use all of the budget.


class Meter:
    def __init__(self, store: Store, clock: Clock, metrics: Metrics, config: Config) -> None:
        self.store, self.clock, self.metrics, self.config = store, clock, metrics, config
        self.strangers = Strangers(store, clock, config)
        self._owed: list[CallUsage] = []  # These are paid for, but not yet in the database.
        self._warned_on = ""

    async def charge(self, *usages: CallUsage) -> None:
        """Writes these usages, and any that could not be written earlier. What fails again waits for the next call."""
        self._owed += usages
        while self._owed:
            usage = self._owed.pop()
            try:
                await self.store.ledger.charge(usage)
            except StorageError:
                self._owed.append(usage)
                return

    def owed(self, limit: Limit) -> list[Spending]:
        rows = (row for usage in self._owed for payer, row in usage.rows() if payer == limit.payer)
        return [row for row in rows if row.day >= limit.day]

    def measure(self, rows: Sequence[Spending], budget: Budget) -> float:
        """Sums the rows in the budget's unit, dollars or tokens."""
        if budget.in_dollars:
            return sum(self.config.prices.cost_of(row) or 0 for row in rows)
        return sum(row.prompt_tokens + row.completion_tokens for row in rows)

    def warn_of_strangers(self, today: str) -> None:
        if self._warned_on != today:
            self._warned_on = today
            log.warning("A stranger's call was refused. %s", explain(self.config))


@dataclass(frozen=True, slots=True)
class Account:
    meter: Meter
    server: str
    policy: Policy  # This is the server's policy, since a channel's time zone must not start a new day.
    member: str = ""

    async def limits(self) -> list[Limit]:
        meter, place, now = self.meter, Place(self.server), self.meter.clock()
        shared = not (place.is_own_server or place.kind.local)
        limits = [Limit(self.server, day(now, self.policy.timezone), one, shared) for one in self.policy.budgets]
        if (budget := meter.config.strangers_budget) and await meter.strangers.include(self.server, self.member):
            limits.append(Limit(STRANGERS, day(now, "UTC"), budget, True))
        return limits

    async def spent(self, limit: Limit) -> list[Spending]:
        """Includes the calls that are under way."""
        meter = self.meter
        return meter.owed(limit) + await meter.store.ledger.spent(limit.payer, limit.day, self.member, meter.clock())

    async def left(self) -> int | None:
        """Returns the tokens that this account may still spend today, or None if nothing limits it."""
        least = math.inf
        for limit in await self.limits():
            # A budget in dollars is told in prompt tokens of the reply model.
            if price := self.meter.measure([Spending(limit.day, "", "", self.policy.model, 1, 1, 0)], limit.budget):
                least = min(least, self._room(limit, await self.spent(limit)) / price)
        return None if least == math.inf else max(0, int(least))

    async def count_failed_reply(self) -> None:
        """The member's notice goes out even if the count cannot be written."""
        with suppress(StorageError):
            await self.meter.store.ledger.count_failed_reply(self.server, day(self.meter.clock(), self.policy.timezone))

    @asynccontextmanager
    async def spending(
        self, purpose: str, model: str, prompt_tokens: int, answer_tokens: int | None = None
    ) -> AsyncIterator[CallUsage]:
        """Raises BudgetError unless the call fits. A call that the provider refuses costs nothing."""
        meter, limits, paid = self.meter, await self.limits(), False
        today = day(meter.clock(), self.policy.timezone)
        usage = CallUsage(self.server, today, self.member, purpose, model, max(prompt_tokens, 1))
        if limits and limits[-1].payer == STRANGERS:
            usage.strangers_day = limits[-1].day
            usage.max_tokens = _STRANGERS_ANSWER if answer_tokens is None else answer_tokens
        try:
            if limits:
                await self._hold(usage, limits)
            paid = True  # A cancelled call is billed all the same.
            try:
                yield usage
            except Exception as error:
                if paid := isinstance(error, BilledError):
                    usage.purpose = FAILED_TRY
                raise
        finally:
            if not (paid or usage.completion_tokens):
                usage.prompt_tokens = 0
            for one in (usage, *usage.lost_tries):
                meter.metrics.tokens.labels(one.purpose, "prompt").inc(one.prompt_tokens)
                meter.metrics.tokens.labels(one.purpose, "completion").inc(one.completion_tokens)
            unwritten = not usage.recorded and (usage.hold or usage.rows())
            await meter.charge(*usage.lost_tries, *([usage] if unwritten else []))

    async def _hold(self, usage: CallUsage, limits: Sequence[Limit]) -> None:
        """Checks and reserves in one transaction, so that other calls and other processes count this one."""
        meter, wanted = self.meter, dict(usage.rows())
        if any(limit.budget.in_dollars for limit in limits) and meter.config.prices.cost(usage.model, 0, 0) is None:
            raise BudgetError(f"the budget is in dollars, and {usage.model} has no price in BACKSCROLL_PRICES")
        if STRANGERS in wanted:
            wanted[STRANGERS] = wanted[STRANGERS]._replace(completion_tokens=usage.max_tokens or 0)
        owed = {limit.payer: meter.owed(limit) for limit in limits}

        def check(payer: str, spent: list[Spending]) -> None:
            for limit in (limit for limit in limits if limit.payer == payer):
                self._check(limit, spent + owed[payer], wanted[payer])

        usage.hold = uuid.uuid4().hex  # It is set first, because a cancelled write may commit all the same.
        try:
            await meter.store.ledger.hold(usage.hold, {payer: wanted[payer] for payer in owed}, meter.clock(), check)
        except BudgetError:
            usage.hold = ""
            raise

    def _room(self, limit: Limit, spent: Sequence[Spending]) -> float:
        left = limit.budget.amount - self.meter.measure(spent, limit.budget)
        mine = self.meter.measure([row for row in spent if row.member == self.member], limit.budget)
        return _SHARE * (left + mine) - mine if limit.shared else left

    def _check(self, limit: Limit, spent: Sequence[Spending], call: Spending) -> None:
        meter, budget = self.meter, limit.budget
        if meter.measure([call], budget) <= self._room(limit, spent) and budget.amount:
            return
        if limit.payer == STRANGERS:
            meter.warn_of_strangers(limit.day)
            raise BudgetError(
                "too little is left of today's budget for servers and DMs that are not my operator's own; "
                "it starts again at midnight UTC"
            )
        if meter.measure([*spent, call], budget) > budget.amount or not budget.amount:
            raise BudgetError(f"too little is left of this server's budget of {budget} for today")
        whose = "your" if self.member else "background work's"
        raise BudgetError(f"too little is left of {whose} share of this server's budget of {budget} for today")


async def billed_call(account: Account, model: Model, request: Request, purpose: str, count: Count) -> Completion:
    tokens = sum([await off_loop(len(one.content), count, one.content) for one in request.messages])
    async with account.spending(purpose, request.model, tokens, request.max_tokens) as usage:
        completion = await model.complete(usage.metered(request))
        usage.settle(completion, count)
    return completion
