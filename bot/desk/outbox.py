"""Sends each post of the outbox exactly once, from any process that is connected to its server."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from bot.concurrency.retry import backoff
from bot.concurrency.tasks import Tasks, report
from bot.core import Core
from bot.domain.errors import CannotPostError, CannotReadError
from bot.domain.outbox import Outgoing, Owed
from bot.domain.places import Place
from bot.domain.ports import PostSender

Build = Callable[[Core, Owed], Awaitable[Outgoing | None]]  # It returns None if nothing is to be posted after all.
POLL_SECONDS = 2
SETTLING_SECONDS = 3.0  # A send that a dead process began gets so long to arrive.
_FIRST_RETRY, _LONGEST_RETRY, _MOST_FAILURES = 1, 3600, 36  # A post is tried for about a day.


class Outbox:
    def __init__(self, core: Core, kinds: Mapping[str, Build]) -> None:
        self._core, self._kinds, self.tasks = core, kinds, Tasks()
        self._sending: set[tuple[str, str]] = set()

    async def send_due(self) -> None:
        """A server's posts of one kind go in order, and wait for no others."""
        core, queues = self._core, dict[tuple[str, str], list[Owed]]()
        for owed in await core.store.outbox.due(core.clock()):
            if owed.kind in self._kinds and core.connection(Place(owed.server)):
                queues.setdefault((owed.server, owed.kind), []).append(owed)
        for queue in queues.keys() - self._sending:
            self._sending.add(queue)
            self.tasks.spawn(f"Posting in {queue[0]}", self._send_all(queue, queues[queue]))

    async def _send_all(self, queue: tuple[str, str], listed: list[Owed]) -> None:
        store = self._core.store
        try:
            async with store.database.exclusive(f"outbox {queue}") as alone:
                if not alone:
                    return
                for one in listed:
                    owed = await store.outbox.get(one.server, one.kind, one.subject, one.session)
                    if owed and owed.state == "waiting":  # Another process may have been quicker.
                        await self._try(owed)
        finally:
            self._sending.discard(queue)
        self._core.posts_due.set()  # More may have come meanwhile.

    async def _try(self, owed: Owed) -> None:
        core = self._core
        try:
            await self._send(owed)
        except Exception as error:
            report(f"A post ({owed.kind}) in {owed.server}", error)
            if isinstance(error, CannotPostError | CannotReadError) or owed.failures >= _MOST_FAILURES:
                await core.store.outbox.end(owed, "failed", owed.post)
            else:
                pause = backoff(owed.failures, _FIRST_RETRY, _LONGEST_RETRY)
                await core.store.outbox.put_off(owed, core.clock() + pause)

    async def _send(self, owed: Owed) -> None:
        core, outbox = self._core, self._core.store.outbox
        sender = core.platforms[Place(owed.server).platform].sender
        if not isinstance(sender, PostSender):
            raise CannotPostError("this platform has no posts with buttons")
        if owed.target and not owed.post:
            owed = owed._replace(post=await _find(sender, owed) or "")
            if owed.post and not owed.version:
                await outbox.end(owed, "sent", owed.post)
                return
        built = await self._kinds[owed.kind](core, owed) if core.config.allows(Place(owed.server)) else None
        if owed.post:
            if built and built[0].session == owed.target:  # It was built for the readers of that place alone.
                await sender.replace(built[0], owed.post, built[1])
            await outbox.end(owed, "sent", owed.post)
        elif not built:
            await outbox.end(owed, "dropped", "")
        elif await outbox.begin(owed, built[0]):
            try:
                post_id = await sender.send(*built, owed.key)
            except CannotPostError:
                await outbox.begin(owed, Place(""))  # Nothing was sent, so a later try need not look for it.
                raise
            await outbox.end(owed, "sent", post_id)


async def _find(sender: PostSender, owed: Owed) -> str | None:
    if found := await sender.find(owed.sent_to, owed.key, owed.created):
        return found
    await asyncio.sleep(SETTLING_SECONDS)
    return await sender.find(owed.sent_to, owed.key, owed.created)
