"""After a gap in the connection, applies the edits and deletes that were made meanwhile."""

import asyncio
import logging
from collections import Counter

from bot.core import Core
from bot.erasure import delete_messages, delete_place, edit_message
from bot.errors import PlatformError
from bot.places import Place
from bot.ports import Platform
from bot.records import UNSENT

log = logging.getLogger(__name__)
DAYS, SESSIONS, SESSIONS_A_SERVER, MESSAGES = 14, 2_000, 200, 100
_UNPACED, _PAUSE = 10, 1.5  # sessions read at once, then seconds between: Slack allows about 50 reads a minute


async def catch_up(core: Core, platform: Platform) -> None:
    active = await core.store.sessions.active_since(platform.name, core.clock() - DAYS * 86_400)
    read: Counter[str] = Counter()
    for place in active:
        if read.total() == SESSIONS:
            break
        if platform.serves(place.server) and core.config.allows(place) and read[place.server] < SESSIONS_A_SERVER:
            read[place.server] += 1
            try:
                await _reconcile(core, platform, place)
            except PlatformError as error:
                log.info("Changes to %s while offline could not be read: %s", place.session, error)
            if read.total() >= _UNPACED:
                await asyncio.sleep(_PAUSE)


async def _reconcile(core: Core, platform: Platform, place: Place) -> None:
    # What is stored is read first, so that a message that arrives meanwhile is never taken for deleted.
    if not (stored := await core.store.history.seen_live(place.session, 2 * MESSAGES)):
        return
    stretch = await platform.reader.latest(place, MESSAGES)
    if stretch is None:
        await delete_place(core, place)
        return
    present = {said.id: said for said in stretch.messages}
    for said in stretch.messages:
        if said.id in stored and said.edited > stored[said.id][1] and not said.author.is_self:
            await edit_message(core, place, said)
    gone = [  # one that shares its time with the oldest of the stretch may be on the page before
        message_id
        for message_id, (position, _) in stored.items()
        if message_id not in present and position > stretch.since
    ]
    if gone := [message_id for message_id in gone if not message_id.startswith(UNSENT)]:
        await delete_messages(core, place, gone)
