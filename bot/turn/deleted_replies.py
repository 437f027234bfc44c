"""Tells staff who delete a reply that correcting it does more."""

import asyncio
from collections.abc import Sequence

from cachetools import TTLCache

from bot.concurrency.tasks import Tasks
from bot.core import Core
from bot.domain import notices
from bot.domain.places import Place
from bot.domain.ports import DirectMessages
from bot.domain.text.strings import plain
from bot.memory.reach import find_reach

NAMED_WITHIN = 3.0  # A platform that says who deleted a post does so within so many seconds.
_AGAIN_AFTER = 3600  # Somebody who deletes many replies is told once in so many seconds.
_KEPT = 10_000


class DeletedReplies:
    def __init__(self, core: Core) -> None:
        self._core, self.tasks = core, Tasks()
        self._told = TTLCache[tuple[str, str], bool](_KEPT, _AGAIN_AFTER, core.clock)
        self._named = TTLCache[str, bool](_KEPT, 10 * NAMED_WITHIN, core.clock)  # The keys are sessions.

    async def deleted(self, place: Place, message_ids: Sequence[str]) -> None:
        """Call this before the messages are erased. What the bot deletes itself is never a stored reply."""
        core = self._core
        if len(message_ids) != 1 or place.is_dm or not core.config.allows(place):
            return
        reply = await core.store.history.find(place.session, message_ids[0])
        if reply and reply.role == "assistant" and reply.reply_to:
            self.tasks.spawn("Telling staff of a deleted reply", self._tell_channel(place, message_ids[0]))

    def deleted_by(self, place: Place, member_id: str) -> None:
        self.tasks.spawn("Telling staff of a deleted reply", self._tell_member(place, member_id))

    async def _tell_member(self, place: Place, member_id: str) -> None:
        core = self._core
        sender = core.platforms[place.platform].sender
        if not (isinstance(sender, DirectMessages) and core.config.allows(place)):
            return
        if (key := (place.server, member_id)) not in self._told:
            self._told[key] = True
            try:
                if await core.staff.among(place.server, await core.policy_at(place), [member_id]):
                    await sender.tell(place.server, member_id, f"You deleted a post of mine. {notices.HOW_TO_CORRECT}")
                    self._named[place.session] = True
            finally:
                if place.session not in self._named:  # They are not staff, or take no direct messages.
                    self._told.pop(key, None)
        else:
            self._named[place.session] = True

    async def _tell_channel(self, place: Place, post_id: str) -> None:
        core = self._core
        if not (channels := (await core.policy_at(place)).staff_channel):
            return
        sender, target = core.platforms[place.platform].sender, Place(f"{place.server}:{channels[0].id}")
        if isinstance(sender, DirectMessages):
            await asyncio.sleep(NAMED_WITHIN)
        place = await core.store.sessions.locate(place)
        reach = await find_reach(core.store, core.platforms, target, "server", named=True)
        # That a reply was deleted in a private place is itself private.
        if place.session in self._named or place.pool not in reach.pools:
            return
        if (key := (place.server, place.channel)) not in self._told:
            self._told[key] = True
            where = f" in #{plain(name)}" if (name := reach.names.get(place.channel)) else ""
            text = f"A reply of mine{where} was deleted. {notices.HOW_TO_CORRECT}"
            await sender.post(target, text, f"deleted:{post_id}", 1)
