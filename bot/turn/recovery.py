"""The steps that make a turn end in exactly one reply or one notice, whatever fails."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from bot.concurrency.tasks import report
from bot.domain import limits, notices
from bot.domain.errors import BudgetError, DisconnectedError, ModelError, PlatformError, StaleError, StorageError
from bot.domain.messages import Message
from bot.domain.model_calls import Completion
from bot.domain.turns import DIGEST, UNSENT, Turn
from bot.forgetting.erase import delete_messages
from bot.memory.prompt.build import TooLongError
from bot.turn.context import OpenTurn
from bot.turn.generate import ShortenedError
from bot.turn.kinds import NothingToSayError
from bot.turn.question import unstored
from bot.turn.recheck import recheck_stored

log = logging.getLogger(__name__)
EXPIRY = 15 * 60  # seconds after which an unanswered turn that is found again gets a notice instead
_GIVE_UP = 24 * 3600  # seconds for which a platform that takes no post at all is tried
_ATTEMPTS = 6  # at answering while edits and deletes keep changing the prompt
LAST_POSTS = 1  # seconds for a post that a dying process had sent to arrive
Attempt = Callable[[OpenTurn], Awaitable[Completion]]


class TakenOverError(Exception):
    """Another process now has the turn."""


async def take_over(turn: OpenTurn) -> None:
    if turn.may_have_posted:
        turns, row, process = turn.core.store.turns, turn.row, turn.shared.process
        await turns.take_over(turn.place.session, row.request_id, process)
        if row.reply and row.owner != process:
            await asyncio.sleep(LAST_POSTS)
        turn.row = await turns.next(turn.place.session, row.request_id) or replace(row, owner=process)


@asynccontextmanager
async def handling_outages(turn: OpenTurn) -> AsyncIterator[None]:
    """A stored turn is left open for another try. One that is held only in memory gets none."""
    stored = not turn.extras.unstored
    try:
        yield
    except PlatformError as error:
        if stored and turn.core.clock() - turn.row.created < _GIVE_UP:
            raise
        log.warning("No reply can be posted in %s: %s", turn.place.session, error)
        await _erase_unseen_reply(turn)
    except StorageError as error:
        taken_elsewhere = stored and isinstance(error, DisconnectedError)  # or it may be
        if not (taken_elsewhere or turn.row.unasked):
            with suppress(PlatformError):
                await turn.delivery.finish(notices.DATABASE_DOWN if stored else notices.FAULT)
        raise
    finally:
        turn.delivery.abandon()


async def reply_or_notice(turn: OpenTurn, attempt: Attempt) -> str | None:
    """None if the request has been erased, or the bot has been told not to respond."""
    try:
        text = await (_stored_unasked(turn) if turn.row.unasked else reply(turn, attempt))
    except (StorageError, TakenOverError):
        raise
    except Exception as error:
        if turn.row.unasked:
            raise
        report(f"The reply in {turn.place.session}", error)
        turn.core.metrics.turns.labels("failed").inc()
        return notices.failed(error) if isinstance(error, ModelError | BudgetError | TooLongError) else notices.FAULT
    turn.core.metrics.turns.labels("answered" if text else "withdrawn").inc()
    return text


async def deliver(turn: OpenTurn, text: str | None) -> None:
    if not await turn.delivery.finish_or(text, None if turn.row.unasked else notices.NOT_ALLOWED):
        await _erase_unseen_reply(turn)


async def close(turn: OpenTurn) -> Turn | None:
    core, posts = turn.core, turn.delivery.post_ids
    following = await core.store.turns.close(turn.place, turn.row.request_id, posts)
    if turn.delivery.withdrawn:
        await delete_messages(core, turn.place, posts)
    core.metrics.turn_seconds.observe(core.clock() - turn.row.created)
    return following


async def _stored_unasked(turn: OpenTurn) -> str | None:
    """After a long outage it is dropped, unless a part of it is up already."""
    row, sender = turn.row, turn.core.platforms[turn.place.platform].sender
    late = limits.DIGEST_LATE_SECONDS if row.request_id.startswith(DIGEST) else limits.ANSWER_SECONDS
    if turn.core.clock() - row.created <= late or await sender.find_posts(turn.place, row.request_id):
        with suppress(StaleError, NothingToSayError):
            return row.reply and await _stored(turn, row.reply)
    await _erase_unseen_reply(turn)
    return None


async def _stored(turn: OpenTurn, stored: Message) -> str:
    """The text of a reply that was written earlier. If it may no longer be posted, it is erased."""
    try:
        await recheck_stored(turn, stored)
    except (StaleError, NothingToSayError):
        await _erase_unseen_reply(turn)
        raise
    return turn.extras.written or await _with_sources(turn, stored)


async def _with_sources(turn: OpenTurn, stored: Message) -> str:
    """A reply is stored without its numbers, so one that is posted after a crash has its links at the end."""
    cited = await turn.core.store.reply_sources.cited(stored.id)
    places = await turn.core.store.history.places([message.session for message in cited])
    links = filter(None, (turn.core.link(places[one.session], one.external_id) for one in cited if one.role != "note"))
    return "\n\n".join(filter(None, [stored.text, "".join(f"[[{n}]]({link})" for n, link in enumerate(links, 1))]))


async def reply(turn: OpenTurn, attempt: Attempt) -> str | None:
    unanswered = turn.row.request and not turn.row.reply
    if turn.may_have_posted and unanswered and turn.core.clock() - turn.row.created > EXPIRY:
        return notices.EXPIRED
    if not (turn.extras.private or turn.row.unasked):
        turn.shared.tasks.spawn("A typing sign", turn.delivery.show_typing())
    if turn.extras.unstored:
        await _read_again(turn)
    attempts = 0
    while attempts < _ATTEMPTS:
        if not (turn.row.reply or (turn.row.request and turn.policy.respond)):
            return None
        try:
            if turn.row.reply:
                return await _stored(turn, turn.row.reply)
            with suppress(ShortenedError):
                completion = await attempt(turn)
                return completion.text + notices.TRUNCATED * completion.truncated
        except NothingToSayError:
            return None
        except StaleError:
            attempts += 1
            if turn.policy.stream:
                turn.delivery.grow("")
            await _read_again(turn)
    return notices.KEPT_CHANGING


async def _read_again(turn: OpenTurn) -> None:
    turns, turn.question = turn.core.store.turns, None
    if turn.extras.deleted:
        turn.row = replace(turn.row, request=None)
    elif incoming := turn.extras.unstored:
        turn.read_from = incoming
        request = await unstored(turn.core, incoming.place, incoming.said.author, incoming.said.full_text())
        state = await turns.session_state(incoming.place)
        turn.row = replace(turn.row, state=state, request=request._replace(reply_to=incoming.said.reply_to))
    elif turn.row.unasked:  # it has no row yet. A question that was edited is left alone
        asked = turn.row.request
        gone = asked and asked.id and not await turn.core.store.history.all_visible([asked.id])
        turn.row = replace(turn.row, state=await turns.session_state(turn.place), request=None if gone else asked)
    elif (again := await turns.next(turn.place.session, turn.row.request_id)) and again.owner == turn.row.owner:
        turn.row = again
    else:
        raise TakenOverError


async def _erase_unseen_reply(turn: OpenTurn) -> None:
    await delete_messages(turn.core, turn.place, [UNSENT + turn.row.request_id])
