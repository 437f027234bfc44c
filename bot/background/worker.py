"""Takes jobs from the database's queue, one step at a time, so that sessions and servers take turns."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from bot.background import embed, extract, summarise
from bot.background.job import Job, Step
from bot.concurrency.retry import backoff
from bot.concurrency.tasks import Tasks, report
from bot.core import Core
from bot.domain.errors import BackscrollError, BudgetError
from bot.domain.messages import Derivation, JobKind
from bot.domain.places import Place
from bot.domain.records import Claim, Stored
from bot.forgetting.confirming import doubtful
from bot.forgetting.retention import expire_in

STEPS: dict[Derivation, Step] = {"summary": summarise.step, "facts": extract.step, "vectors": embed.step}
LEASE = 15  # seconds
_AT_ONCE = 32
_FIRST_RETRY, _LONGEST_RETRY, _BUDGET_RETRY = 2, 3600, 600


@dataclass(frozen=True, slots=True)
class Queue:
    kinds: Sequence[JobKind]
    most: int  # steps at once
    step: Callable[[Claim], Awaitable[bool]] | None = None  # Derivations have theirs in `STEPS`.
    elsewhere: Callable[[], Awaitable[list[str]]] | None = None  # This lists the servers that other processes serve.
    a_server: int = 8  # steps at once for one server
    documents: bool | None = None  # True takes only the jobs of documents, and False only the others.

    def takes(self, kind: str, of_documents: bool) -> bool:
        return kind in self.kinds and self.documents in (None, of_documents)


async def work(core: Core, only_server: str, more: Sequence[Queue]) -> None:
    tasks = Tasks()
    calls = 1 if core.config.embedded else _AT_ONCE
    # Chat has a place of its own, so that its vectors never wait for a manual's.
    vectors = (Queue(["vectors"], 1, documents=documents) for documents in (False, True))
    queues = (Queue(["summary", "facts"], calls), *vectors, *more)
    workers = [_Workers(core, tasks, queue, only_server) for queue in queues]

    async def start_due() -> None:
        """One read says which queues have work, since a claim is a write, and most would find nothing."""
        due = await core.store.jobs.due(core.clock())
        for one in workers:
            await one.start(sum(jobs for kind, documents, jobs in due if one.queue.takes(kind, documents)))

    try:
        await core.work_due.repeat("Background work", start_due, 1)
    finally:
        await tasks.stop()


class _Workers:
    """Runs the steps of one queue. Each that ends starts the next, so a long queue is not counted again for each."""

    def __init__(self, core: Core, tasks: Tasks, queue: Queue, only_server: str) -> None:
        self._core, self._tasks, self.queue, self._only_server = core, tasks, queue, only_server
        self._running, self._claiming = Counter[str](), asyncio.Lock()

    async def start(self, steps: int) -> None:
        core, queue, running = self._core, self.queue, self._running
        async with self._claiming:
            for _ in range(min(steps, queue.most - running.total())):
                now, busy = core.clock(), [server for server, count in running.items() if count >= queue.a_server]
                busy += core.heavy.expiring  # Their jobs would only hold a place while they wait.
                busy += await queue.elsewhere() if queue.elsewhere else []
                claim = await core.store.jobs.claim(
                    queue.kinds, now, now, LEASE, self._only_server, busy, queue.documents
                )
                if not claim:
                    return
                running[claim.server] += 1
                self._tasks.spawn("Background work", self._run(claim))

    async def _run(self, claim: Claim) -> None:
        try:
            await run_step(self._core, claim, step=self.queue.step)
        finally:
            self._running -= Counter([claim.server])
        if not ((task := asyncio.current_task()) and task.cancelling()):  # A step's failure can hide a stop.
            await self.start(1)


async def drain(core: Core, only: str, kinds: Sequence[Derivation], overrides: Stored = ()) -> None:
    """Does all of a server's or a session's pending work now. A kind of work that fails is left for later."""
    for kind in kinds:
        while True:
            if claim := await core.store.jobs.claim([kind], float("inf"), core.clock(), LEASE, only, []):
                if not await run_step(core, claim, overrides):
                    break
            elif await core.store.jobs.pending(only, [kind]):
                await asyncio.sleep(0.1)  # Another worker holds the job.
            else:
                break


async def run_step(
    core: Core, claim: Claim, overrides: Stored = (), step: Callable[[Claim], Awaitable[bool]] | None = None
) -> bool:
    """Returns False if the step failed."""
    jobs, renewing = core.store.jobs, asyncio.create_task(_keep_lease(core, claim))
    more, cause, pause = True, "", 0.0
    try:
        more = await (step(claim) if step else _step(core, claim, overrides))
    except Exception as error:
        report(f"Background work ({claim.kind}) for {claim.session}", error)
        cause = str(error) if isinstance(error, BackscrollError) else "a fault in the bot; see the log"
        pause = backoff(claim.failures, _FIRST_RETRY, _LONGEST_RETRY)
        pause = _BUDGET_RETRY if isinstance(error, BudgetError) else pause
    finally:
        renewing.cancel()
        await jobs.release(claim, core.clock() + pause, done=not more, error=cause)
    core.metrics.jobs.labels(claim.kind, "failed" if cause else "done").inc()
    return not cause


async def _step(core: Core, claim: Claim, overrides: Stored) -> bool:
    state = await core.store.turns.session_state(Place(claim.session))
    place, config = state.place, core.config
    policy = config.rules.policy(place, state.settings.here + overrides)
    # Knowledge is read in places of every strategy, and is never summarised or read for facts.
    wanted: Sequence[Derivation] = ["vectors"] if place.is_knowledge else core.derivations(policy)
    kind = next((kind for kind in wanted if kind == claim.kind), None)
    if not kind and place.parent:  # An import may have left such a job for each of thousands of threads.
        await core.store.jobs.drop_in_channel(place, claim.kind, state.settings)
    if not (kind and config.allows(place)):
        return False
    if not place.is_knowledge:
        await expire_in(core, state)
    account, model_name = core.account(place, state.settings), config.background_model
    job = Job(
        core.store, place, policy, core.count, core.model, model_name, core.embedder, account, claim.failures,
        partial(doubtful, core, place),
    )  # fmt: skip
    return await STEPS[kind](job)


async def _keep_lease(core: Core, claim: Claim) -> None:
    while True:
        await asyncio.sleep(LEASE / 3)
        try:
            await core.store.jobs.renew(claim, core.clock() + LEASE)
        except BackscrollError as error:
            report("Renewing a lease", error)
