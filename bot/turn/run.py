"""A turn: from a stored request to one reply, or one notice of failure."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from bot.concurrency.tasks import report
from bot.core import Core
from bot.domain import notices
from bot.domain.attachments import read_images
from bot.domain.errors import BudgetError, DisconnectedError, ModelError, PlatformError, StorageError
from bot.domain.messages import WITHHELD_FORWARD, Attachment, Incoming, Message, Said
from bot.domain.model_calls import Completion
from bot.domain.text.strings import storable
from bot.domain.turns import UNSENT, SessionState, Turn
from bot.forgetting.erase import delete_messages
from bot.memory.prompt.build import TooLongError, unstored
from bot.memory.prompt.layout import Question
from bot.memory.reach import hides_past
from bot.turn.delivery import Delivery
from bot.turn.generate import generate, still_fresh, store_reply
from bot.turn.in_flight import StaleError
from bot.turn.threads import ThreadContext, find_message, read_thread

log = logging.getLogger(__name__)
EXPIRY = 15 * 60  # seconds after which an unanswered turn that is found again gets a notice instead
_GIVE_UP = 24 * 3600  # seconds for which a platform that takes no post at all is tried
_ATTEMPTS = 6  # at answering while edits and deletes keep changing the prompt
LAST_POSTS = 1  # seconds for a post that a dying process had sent to arrive


@dataclass(frozen=True, slots=True)
class Extras:
    """What a turn needs that is never stored."""

    images: Sequence[Attachment] = ()
    quoted_images: Sequence[Attachment] = ()
    unstored: Incoming | None = None  # the whole request, if its author has opted out
    withheld: Sequence[Said] = ()  # what it forwards of members who have opted out
    reread: bool = False  # its thread, even if the bot knows of nothing new there


class _TakenOverError(Exception):
    """Another process now has the turn."""


async def take_turn(core: Core, turn: Turn, extras: Extras, may_have_posted: bool) -> Turn | None:
    """Returns the session's next turn. If it raises, this one stays open and is taken again."""
    place = turn.state.place
    if may_have_posted:
        turn = await _take_over(core, turn)
    delivery = Delivery(core, place, turn.request_id, may_have_posted)
    try:
        text = await _or_notice(core, turn.state, _reply(core, turn, extras, delivery, may_have_posted))
        if not await delivery.finish_or(text, notices.NOT_ALLOWED):
            await delete_messages(core, place, [UNSENT + turn.request_id])  # nobody has seen it
    except _TakenOverError:
        return None
    except PlatformError as error:
        if core.clock() - turn.created < _GIVE_UP:
            raise
        log.warning("No reply can be posted in %s: %s", place.session, error)
        await delete_messages(core, place, [UNSENT + turn.request_id])
    except StorageError as error:
        if not isinstance(error, DisconnectedError):  # then another process may have the turn
            with suppress(PlatformError):
                await delivery.finish(notices.DATABASE_DOWN)
        raise
    finally:
        delivery.abandon()
    following = await core.store.turns.close(place, turn.request_id, delivery.post_ids)
    if delivery.withdrawn:
        await delete_messages(core, place, delivery.post_ids)
    core.metrics.turn_seconds.observe(core.clock() - turn.created)
    return following


async def _reply(core: Core, turn: Turn, extras: Extras, delivery: Delivery, may_have_posted: bool) -> str | None:
    """None if the request has been erased, or the bot has been told not to respond."""
    if may_have_posted and turn.request and not turn.reply and core.clock() - turn.created > EXPIRY:
        return notices.EXPIRED
    delivery.show_typing()
    for _ in range(_ATTEMPTS):
        state, policy = turn.state, core.policy(turn.state.place, turn.state.settings)
        if turn.reply or not turn.request or not policy.respond:
            return turn.reply.text if turn.reply else None
        with suppress(StaleError):
            question = await _question(core, state, turn.request, turn.request_id, extras)
            # The reply and its prompt would hold the words of a forward that may not be stored.
            keep = partial(still_fresh, core, state) if extras.withheld else partial(store_reply, core, turn, policy)
            return _final(await generate(core, state, policy, question, delivery.grow, keep))
        delivery.grow("")
        if (
            not (again := await core.store.turns.next(state.place.session, turn.request_id))
            or again.owner != turn.owner
        ):
            raise _TakenOverError
        turn = again
    return notices.KEPT_CHANGING


async def answer_unstored(core: Core, incoming: Incoming, extras: Extras) -> None:
    """Answers a member who has opted out. Neither the request nor the reply is kept."""
    place, said = incoming.place, incoming.said
    delivery = Delivery(core, place, said.id, may_have_posted=False)
    delivery.show_typing()

    async def reply(state: SessionState) -> str:
        request = (await unstored(core, place, said.author, said.full_text()))._replace(reply_to=said.reply_to)
        for _ in range(_ATTEMPTS):
            with suppress(StaleError):
                question = await _question(core, state, request, said.id, extras)
                keep = partial(still_fresh, core, state)
                return _final(
                    await generate(core, state, core.policy(place, state.settings), question, delivery.grow, keep)
                )
            state = await core.store.turns.session_state(place)
        return notices.KEPT_CHANGING

    try:
        state = await core.store.turns.session_state(place)
        if core.policy(place, state.settings).respond:
            await delivery.finish_or(await _or_notice(core, state, reply(state)), notices.NOT_ALLOWED)
    except PlatformError as error:
        log.warning("No reply can be posted in %s: %s", place.session, error)
    except StorageError:
        await delivery.finish(notices.FAULT)
        raise
    finally:
        delivery.abandon()
    await core.store.turns.close(place, said.id, delivery.post_ids)


async def _take_over(core: Core, turn: Turn) -> Turn:
    session = turn.state.place.session
    await core.store.turns.take_over(session, turn.request_id, core.process)
    if turn.reply and turn.owner != core.process:
        await asyncio.sleep(LAST_POSTS)
    return await core.store.turns.next(session, turn.request_id) or replace(turn, owner=core.process)


async def _question(core: Core, state: SessionState, request: Message, request_id: str, extras: Extras) -> Question:
    place, thread = state.place, ThreadContext()
    if place.parent and not hides_past(core, place):
        policy = core.policy(place, state.settings)
        thread = await read_thread(core, state, policy, request, request_id, always=extras.reread)
    quoted = await find_message(core, place, request.reply_to) if request.reply_to else None
    for forward in extras.withheld:
        shown = replace(forward, text="", forwards=(forward,)).full_text()
        request = request._replace(text=request.text.replace(WITHHELD_FORWARD, storable(shown), 1))
    images = await read_images([*extras.images, *(extras.quoted_images if quoted else ()), *thread.images])
    return Question(request, quoted, thread.root, tuple(dict.fromkeys(images)))  # the quote may be the root


def _final(completion: Completion) -> str:
    return completion.text + notices.TRUNCATED * completion.truncated


async def _or_notice(core: Core, state: SessionState, reply: Awaitable[str | None]) -> str | None:
    try:
        text = await reply
    except (StorageError, _TakenOverError):
        raise
    except Exception as error:
        report(f"The reply in {state.place.session}", error)
        core.metrics.turns.labels("failed").inc()
        known = isinstance(error, ModelError | BudgetError | TooLongError)
        return notices.failed(error) if known else notices.FAULT
    core.metrics.turns.labels("answered" if text else "withdrawn").inc()
    return text
