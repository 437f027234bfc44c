"""One step of a server's backfill: a page of one place's past, stored, and answered if it holds a missed question."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from bot.attachments import with_attachments
from bot.backfill.finished import tell_finished
from bot.backfill.gaps import places_of_gap
from bot.background.worker import Queue
from bot.concurrency.retry import backoff
from bot.concurrency.tasks import report
from bot.core import Core
from bot.domain import limits
from bot.domain.backfills import Backfill
from bot.domain.commands import command_words
from bot.domain.errors import CannotPostError, CannotReadError, PlatformError, StorageError
from bot.domain.messages import Incoming, Said
from bot.domain.places import Place
from bot.domain.ports import PastPage, PastReader
from bot.domain.records import Claim, Settings
from bot.forgetting.offline_changes import apply_edits
from bot.turn import intake, solutions
from bot.turn.scheduler import Scheduler

_SERVERS_AT_ONCE = 8
_ATTEMPTS, _LONGEST_PAUSE = 18, 300  # One page is tried for about an hour.
_REREADS = 3
_BATCH, _BATCH_SECONDS = 50, 0.5  # A search for commands records its progress after so many places, or so long.
_SLICE = 25  # A transaction stores only so many messages, since a reply's own writes wait for it.
_CLOCK_SKEW = 60  # The platform's clock may be ahead by so many seconds.


def queue(core: Core, scheduler: Scheduler, seconds: float = 30) -> Queue:
    """A process keeps a server for `seconds` at a time, since each paces only its own requests."""

    async def steps(claim: Claim) -> bool:
        reader, until = core.platforms[Place(claim.server).platform].reader, time.monotonic() + seconds
        while isinstance(reader, PastReader) and (backfill := await backfills.next(claim.server, core.clock())):
            if backfill.due <= core.clock():
                await _step(core, scheduler, reader, backfill)
            if backfill.due > core.clock() or time.monotonic() >= until:
                return True
        await tell_finished(core, claim.server)
        return False

    async def elsewhere() -> list[str]:
        waiting = await backfills.servers(core.clock())
        return [server for server, ready in waiting.items() if not (ready and core.connection(Place(server)))]

    backfills = core.store.backfills
    return Queue(["past"], _SERVERS_AT_ONCE, steps, elsewhere)


async def _step(core: Core, scheduler: Scheduler, reader: PastReader, backfill: Backfill) -> None:
    if backfill.place.session and backfill.purpose not in ("gap", "learn"):
        return await _search_places(core, reader, backfill)
    async with _backing_off(core, backfill):
        if not await _is_allowed(core, backfill):
            return None
        if backfill.place.session:
            return await _read_page(core, scheduler, reader, backfill)
        await core.store.backfills.advance(backfill, None, await places_of_gap(core, reader, backfill))
    return None


async def _search_places(core: Core, reader: PastReader, first: Backfill) -> None:
    """Most places have nothing new, so one write records many. Looking for commands again does no harm."""
    await core.requests.give_way()
    backfills, until, steps = core.store.backfills, time.monotonic() + _BATCH_SECONDS, {}
    for gap in await backfills.due(first.server, first.purpose, core.clock(), _BATCH):
        async with _backing_off(core, gap):
            if gap.place.session and await _is_allowed(core, gap):
                steps[gap] = await _look_for_commands(core, reader, gap)
        if time.monotonic() >= until:
            break
    await backfills.advance_all(first.server, steps)


@asynccontextmanager
async def _backing_off(core: Core, backfill: Backfill) -> AsyncIterator[None]:
    """Each place backs off by itself, so that one which fails holds up no other."""
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        report(f"Reading the past of {backfill.place.session or backfill.server}", error)
        if isinstance(error, CannotReadError) or backfill.failures + 1 == _ATTEMPTS:
            await _give_up(core, backfill, str(error) if isinstance(error, PlatformError) else "a fault in the bot")
        else:
            due = core.clock() + backoff(backfill.failures, 2, _LONGEST_PAUSE)
            await core.store.backfills.advance(backfill, replace(backfill, failures=backfill.failures + 1, due=due))


async def _is_allowed(core: Core, backfill: Backfill) -> bool:
    if not (allowed := core.config.allows(backfill.place if backfill.place.session else Place(backfill.server))):
        await _give_up(core, backfill, "the operator has turned the bot off here")
    return allowed


async def _give_up(core: Core, backfill: Backfill, cause: str) -> None:
    """The cause is kept for `learn`, so that admins can see it."""
    kept = replace(backfill, problem=cause) if backfill.purpose == "learn" else None
    await core.store.backfills.advance(backfill, kept)


async def _look_for_commands(core: Core, reader: PastReader, gap: Backfill) -> list[Backfill]:
    """Returns what is left to read. It stores no message, since a command on any other page may bar it."""
    until = gap.since if gap.archived else core.clock() + _CLOCK_SKEW
    page = await reader.read_past(gap.place, gap.since, until, gap.page, archived=gap.archived)
    for command in page.commands:
        if await core.store.log.lacking(command.place, [command.said], since_wipe=False):
            await command.run()
    rest, found = _rest(gap, page), list[Backfill]()
    if gap.purpose != "forget":
        found += [replace(one, purpose="commands", archived=False) for one in _threads(gap, page)]
        old, live = await _missed(core, gap, page.messages)
        marked = any(one.reactions for one in page.messages)
        if marked or any(map(_is_question, live)) or await _lacking(core, [*old, *live]):
            with_root = gap.everything and bool(gap.place.parent)
            found.append(replace(gap.of(gap.place, gap.priority), purpose="gap", archived=with_root))
        if not (rest or gap.archived or gap.place.parent or gap.place.is_own_server or page.reached == 0):
            found.append(replace(gap.of(gap.place, gap.since), purpose="search", archived=True))
    return [rest, *found] if rest else found


async def _read_page(core: Core, scheduler: Scheduler, reader: PastReader, backfill: Backfill) -> None:
    place, backfills, learning = backfill.place, core.store.backfills, backfill.purpose == "learn"
    settings = await core.store.settings.at(place)
    policy = core.policy(place, settings)
    if learning and await core.store.edits_and_wipes.wiped_at(place) > backfill.started:
        return await backfills.advance(backfill, None)
    if not policy.respond or (learning and policy.listen != "all"):
        return await _give_up(core, backfill, "`listen` or `respond` was turned back")
    if backfill.must_join:
        await reader.join(place)
        return await backfills.advance(backfill, replace(backfill, must_join=False))
    await core.requests.give_way()
    kept_since = core.clock() - policy.retention if policy.retention else 0
    since = max(backfill.since, kept_since)
    read_at = core.clock()
    page = await reader.read_past(place, since, read_at + _CLOCK_SKEW, backfill.page, archived=backfill.archived)

    messages = [page.root, *page.messages] if page.root and page.root.said.time > kept_since else page.messages
    if learning:  # A question that came since has an event of its own.
        old = [one for one in _spoken(messages) if not (_is_question(one) and one.said.time > backfill.started)]
        live = list[Incoming]()
    else:
        old, live = await _missed(core, backfill, messages)
    if not await _store(core, backfill, settings, old):
        return None
    if backfill.failures < _REREADS and await core.store.edits_and_wipes.any_outdated(old):
        # A message was edited while its page was fetched, so the page is read again.
        return await backfills.advance(backfill, replace(backfill, failures=backfill.failures + 1))
    for incoming in live:
        await _receive(core, scheduler, incoming)
    await solutions.learn(core, page.messages, read_at)  # A root from elsewhere comes without its reactions.
    rest = _rest(replace(backfill, seen=backfill.seen + len(old)), page)
    return await backfills.advance(backfill, rest, _threads(backfill, page) if learning else ())


def _rest(backfill: Backfill, page: PastPage) -> Backfill | None:
    times = [one.said.time for one in page.messages] if page.reached is None else [page.reached]
    priority = min(times) + backfill.head_start if times else backfill.priority
    return None if page.cursor is None else replace(backfill, page=page.cursor, priority=priority, failures=0)


def _threads(backfill: Backfill, page: PastPage) -> list[Backfill]:
    return [backfill.of(thread, min(newest, backfill.started)) for thread, newest in page.threads.items()]


def _spoken(messages: Sequence[Incoming]) -> list[Incoming]:
    return [one for one in messages if command_words(one.said.text) is None and not one.said.author.is_self]


def _is_question(incoming: Incoming) -> bool:
    return incoming.addressed and not incoming.said.author.is_bot


async def _missed(core: Core, gap: Backfill, messages: Sequence[Incoming]) -> tuple[list[Incoming], list[Incoming]]:
    """Returns the messages that are only stored, and those that go through intake as they may still be answered."""
    if not messages:
        return [], []
    store, place = core.store, gap.place
    policy = await core.policy_at(place)
    # No message is taken under a setting that is newer than it.
    restored, responding, listening, following, unmuted = [
        await store.backfills.chosen_at(gap.server, name, "", place.channel, place.session)
        for name in ("restore", "respond", "listen", "follow-up", "mute")
    ]
    since = max(restored, responding, await store.edits_and_wipes.wiped_at(place))
    # A gap begins a little early, and what was rightly let pass in that time must not become a follow-up now.
    heard = max(following, unmuted, await store.history.last_heard(place.session, gap.started))
    old, live = [], []
    for one in _spoken(messages):
        asks, time_sent = _is_question(one), one.said.time
        overheard = gap.everything and policy.listen == "all" and time_sent > listening
        if time_sent <= since:
            continue
        if time_sent >= core.clock() - limits.ANSWER_SECONDS and (asks or time_sent > heard):
            if asks or overheard or policy.listen != "all":
                live.append(one)
        elif asks or overheard:
            old.append(one)
    return old, live


async def _store(core: Core, backfill: Backfill, settings: Settings, messages: Sequence[Incoming]) -> bool:
    """Returns False if the backfill was stopped, or its settings changed. Storing a message again does no harm."""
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
            unread = chosen[max(end - _SLICE, 0) : end]
            part = [(place, await with_attachments(said, sees)) for place, said in unread]
            await core.requests.give_way()
            count = await core.prepare(backfill.server, *(said.full_text() for _, said in part))
            if not await core.store.backfills.store(backfill, settings, part, count, jobs_due, recall_only=recall_only):
                return False
    return True


async def _lacking(core: Core, messages: Sequence[Incoming]) -> list[tuple[Place, Said]]:
    """Applies edits to the messages that are stored, and returns the others."""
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
    if _is_question(incoming) and await core.store.log.lacking(place, [said], since_wipe=False):
        with suppress(CannotPostError):  # After a restore, the database does not know all that was answered.
            if await core.platforms[place.platform].sender.find_posts(place, said.id):
                return
    await intake.receive(core, scheduler, incoming)
