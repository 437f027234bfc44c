"""Takeovers and outages: a turn ends in exactly one reply or one notice, even if an earlier attempt broke off."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from bot.domain.errors import PlatformError, StaleError, StorageError
from bot.domain.messages import Message
from bot.domain.turns import Turn
from bot.turn.context import OpenTurn
from bot.turn.generate import erase_unseen_reply
from bot.turn.kinds import NothingToSayError
from bot.turn.origins import Posted
from bot.turn.recheck import recheck_stored

log = logging.getLogger(__name__)
LAST_POSTS = 1  # A post that a dying process has sent gets so many seconds to arrive.


async def take_over(turn: OpenTurn, row: Turn) -> Turn:
    turns, process = turn.core.store.turns, turn.shared.process
    await turns.take_over(turn.place.session, row.request_id, process)
    if row.reply and row.owner != process:
        await asyncio.sleep(LAST_POSTS)
    return await turns.next(turn.place.session, row.request_id) or replace(row, owner=process)


@asynccontextmanager
async def handling_outages(turn: OpenTurn, origin: Posted) -> AsyncIterator[None]:
    """An error that leaves this block leaves a stored turn open for another try."""
    try:
        yield
    except PlatformError as error:
        if turn.core.clock() - origin.created < origin.patience:
            raise
        log.warning("No reply can be posted in %s: %s", turn.place.session, error)
        await erase_unseen_reply(turn)
    except StorageError as error:
        if notice := origin.storage_notice(error):
            with suppress(PlatformError):
                await origin.delivery.finish(notice)
        raise
    finally:
        origin.delivery.close()


async def earlier_reply(turn: OpenTurn, stored: Message) -> str:
    """Returns the text of a reply that was written earlier, or erases it if it may no longer be posted."""
    try:
        await recheck_stored(turn, stored)
    except (StaleError, NothingToSayError):
        await erase_unseen_reply(turn)
        raise
    if turn.origin.written:
        return turn.origin.written
    # A reply is stored without its numbers, so one that is posted after a crash has its links at the end.
    cited = await turn.core.store.reply_sources.cited(stored.id)
    places = await turn.core.store.history.places([message.session for message in cited])
    links = filter(None, (turn.core.link(places[one.session], one.external_id) for one in cited if one.role != "note"))
    return "\n\n".join(filter(None, [stored.text, "".join(f"[[{n}]]({link})" for n, link in enumerate(links, 1))]))
