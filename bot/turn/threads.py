"""Reads what was written in a thread while the bot was not listening: its start, and talk between two questions."""

import asyncio
import logging
from collections.abc import Sequence

from bot.attachments import IMAGE_MARK, all_files, pictures, with_attachments
from bot.core import Core
from bot.domain import limits
from bot.domain.commands import command_words
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.messages import Attachment, Message, Said
from bot.domain.places import Place
from bot.domain.turns import SessionState
from bot.settings.policy import Policy

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 10
_SLICE = 100  # A transaction stores only so many messages, since every other writer waits for it.
_WINDOW_AN_IMAGE = 8_000  # Each image needs so many tokens of the window, so that none crowds out the question.


async def earlier_messages(core: Core, place: Place, before_id: str) -> list[Said] | None:
    """Returns the root and the last replies as the platform has them, or None if a later try may work."""
    if before_id == place.root_id:
        return []
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await core.platforms[place.platform].reader.thread_start(place, before_id, limits.THREAD_REPLIES)
    except (PlatformError, TimeoutError) as error:
        log.warning("The earlier messages of %s could not be read: %s", place.session, str(error) or "timed out")
        return [] if isinstance(error, CannotPostError) else None


async def read_thread(
    core: Core, state: SessionState, policy: Policy, request: Message, request_id: str, always: bool
) -> tuple[Message | None, list[Attachment]]:
    """Stores what the log lacks before a question. Returns the root, if the prompt must show it, and the images."""
    place, sees = state.place, core.model.takes_images(policy.model)
    root = await find_message(core, place, place.root_id) if request_id != place.root_id else None
    own_root = root if root and root.role == "assistant" else None  # The bot's own post stays in the channel's log.
    # Images are never stored, so a thread that hangs from one is read at every turn.
    if not (always or state.has_unread or (sees and root and IMAGE_MARK in root.text)):
        return own_root, []
    if (earlier := await earlier_messages(core, place, request_id)) is None:
        return own_root, []
    await store_thread(core, state, policy, earlier, request.time, since_wipe=state.joined)
    if request_id == place.root_id:
        return None, []
    root = await find_message(core, place, place.root_id)
    images = await _images(core, place, policy, earlier, state.ignored - {request.author_id}) if sees else []
    return root if images or not state.joined else own_root, images


async def store_thread(
    core: Core, state: SessionState, policy: Policy, earlier: Sequence[Said], until: float, *, since_wipe: bool
) -> None:
    # The bot's own posts are in the log already, or were left out of it on purpose.
    spoken = [said for said in earlier if not said.author.is_self and command_words(said.text) is None]
    wanted = await core.store.log.lacking(state.place, spoken, since_wipe=since_wipe)
    sees = core.model.takes_images(policy.model)
    if not (wanted or state.has_unread):
        return
    read = await asyncio.gather(*(with_attachments(one, sees) for one in wanted if one.full_text() or one.attachments))
    jobs_due = core.jobs_due([kind for kind in core.derivations(policy) if kind != "summary"])
    for start in range(0, len(read) or 1, _SLICE):
        part, last = read[start : start + _SLICE], start + _SLICE >= len(read)
        count = await core.prepare(state.place.server, *(said.full_text() for said in part))
        await core.store.log.fetched(state.place, part, count, jobs_due, joined=last, read_until=until)


async def _images(
    core: Core, place: Place, policy: Policy, earlier: Sequence[Said], ignored: frozenset[str]
) -> list[Attachment]:
    """Returns the root's images, then the newest since the bot last wrote, from messages that may be remembered."""
    root = [said for said in earlier[:1] if said.id == place.root_id]
    start = max((at + 1 for at, said in enumerate(earlier) if said.author.is_self), default=len(root))
    files: list[Attachment] = []
    for said in (*root, *reversed(earlier[start:])):
        expired = policy.retention is not None and said.time < core.clock() - policy.retention
        if expired or said.author.id in ignored:
            continue
        if (found := pictures(all_files(said))) and await find_message(core, place, said.id):
            withheld = await core.store.members.withheld(place.server, said.forwards)
            withheld += [forward for forward in said.forwards if forward.author.id in ignored]
            files += [file for file in found if not any(file in forward.attachments for forward in withheld)]
    room = max(1, core.model.context_window(policy.model) // _WINDOW_AN_IMAGE)
    return pictures(files[: min(room, limits.THREAD_IMAGES)])


async def find_message(core: Core, place: Place, message_id: str) -> Message | None:
    """Finds a stored message of this session, or its root in the channel."""
    for session in place.homes(message_id):
        if session in (place.session, place.channel) and (found := await core.store.history.find(session, message_id)):
            return found
    return None
