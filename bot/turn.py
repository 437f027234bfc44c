"""A turn: from a stored request to one reply, or one notice of failure."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from bot import notices
from bot.attachments import read_images
from bot.core import Core
from bot.delivery import Delivery
from bot.erasure import delete_messages
from bot.errors import BudgetError, DisconnectedError, ModelError, PlatformError, StorageError
from bot.generation import generate, still_fresh, store_reply
from bot.interrupts import StaleError
from bot.memory.prompt import Question
from bot.prompting import TooLongError, unstored
from bot.reach import hides_past
from bot.records import UNSENT, Scene, Turn
from bot.tasks import report
from bot.text import storable
from bot.threads import ThreadContext, find_message, read_thread
from bot.types import WITHHELD_FORWARD, Attachment, Completion, Incoming, Message, Said

log = logging.getLogger(__name__)
EXPIRY = 15 * 60  # seconds after which an unanswered turn that is found again gets a notice instead
_GIVE_UP = 24 * 3600  # seconds for which a platform that takes no post at all is tried
_ATTEMPTS = 6  # at answering while edits and deletes keep changing the prompt
LAST_POSTS = 1  # seconds for a post that a dying process had sent to arrive


@dataclass(slots=True)
class Extras:
    """What a turn needs that is never stored."""

    images: Sequence[Attachment] = ()
    quoted_images: Sequence[Attachment] = ()
    unstored: Incoming | None = None  # the whole request, if its author has opted out
    withheld: Sequence[Said] = ()  # what it forwards of members who have opted out
    reread: bool = False  # its thread, even if the bot knows of nothing new there
    deleted: bool = False  # the unstored request was; an edit replaces it


class _TakenOverError(Exception):
    """Another process now has the turn."""


async def take_turn(core: Core, turn: Turn, extras: Extras, doubtful: bool) -> Turn | None:
    """Returns the session's next turn. If it raises, this one stays open and is taken again."""
    place = turn.scene.place
    if doubtful:
        turn = await _take_over(core, turn)
    delivery = Delivery(core, place, turn.request_id, doubtful)
    try:
        text = await _or_notice(core, turn.scene, _reply(core, turn, extras, delivery, doubtful))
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


async def _reply(core: Core, turn: Turn, extras: Extras, delivery: Delivery, doubtful: bool) -> str | None:
    """None if the request has been erased, or the bot has been told not to respond."""
    if doubtful and turn.request and not turn.reply and core.clock() - turn.created > EXPIRY:
        return notices.EXPIRED
    delivery.show_typing()
    for _ in range(_ATTEMPTS):
        scene, policy = turn.scene, core.policy(turn.scene.place, turn.scene.settings)
        if turn.reply or not turn.request or not policy.respond:
            return turn.reply.text if turn.reply else None
        with suppress(StaleError):
            question = await _question(core, scene, turn.request, turn.request_id, extras)
            # The reply and its prompt would hold the words of a forward that may not be stored.
            keep = partial(still_fresh, core, scene) if extras.withheld else partial(store_reply, core, turn, policy)
            return _final(await generate(core, scene, policy, question, delivery.grow, keep))
        delivery.grow("")
        if (
            not (again := await core.store.turns.next(scene.place.session, turn.request_id))
            or again.owner != turn.owner
        ):
            raise _TakenOverError
        turn = again
    return notices.KEPT_CHANGING


async def answer_unstored(core: Core, incoming: Incoming, extras: Extras) -> None:
    """Answers a member who has opted out. Neither the request nor the reply is kept."""
    place, said = incoming.place, incoming.said
    delivery = Delivery(core, place, said.id, doubtful=False)
    delivery.show_typing()

    async def reply(scene: Scene) -> str | None:
        for _ in range(_ATTEMPTS):
            if extras.deleted or not (version := extras.unstored):
                return None
            request = await unstored(core, place, said.author, version.said.full_text())
            with suppress(StaleError):
                question = await _question(core, scene, request._replace(reply_to=said.reply_to), said.id, extras)
                keep, policy = partial(still_fresh, core, scene), core.policy(place, scene.settings)
                changed = partial(_has_changed, extras, version)
                completion = await generate(core, scene, policy, question, delivery.grow, keep, changed)
                if not changed():
                    return _final(completion)
            scene = await core.store.turns.scene(place)
        return notices.KEPT_CHANGING

    try:
        scene = await core.store.turns.scene(place)
        if core.policy(place, scene.settings).respond:
            await delivery.finish_or(await _or_notice(core, scene, reply(scene)), notices.NOT_ALLOWED)
    except PlatformError as error:
        log.warning("No reply can be posted in %s: %s", place.session, error)
    except StorageError:
        await delivery.finish(notices.FAULT)
        raise
    finally:
        delivery.abandon()
    await core.store.turns.close(place, said.id, delivery.post_ids)


def _has_changed(extras: Extras, version: Incoming) -> bool:
    return extras.deleted or extras.unstored is not version


async def _take_over(core: Core, turn: Turn) -> Turn:
    session = turn.scene.place.session
    await core.store.turns.take_over(session, turn.request_id, core.process)
    if turn.reply and turn.owner != core.process:
        await asyncio.sleep(LAST_POSTS)
    return await core.store.turns.next(session, turn.request_id) or replace(turn, owner=core.process)


async def _question(core: Core, scene: Scene, request: Message, request_id: str, extras: Extras) -> Question:
    place, thread = scene.place, ThreadContext()
    if place.parent and not hides_past(core, place):
        policy = core.policy(place, scene.settings)
        thread = await read_thread(core, scene, policy, request, request_id, always=extras.reread)
    quoted = await find_message(core, place, request.reply_to) if request.reply_to else None
    for forward in extras.withheld:
        shown = replace(forward, text="", forwards=(forward,)).full_text()
        request = request._replace(text=request.text.replace(WITHHELD_FORWARD, storable(shown), 1))
    images = await read_images([*extras.images, *(extras.quoted_images if quoted else ()), *thread.images])
    return Question(request, quoted, thread.root, tuple(dict.fromkeys(images)))  # the quote may be the root


def _final(completion: Completion) -> str:
    return completion.text + notices.TRUNCATED * completion.truncated


async def _or_notice(core: Core, scene: Scene, reply: Awaitable[str | None]) -> str | None:
    try:
        text = await reply
    except (StorageError, _TakenOverError):
        raise
    except Exception as error:
        report(f"The reply in {scene.place.session}", error)
        core.metrics.turns.labels("failed").inc()
        known = isinstance(error, ModelError | BudgetError | TooLongError)
        return notices.failed(error) if known else notices.FAULT
    core.metrics.turns.labels("answered" if text else "withdrawn").inc()
    return text
