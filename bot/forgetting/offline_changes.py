"""Finds the edits and deletes that the bot missed, by asking the platform about the messages that it holds.

After a gap in the connection, or a return to a channel, every stored message there is unconfirmed. A sweep works
through them in the background, and `confirming.py` checks those that a reader wants sooner.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeGuard

from bot.attachments import all_files
from bot.concurrency.tasks import report
from bot.core import Core
from bot.domain.errors import CannotReadError, NoAccessError, NoSuchChannelError, PlatformError
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Checked, MessageChecker, Platform, PlatformReader
from bot.forgetting.erase import delete_messages, delete_place, edit_message, remove_title
from storage.tables.sweeps import Held, Stretch

log = logging.getLogger(__name__)
_NEWEST = 1_000  # Only so many messages can be checked where an adapter is no `MessageChecker`.
_AT_ONCE, _RETRY_SECONDS = 4, 60
_ROUND_SECONDS = 10  # After this, the list of servers is read again.
_HEAD_START = 30  # For so many seconds, reading the new messages of a gap has the rate limits to itself.
_FILE = "[attached "  # A file's part of a stored text begins with this.


def check_size(reader: PlatformReader) -> int:
    return reader.check_size if _is_checker(reader) else _NEWEST


def _is_checker(reader: object) -> TypeGuard[MessageChecker]:
    return hasattr(reader, "check_size")  # `isinstance(MessageChecker)` is slow on 3.11.


async def check(
    core: Core, place: Place, held: Sequence[Held], *, urgent: bool, optional: bool = False, last: bool = False
) -> list[Held]:
    """Applies what one read of the platform shows, and returns the messages that it did not settle.

    Set `last` if the session has no other unconfirmed message.
    """
    reader = core.platforms[place.platform].reader
    try:
        found = await _read(reader, place, held, urgent, optional)
    except NoAccessError:
        await core.store.lost_access.begin(place.server, [place.pool])
        core.absences_due.set()
        raise
    except CannotReadError as error:  # The sweep ends, or such a channel would lose its memory at each start.
        log.warning("Deletes that were missed in %s cannot be looked for: %s", place.session, error)
        await core.store.sweeps.end(place.session, held[0].gap)
        return []
    if found is None:
        await delete_place(core, place)
        return []
    await apply_edits(core, place, found.changed)
    if _is_checker(reader):
        await _apply_removals(core, place, held, found)
    if found.gone:
        await delete_messages(core, place, list(found.gone))
    settled = {*found.present, *found.gone}
    done = [one for one in held if settled.issuperset(one.posts)]
    if not done:
        raise PlatformError("the platform showed none of the messages that it was asked about")
    await core.store.sweeps.confirm(place.server, done, last=last and len(done) == len(held))
    return [one for one in held if not settled.issuperset(one.posts)]


async def _read(
    reader: PlatformReader, place: Place, held: Sequence[Held], urgent: bool, optional: bool = False
) -> Checked | None:
    if _is_checker(reader):
        return await reader.check(place, [post for one in held for post in one.posts], urgent=urgent, optional=optional)
    if (page := await reader.latest(place, _NEWEST)) is None:
        return None
    shown = {said.id for said in page.messages}
    gone = {post for one in held if one.position > page.since for post in one.posts} - shown
    return Checked({post for one in held for post in one.posts} - gone, gone, page.messages)


async def apply_edits(core: Core, place: Place, messages: Sequence[Said]) -> None:
    """Takes messages as the platform has them now. A thread that was renamed shows no time of an edit."""
    history, passages = core.store.history, core.store.passages
    edited = await history.edit_times(place.session, [said.id for said in messages]) if messages else {}
    for said in (said for said in messages if said.id in edited and not said.author.is_self):
        if said.edited > edited[said.id] or ((said.title or said.forwards) and await passages.attribute(place, said)):
            await edit_message(core, place, said)


async def _apply_removals(core: Core, place: Place, held: Sequence[Held], found: Checked) -> None:
    """A message shows no time of an edit when it loses a file, or its thread is deleted or loses its own name."""
    shown, readable = {said.id: said for said in found.changed}, {*found.present} - {*found.blank}
    suspects = {one.id: one for one in held if one.posts[0] in readable and (one.titled or one.posts[0] in shown)}
    for stored in await core.store.history.visible(list(suspects)) if suspects else ():
        said = shown.get(stored.external_id)
        if said and stored.text.count(_FILE) > len(all_files(said)):
            await edit_message(core, place, said)
        elif suspects[stored.id].titled and not (said and said.title):
            await remove_title(core, place, stored.external_id)


async def sweep(core: Core, platform: Platform) -> None:
    """Confirms all that is held of this platform, a page at a time, however old it is."""
    sweeps, until = core.store.sweeps, time.monotonic() + _ROUND_SECONDS
    servers = [server for server in await sweeps.servers(core.clock() - _HEAD_START) if platform.serves(server)]
    size = check_size(platform.reader)
    while servers and platform.connected and (due := await sweeps.next(servers, core.clock(), _AT_ONCE, size)):
        await core.requests.give_way()
        if not any(await asyncio.gather(*(_step(core, platform, one) for one in due))) or time.monotonic() > until:
            return


async def _step(core: Core, platform: Platform, stretch: Stretch) -> bool:
    """Returns False if another process is at this session."""
    sweeps, place, held = core.store.sweeps, stretch.place, stretch.held
    async with core.store.database.exclusive(f"sweep:{place.session}") as mine:
        if not mine:
            return False
        try:
            if not core.config.allows(place) or stretch.is_absent:
                await sweeps.end(place.session, stretch.gap)
            elif not held:
                with suppress(CannotReadError):  # Notes go only with their place, even where the bot may not read.
                    if stretch.has_notes and await _read(platform.reader, place, (), urgent=False) is None:
                        await delete_place(core, place)
                await sweeps.end(place.session, stretch.gap)
            elif (left := await check(core, place, held, urgent=False, last=stretch.is_last)) or not stretch.is_last:
                reached = (left[0] if left else held[-1]).position
                await sweeps.advance(place.session, stretch.reached, reached, core.clock())
        except PlatformError as error:
            report(f"Looking for missed deletes in {place.session}", error, logging.INFO)
            await sweeps.postpone(place.session, core.clock() + _RETRY_SECONDS)
    return True


async def look_for_returns(core: Core) -> None:
    """The bot may have been let back in during a gap. A channel that stays missing counts as deleted."""
    absences = core.store.lost_access
    for pool in await absences.all():
        place = await core.store.sessions.locate(Place(pool))
        if not (platform := core.connection(place)):
            continue
        try:
            exists = await _read(platform.reader, place, (), urgent=False) is not None
        except NoSuchChannelError:
            since = await absences.missing_since(place.server, pool, now := core.clock())
            if since is None or now - since < core.config.removal_grace:
                continue
            exists = False
        except NoAccessError:
            await absences.missing_since(place.server, pool, None)
            continue
        except CannotReadError:
            exists = True
        except PlatformError:
            continue
        if not exists:
            await delete_place(core, place)
        await absences.end(place.server, [pool], core.clock())
        core.sweep_due.set()
