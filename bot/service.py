"""The core as adapters see it: what each of a platform's events leads to."""

import logging
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from bot.backfill import pages
from bot.backfill.gaps import MARK_SECONDS, Gaps
from bot.background.chores import Chores
from bot.background.worker import Queue
from bot.commands.dispatch import dispatch
from bot.concurrency.retry import pauses, retry
from bot.concurrency.tasks import Tasks, report
from bot.core import Core
from bot.desk import greeting, outbox, ratings, weekly
from bot.desk.kinds import KINDS
from bot.documents import job as documents
from bot.domain import notices
from bot.domain.commands import Answer, Call
from bot.domain.errors import DisconnectedError, StorageError
from bot.domain.messages import Incoming, Reaction, ReactionKind, Said
from bot.domain.places import Place
from bot.domain.records import Claim
from bot.forgetting import erase
from bot.turn import digests, intake
from bot.turn.deleted_replies import DeletedReplies
from bot.turn.scheduler import Scheduler
from bot.turn.solutions import LiveMarks

log = logging.getLogger(__name__)
_RECONNECT_TRIES = 122  # An event waits about two minutes for a database server to come back.
_DIGESTS, _DIGESTS_A_SERVER = 32, 2  # So many are written at once.
_ORPHAN_AGE = 3  # An open turn that is older than so many seconds may have lost its process.


