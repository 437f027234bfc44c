"""Reads the start of a thread that the bot joins late."""

import asyncio
import logging

from bot import limits
from bot.attachments import with_attachments
from bot.commands.parse import command_words
from bot.core import Core
from bot.errors import CannotPostError, PlatformError
from bot.places import Place
from bot.policy import Policy
from bot.types import Message, Said

log = logging.getLogger(__name__)
_PATIENCE = 10  # seconds


async def join_thread(core: Core, place: Place, policy: Policy, request_id: str) -> Message | None:
    """Stores the thread's earlier messages, and returns its root."""
    root_id = place.session.rpartition(":")[2]
    earlier: list[Said] = []
    try:
        if request_id != root_id:
            async with asyncio.timeout(_PATIENCE):
                reader = core.platforms[place.platform].reader
                earlier = await reader.thread_start(place, request_id, limits.THREAD_REPLIES)
    except (PlatformError, TimeoutError) as error:
        log.warning("The start of %s could not be read: %s", place.session, error or "timed out")
        if not isinstance(error, CannotPostError):
            return None  # the next turn tries again
    # The bot's own posts are in the log already, or were left out of it on purpose.
    wanted = [said for said in earlier if not said.author.is_self and command_words(said.text) is None]
    readable = (with_attachments(said, takes_images=False) for said in wanted if said.full_text() or said.attachments)
    wakes = core.wakes([kind for kind in core.derivations(policy) if kind != "summary"])
    await core.store.log.fetched(place, await asyncio.gather(*readable), core.count, wakes, joined=True)
    return None if request_id == root_id else await find_message(core, place, root_id)


async def own_root(core: Core, place: Place) -> Message | None:
    """The bot's reply that a thread was started on. It stays in the channel's log, where erasure can trace it."""
    root = await core.store.history.find(place.channel, place.session.rpartition(":")[2])
    return root if root and root.role == "assistant" else None


async def find_message(core: Core, place: Place, message_id: str) -> Message | None:
    """A stored message of this session, or its root in the channel."""
    for session in place.homes(message_id):
        if session in (place.session, place.channel) and (found := await core.store.history.find(session, message_id)):
            return found
    return None
