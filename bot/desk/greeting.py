"""Says hello in a new server, once, with a button that leads to `/memory learn`."""

from bot.core import Core
from bot.domain import notices
from bot.domain.commands import Post
from bot.domain.outbox import Outgoing, Owed
from bot.domain.places import Place


async def owe(core: Core, place: Place) -> None:
    if await _is_welcome(core, place) and await core.store.servers.owe_greeting(place, core.clock()):
        core.posts_due.set()


async def build(core: Core, owed: Owed) -> Outgoing | None:
    if not await _is_welcome(core, place := Place(owed.subject)):
        return None
    return place, Post(notices.GREETING, (notices.LEARN_BUTTON,))


async def _is_welcome(core: Core, place: Place) -> bool:
    if not (core.config.allows(place) and (await core.policy_at(place)).respond):
        return False
    return not await core.store.backfills.learned(place.server)