class Service:
    def __init__(self, core: Core) -> None:
        self.core, self.chores, self.gaps = core, Chores(core), Gaps(core)
        self.scheduler = Scheduler(core, self.gaps.wait_for)
        self._stored_last, self._postponed, self._marks = True, Tasks(), LiveMarks(core)
        self.deleted_replies, self.outbox = DeletedReplies(core), outbox.Outbox(core, KINDS)
        self._refused: deque[tuple[str, str]] = deque(maxlen=1000)  # Slack sends these again.
        core.metrics.waiting.set_function(lambda: self.scheduler.waiting)

    @property
    def can_store(self) -> bool:
        return self._stored_last and not self._postponed

    def start(self, only_server: str = "") -> None:
        core, scheduler, repeat = self.core, self.scheduler, self.chores.tasks.repeat
        core.recall.replies_wait = False
        posting = Queue(["digest"], _DIGESTS, self._post_digest, partial(digests.elsewhere, core), _DIGESTS_A_SERVER)
        queues = [posting, documents.queue(core)]
        self.chores.start(only_server, queues if only_server else [*queues, pages.queue(core, scheduler)])
        look_after = partial(documents.look_after, core, only_server)
        repeat("Looking after documents", look_after, documents.POLL_SECONDS, core.documents_due)
        repeat("Looking for digests that are due", partial(digests.wake_due, core), digests.POLL_SECONDS)
        repeat("Sending posts", self.outbox.send_due, outbox.POLL_SECONDS, core.posts_due)
        if not only_server:
            repeat("Noting the time of the connection", self.gaps.mark, MARK_SECONDS)
            repeat("Looking for reports that are due", partial(weekly.owe_due, core), weekly.POLL_SECONDS)
            repeat("Resuming turns", partial(self._resume, _ORPHAN_AGE), 2)

    async def idle(self) -> None:
        await self.scheduler.idle()

    async def stop(self, grace: float) -> None:
        await self.chores.tasks.stop()
        await self._postponed.stop()
        await self.outbox.tasks.stop()
        await self.deleted_replies.tasks.stop()
        await self._marks.waiting.stop()
        await self.scheduler.stop(grace)
        await self.core.confirmations.stop()
        await self.core.staff.lookups.stop()
        await self.core.recall.close()

    async def _post_digest(self, claim: Claim) -> bool:
        await self.gaps.hold(Place(claim.session))
        return await digests.post(self.core, self.scheduler, claim)

    async def _resume(self, age: float, only: str = "") -> None:
        for session in await self.core.store.turns.open_sessions(self.core.clock() - age):
            platform = self.core.platforms.get((place := Place(session)).platform)
            if platform and (platform.connected or platform.name == only) and platform.serves(place.server):
                self.scheduler.resume(place)

    # The methods below implement `bot.domain.ports.Events`.

    async def receive(self, incoming: Incoming) -> None:
        if incoming.addressed:
            self.core.requests.begin()
        try:
            if self.core.config.allows(incoming.place):
                await _reconnecting(partial(self.gaps.hold, incoming.place))
                await _reconnecting(partial(intake.receive, self.core, self.scheduler, incoming))
            self._stored_last = True
        except StorageError as error:
            report(f"Storing a message in {incoming.place.session}", error)
            self._stored_last = False
            if not incoming.addressed or incoming.said.author.is_bot:
                raise
            if (which := (incoming.place.session, incoming.said.id)) not in self._refused:
                self._refused.append(which)
                intake.refuse(self.scheduler.shared, incoming, "storage", notices.CANNOT_STORE)

    async def edited(self, place: Place, said: Said) -> None:
        await self.scheduler.revise(place, said)
        await self._apply_or_postpone(partial(erase.edit_message, self.core, place, said))

    async def deleted(self, place: Place, message_ids: Sequence[str]) -> None:
        self.scheduler.withdraw(place, message_ids)
        with suppress(StorageError):  # The erasure below reports it.
            await self.deleted_replies.deleted(place, message_ids)
        await self._apply_or_postpone(partial(erase.delete_messages, self.core, place, message_ids))

    async def reacted(self, place: Place, message_id: str, reaction: Reaction, *, added: bool) -> None:
        if added and not self.core.config.allows(place):
            return
        if reaction.kind == "solution":
            change = self._marks.add if added else self._marks.remove
            await self._apply_or_postpone(partial(change, place, message_id, reaction.member_id))
        elif added:
            await self._apply_or_postpone(partial(ratings.add, self.core, self._marks, place, message_id, reaction))
        else:
            await self._apply_or_postpone(partial(ratings.remove, self.core, self._marks, place, message_id, *reaction))

    async def reactions_cleared(self, place: Place, message_id: str, kind: ReactionKind | None) -> None:
        if kind in (None, "solution"):
            await self._apply_or_postpone(partial(self._marks.remove, place, message_id))
        if kind != "solution":
            await self._apply_or_postpone(partial(ratings.remove, self.core, self._marks, place, message_id, kind))

    async def post_deleted_by(self, place: Place, member_id: str) -> None:
        self.deleted_replies.deleted_by(place, member_id)

    async def place_deleted(self, place: Place) -> None:
        await self._apply_or_postpone(partial(erase.delete_place, self.core, place))

    async def channel_moved(self, old: str, new: str) -> None:
        await self._apply_or_postpone(partial(self.core.store.sessions.move_channel, old, new))

    async def access_lost(self, server: str, pools: Collection[str]) -> None:
        await self._apply_or_postpone(partial(self.core.store.lost_access.begin, server, pools))
        self.core.absences_due.set()

    async def access_regained(self, server: str, pools: Collection[str] | None) -> None:
        await self._apply_or_postpone(partial(self.core.store.lost_access.end, server, pools, self.core.clock()))
        self.core.sweep_due.set()

    async def removed(self, server: str) -> None:
        log.info("Removed from %s: its memory is hidden, and is erased after the grace period", server)
        await self._apply_or_postpone(partial(self.core.store.servers.mark_removed, [server], self.core.clock()))
        self.chores.expiry_due.set()

    async def operator_owns(self, server: str) -> None:
        await self._apply_or_postpone(partial(self.core.meter.strangers.exclude, server))

    async def joined(self, server: str) -> None:
        await self._apply_or_postpone(partial(self.core.meter.strangers.joined, server))
        await self._apply_or_postpone(partial(self.core.store.servers.mark_present, [server]))
        await self._apply_or_postpone(partial(self.gaps.joined, server))

    async def invited(self, place: Place) -> None:
        await self._apply_or_postpone(partial(greeting.owe, self.core, place))

    async def connected(self, platform: str, servers: Collection[str]) -> None:
        await self._apply_or_postpone(partial(self._update_servers, platform, frozenset(servers)))

    async def command(self, call: Call) -> Answer | None:
        if not call.missed_at:
            with suppress(StorageError):  # The command's own answer says so.
                await self.gaps.hold(call.place)
        return await dispatch(self.core, call, self.scheduler.shared)

    async def _update_servers(self, platform: str, present: Collection[str]) -> None:
        store, serves = self.core.store, self.core.platforms[platform].serves
        await self.core.meter.strangers.connected(platform, present, serves)
        await store.sweeps.begin(platform, present, self.core.clock())
        await self.gaps.connected(platform, present)
        await store.servers.mark_present(present)
        known = await store.servers.all()
        gone = [server for server in known if serves(server) and server not in present and not Place(server).is_dm]
        await store.servers.mark_removed(await store.servers.once_live(gone), self.core.clock())
        await store.sessions.mark_threads_unread(platform, self.core.clock())
        await self._resume(0, platform)
        self.core.sweep_due.set()
        self.core.absences_due.set()
        self.core.documents_due.set()
        self.core.posts_due.set()

    async def _apply_or_postpone(self, change: Callable[[], Awaitable[object]]) -> None:
        """A delete may never be sent again, so one that cannot be stored now is tried until it can."""
        try:
            await change()
            self._stored_last = True
        except StorageError as error:
            report("Applying a change from the platform", error)
            self._postponed.spawn("Applying a change", retry(change, pauses(0.1, 1), StorageError))


async def _reconnecting(action: Callable[[], Awaitable[object]]) -> None:
    await retry(action, islice(pauses(0.1, 1), _RECONNECT_TRIES), DisconnectedError)
