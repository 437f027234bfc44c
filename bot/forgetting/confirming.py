"""Asks the platform whether the messages that a reader is about to use still stand, if a gap has left that open."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import dropwhile

from bot.core import Core
from bot.domain.errors import RateLimitError
from bot.domain.places import Place
from bot.forgetting.offline_changes import check, check_size
from bot.memory.api import CONFIRM_SECONDS
from storage.tables.sweeps import Held

_MOST_WANTED = 3  # So many reads may use all of a rate limit, and wait for it if they are of the reader's own session.
_POLL_SECONDS = 0.1
_HEARD_SECONDS = 300  # A bot that was connected this recently is taken to be running.


async def doubtful(core: Core, here: Place, ids: Sequence[int], seconds: float) -> set[int]:
    """Returns the messages that are gone or could not be confirmed in time. `ids` has the most wanted first.

    A reply of the bot's stands only if the messages that it repeats do.
    """
    if not await core.store.sweeps.under_way():
        return set()
    held, repeated = await core.store.sweeps.in_doubt(ids)
    if not held:
        return set()
    found = await _not_standing(core, here, held, seconds)
    return found.intersection(ids) | {reply for reply, sources in repeated.items() if sources & found}


async def _not_standing(core: Core, here: Place, held: Sequence[Held], seconds: float) -> set[int]:
    sweeps, deadline = core.store.sweeps, time.monotonic() + seconds
    place = Place(held[0].session)
    if not ((platform := core.platforms.get(place.platform)) and platform.serves(place.server)):
        if not await core.store.servers.heard_since(place.server, core.clock() - _HEARD_SECONDS):
            return set()  # With no bot running, nothing can ever be known of the time since it stopped.
        await _leave_to_the_bot(core, held, deadline)
    elif seconds:
        await _check_now(core, here, held, deadline, urgent=seconds <= CONFIRM_SECONDS)
    asked = [one.id for one in held]
    left = await sweeps.unconfirmed(asked)
    if left and seconds:
        await sweeps.hurry(left)
        core.sweep_due.set()
    standing = {message.id for message in await core.store.history.visible(asked)}
    return {*asked} - standing | {one.id for one in left}


async def _leave_to_the_bot(core: Core, held: Sequence[Held], deadline: float) -> None:
    """This is for a program, such as the MCP server, that has no connection to this server."""
    while time.monotonic() < deadline and (held := await core.store.sweeps.unconfirmed([one.id for one in held])):
        await core.store.sweeps.hurry(held)
        await asyncio.sleep(_POLL_SECONDS)


async def _check_now(core: Core, here: Place, held: Sequence[Held], deadline: float, *, urgent: bool) -> None:
    """Reads all the pages at once. None is cancelled at the deadline, since it may be erasing something."""
    running = core.being_confirmed  # Replies that want the same messages share a read.
    tasks = {one.id: task for one in held if (task := running.get(one.id)) and not task.done()}
    rank = {one.id: number for number, one in enumerate(held)}
    size = check_size(core.platforms[Place(held[0].session).platform].reader) * 4 // 5  # Not all are stored.
    pages = await core.store.sweeps.pages([one for one in held if one.id not in tasks], size)
    pages.sort(key=lambda page: min(rank.get(one.id, len(rank)) for one in page[1]))
    for number, (place, page) in enumerate(pages):
        wanted = {one.id for one in page if one.id in rank}
        optional = number >= _MOST_WANTED
        until = deadline if place.session == here.session and not optional else 0
        reading = _read(partial(check, core, place, urgent=urgent, optional=optional), page, wanted, until)
        tasks |= (started := dict.fromkeys(wanted, core.confirmations.spawn("Confirming messages", reading)))
        running.update(started)
    await asyncio.wait(tasks.values(), timeout=max(deadline - time.monotonic(), 0))


async def _read(
    settle: Callable[[list[Held]], Awaitable[list[Held]]], page: list[Held], wanted: set[int], until: float
) -> None:
    while page:
        try:
            page = list(dropwhile(lambda one: one.id not in wanted, await settle(page)))
        except RateLimitError:
            if time.monotonic() >= until:
                return
            await asyncio.sleep(_POLL_SECONDS)
