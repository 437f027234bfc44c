"""Decides whether the staff channel may be told about a place."""

from bot.core import Core
from bot.domain.places import Place
from bot.memory.reach import feeds
from bot.settings.policy import Policy


async def staff_channel_for(core: Core, place: Place, policy: Policy) -> Place | None:
    """Returns the staff channel if all who read it can read this place."""
    if place.is_dm or not (target := policy.staff_place(place.server)):
        return None
    if place.pool == target.session:
        return target
    return target if not place.private and await feeds(core.platforms, place.channel, target) else None
