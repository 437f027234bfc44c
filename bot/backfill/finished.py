"""Says that `learn` has finished, in the place where an admin ran it."""

from contextlib import suppress

from bot.core import Core
from bot.documents.next_step import next_step
from bot.domain import notices
from bot.domain.errors import CannotPostError


async def tell_finished(core: Core, server: str) -> None:
    """Call this when nothing is left to read. A notice stays stored until it is posted, so it outlives a restart."""
    for notice in await core.store.backfills.notices(server):
        place, failed = notice.place, await core.store.backfills.progress(server)
        if core.config.allows(place):
            with suppress(CannotPostError):
                outcome = notices.LEARNED_IN_PART if failed else notices.LEARNED
                text = "\n".join([outcome, *await next_step(core, place)])
                await core.platforms[place.platform].sender.post(place, text, f"notice:{notice.started}", 1)
        await core.store.backfills.advance(notice, None)
