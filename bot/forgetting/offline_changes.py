"""Applies the edits and deletes that the bot missed: in a gap in the connection, or while it was out of a channel."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence

from bot.core import Core
from bot.domain import limits
from bot.domain.errors import CannotReadError, NoAccessError, PlatformError
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Platform
from bot.domain.turns import UNSENT
from bot.forgetting.erase import delete_messages, delete_place, edit_message

log = logging.getLogger(__name__)
DAYS, SESSIONS, SESSIONS_A_SERVER, MESSAGES = limits.ACTIVE_DAYS, 2_000, 200, 100
MESSAGES_ON_RETURN = 1_000  # an absence may have lasted months
_UNPACED, _PAUSE = 10, 1.5  # sessions read at once, then seconds between: Slack allows about 50 reads a minute
RETRY_PAUSES = (1, 5)
_TURN_SECONDS = 10  # that a reply waits for the check of its own session


async def catch_up(core: Core, platform: Platform) -> None:
    await _look_for_returns(core, platform)
    active = await core.store.sessions.active_since(platform.name, core.clock() - DAYS * 86_400)
    read: Counter[str] = Counter()
    for place in active:
        if read.total() == SESSIONS:
            break
        if platform.serves(place.server) and core.config.allows(place) and read[place.server] < SESSIONS_A_SERVER:
            read[place.server] += 1
            await _try_reconciling(core, platform, place, MESSAGES)
            if read.total() >= _UNPACED:
                await asyncio.sleep(_PAUSE)


async def _look_for_returns(core: Core, platform: Platform) -> None:
    """The bot may have been let back into a channel during the gap."""
    for pool, returned in (await core.store.absences.all()).items():
        if returned is None and platform.serves((place := Place(pool)).server):
            try:
                await platform.reader.latest(await core.store.sessions.locate(place), 1)
            except PlatformError:
                continue
            await core.store.absences.mark(place.server, [pool], core.clock())
    core.recheck_due.set()


async def recheck_returns(core: Core) -> None:
    """Checks every session of each channel that the bot is back in, and then lets that channel be recalled again."""
    failure = None
    for pool, returned in (await core.store.absences.all()).items():
        home = await core.store.sessions.locate(Place(pool))
        platform = core.platforms.get(home.platform)
        if returned is None or not (platform and platform.connected and platform.serves(home.server)):
            continue
        try:
            await _recheck(core, platform, home)
            await core.store.absences.clear(home.server, pool, returned)
        except NoAccessError:  # a late event had looked like a return
            await core.store.absences.clear(home.server, pool, returned, still_out=True)
        except PlatformError as error:
            failure = error
    if failure:  # so that it is tried again soon
        raise failure


async def _recheck(core: Core, platform: Platform, home: Place) -> None:
    places = [home] if home.private else await core.store.sessions.within(home.server, home.session)
    for read, place in enumerate(places):
        if read >= _UNPACED:
            await asyncio.sleep(_PAUSE)
        for pause in (*RETRY_PAUSES, None):
            try:
                await _reconcile(core, platform, place, MESSAGES_ON_RETURN)
            except CannotReadError as error:  # one such place must not close the channel for good
                if isinstance(error, NoAccessError) and place.pool == home.session:
                    raise
                log.warning("Deletes that were missed in %s cannot be looked for: %s", place.session, error)
            except PlatformError:
                if pause is None:
                    raise
                await asyncio.sleep(pause)
                continue
            break


async def recheck_now(core: Core, place: Place) -> bool:
    """For a turn or a command that cannot wait for the rest of its channel. False if the platform could not be read."""
    if not (platform := core.platforms.get(place.platform)):
        return False
    try:
        async with asyncio.timeout(_TURN_SECONDS):
            return await _try_reconciling(core, platform, place, MESSAGES_ON_RETURN)
    except TimeoutError:
        return False


async def _try_reconciling(core: Core, platform: Platform, place: Place, messages: int) -> bool:
    try:
        await _reconcile(core, platform, place, messages)
    except PlatformError as error:
        log.info("The edits and deletes that were missed in %s could not be read: %s", place.session, error)
        return False
    return True


async def _reconcile(core: Core, platform: Platform, place: Place, messages: int) -> None:
    # What is stored is read first, so that a message that arrives meanwhile is never taken for deleted.
    if not (stored := await core.store.history.seen_live(place.session, 2 * messages)):
        return
    page = await platform.reader.latest(place, messages)
    if page is None:
        await delete_place(core, place)
        return
    present = {said.id: said for said in page.messages}
    await apply_edits(core, place, [said for said in page.messages if said.id in stored])
    gone = [  # one that shares its time with the oldest of this page may be on the one before
        message_id for message_id, (time, _) in stored.items() if message_id not in present and time > page.since
    ]
    if gone := [message_id for message_id in gone if not message_id.startswith(UNSENT)]:
        await delete_messages(core, place, gone)


async def apply_edits(core: Core, place: Place, messages: Sequence[Said]) -> None:
    """Of messages as the platform has them now. A thread that was renamed shows no time of an edit."""
    history = core.store.history
    edited = await history.edit_times(place.session, [said.id for said in messages])
    for said in (said for said in messages if said.id in edited and not said.author.is_self):
        opening = await history.find(place.session, said.id) if said.title else None
        if said.edited > edited[said.id] or (opening and opening.text.partition("\n")[0] != said.title):
            await edit_message(core, place, said)
