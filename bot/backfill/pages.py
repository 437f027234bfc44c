"""One step of a server's backfill: a page of one place's past, stored, and answered if it holds a missed request."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.backfill.gaps import places_of_gap
from bot.background.worker import Queue
from bot.concurrency.tasks import report
from bot.core import Core
from bot.domain import limits
from bot.domain.attachments import with_attachments
from bot.domain.backfills import Backfill
from bot.domain.commands import command_words
from bot.domain.errors import CannotPostError, CannotReadError, PlatformError, StorageError
from bot.domain.messages import Incoming, Said
from bot.domain.places import Place
from bot.domain.ports import PastReader
from bot.domain.records import Claim, Settings
from bot.forgetting.offline_changes import apply_edits
from bot.turn import intake
from bot.turn.scheduler import Scheduler

_SERVERS_AT_ONCE = 8
_ATTEMPTS, _LONGEST_PAUSE = 18, 300  # at one page, which takes about an hour
_SLICE = 25  # messages in one transaction, since a reply's own writes wait for it
_CLOCK_SKEW = 60  # seconds by which the platform's clock may be ahead


def queue(core: Core, scheduler: Scheduler, seconds: float = 30) -> Queue:
    """A process keeps a server for `seconds` at a time, since each paces only its own requests."""

    async def steps(claim: Claim) -> bool:
        reader, until = core.platforms[Place(claim.server).platform].reader, time.monotonic() + seconds
        while isinstance(reader, PastReader) and (backfill := await backfills.next(claim.server, core.clock())):
            if backfill.due <= core.clock():
                await _step(core, scheduler, reader, backfill)
            if backfill.due > core.clock() or time.monotonic() >= until:
                return True
        return False

    async def elsewhere() -> list[str]:
        held = [platform.serves for platform in core.platforms.values() if platform.connected]
        waiting = await backfills.servers(core.clock())
        return [server for server, ready in waiting.items() if not (ready and any(holds(server) for holds in held))]

    backfills = core.store.backfills
    return Queue(["past"], _SERVERS_AT_ONCE, steps, elsewhere)


async def _step(core: Core, scheduler: Scheduler, reader: PastReader, backfill: Backfill) -> None:
    """Each place backs off by itself, so that one which fails holds up no other."""
    backfills, place = core.store.backfills, backfill.place if backfill.place.session else Place(backfill.server)
    try:
        if not core.config.allows(place):
            await _give_up(core, backfill, "the operator has turned the bot off here")
        elif not backfill.place.session:
            await backfills.advance(backfill, None, await places_of_gap(core, reader, backfill))
        else:
            await _read_page(core, scheduler, reader, backfill)
    except StorageError:
        raise
    except Exception as error:
        report(f"Reading the past of {place.session}", error)
        if isinstance(error, CannotReadError) or backfill.failures + 1 == _ATTEMPTS:
            await _give_up(core, backfill, str(error) if isinstance(error, PlatformError) else "a fault in the bot")
        else:
            due = core.clock() + min(2 ** (backfill.failures + 1), _LONGEST_PAUSE)
            await backfills.advance(backfill, replace(backfill, failures=backfill.failures + 1, due=due))


async def _give_up(core: Core, backfill: Backfill, cause: str) -> None:
    """`show` gives the cause for `learn`."""
    kept = replace(backfill, problem=cause) if backfill.purpose == "learn" else None
    await core.store.backfills.advance(backfill, kept)


async def _read_page(core: Core, scheduler: Scheduler, reader: PastReader, backfill: Backfill) -> None:
    place, backfills, learning = backfill.place, core.store.backfills, backfill.purpose == "learn"
    settings = await core.store.policies.settings(place)
    policy = core.policy(place, settings)
    if await core.store.late.wiped_at(place) > backfill.started:
        return await backfills.advance(backfill, None)
    if not policy.respond or (learning and policy.listen != "all"):
        return await _give_up(core, backfill, "`listen` or `respond` was turned back")
    if backfill.must_join:
        await reader.join(place)
        return await backfills.advance(backfill, replace(backfill, must_join=False))
    await core.requests.give_way()
    since = max(backfill.since, core.clock() - policy.retention) if policy.retention else backfill.since
    page = await reader.read_past(place, since, core.clock() + _CLOCK_SKEW, backfill.page, archived=backfill.archived)

    messages = [one for one in page.messages if command_words(one.said.text) is None and not one.said.author.is_self]
    everything = backfill.everything and policy.listen == "all"
    # What may still get an answer goes the way of a live message: by its own event, or after a gap from here.
    if learning:
        live = [one for one in messages if _is_request(one) and one.said.time > backfill.started]
    else:
        live = await _recently_missed(core, backfill, messages)
    ids = {one.said.id for one in live}
    old = [one for one in messages if one.said.id not in ids and (everything or _is_request(one))]
    if not await _store(core, backfill, settings, old):
        return None
    for incoming in () if learning else live:
        if everything or policy.listen != "all" or _is_request(incoming):  # `listen` may be newer than the gap
            await _receive(core, scheduler, incoming)

    reached = min((one.said.time + backfill.head_start for one in page.messages), default=backfill.priority)
    rest = replace(backfill, page=page.cursor or "", priority=reached, seen=backfill.seen + len(old), failures=0)
    threads = [backfill.of(thread, min(newest, backfill.started)) for thread, newest in page.threads.items()]
    return await backfills.advance(backfill, None if page.cursor is None else rest, threads)


def _is_request(incoming: Incoming) -> bool:
    return incoming.addressed and not incoming.said.author.is_bot


async def _recently_missed(core: Core, gap: Backfill, messages: Sequence[Incoming]) -> list[Incoming]:
    """A gap begins a little early, and what was rightly let pass in that time must not become a follow-up now."""
    recent = [one for one in messages if one.said.time >= core.clock() - limits.ANSWER_SECONDS]
    heard = await core.store.history.last_heard(gap.place.session, gap.started) if recent else 0
    return [one for one in recent if _is_request(one) or one.said.time > heard]


async def _store(core: Core, backfill: Backfill, settings: Settings, messages: Sequence[Incoming]) -> bool:
    """False if the backfill was stopped, or its settings changed. Storing a message again does no harm."""
    policy, learning = core.policy(backfill.place, settings), backfill.purpose == "learn"
    lacking = await _lacking(core, messages)
    # Summaries and facts cost model calls, so only the newest that is learned goes into them, once it is needed.
    left = max(limits.LEARNED_FOR_SUMMARY - backfill.seen, 0) if learning else len(messages)
    newest = {one.said.id for one in messages[::-1][:left]}
    jobs_due = core.jobs_due([kind for kind in core.derivations(policy) if kind == "vectors" or not learning])
    sees = core.model.takes_images(policy.model)
    for recall_only in (False, True):
        chosen = [(place, said) for place, said in lacking if (said.id not in newest) == recall_only]
        for end in range(len(chosen), 0, -_SLICE):
            part = [(place, await with_attachments(said, sees)) for place, said in chosen[max(end - _SLICE, 0) : end]]
            await core.requests.give_way()
            count = await core.prepare(backfill.server, *(said.full_text() for _, said in part))
            if not await core.store.backfills.store(backfill, settings, part, count, jobs_due, recall_only=recall_only):
                return False
    return True


async def _lacking(core: Core, messages: Sequence[Incoming]) -> list[tuple[Place, Said]]:
    """Brings those that are held up to date, and returns those to store."""
    lacking = []
    for place in dict.fromkeys(one.place for one in messages):
        here = [one.said for one in messages if one.place == place and (one.said.full_text() or one.said.attachments)]
        new = await core.store.log.lacking(place, here, since_wipe=False)
        lacking += [(place, said) for said in new]
        if len(new) < len(here):
            await core.store.log.mark_seen_live(place, [said.id for said in here])
            await apply_edits(core, place, here)
    return lacking


async def _receive(core: Core, scheduler: Scheduler, incoming: Incoming) -> None:
    place, said = incoming.place, incoming.said
    if _is_request(incoming) and await core.store.log.lacking(place, [said], since_wipe=False):
        with suppress(CannotPostError):  # after a restore, the database does not know all that was answered
            if await core.platforms[place.platform].sender.find_posts(place, said.id):
                return
    await intake.receive(core, scheduler, incoming)
