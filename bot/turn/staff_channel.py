"""Decides whether the staff channel may be told about a place."""

from bot.core import Core
from bot.domain.errors import PlatformError
from bot.domain.places import Place
from bot.memory.reach import feeds
from bot.settings.policy import Policy


async def staff_channel_for(core: Core, place: Place, policy: Policy, *, strict: bool = False) -> Place | None:
    """Returns the staff channel if all who read it can read this place.

    With `strict` it raises if its readers are not known, so that a post is tried again and not dropped.
    """
    if place.is_dm or not (target := policy.staff_place(place.server)):
        return None
    if place.pool == target.session:
        return target
    allowed = not place.private and await feeds(core.platforms, place.channel, target)
    if allowed is None and strict:
        raise PlatformError("the staff channel's readers are not known")
    return target if allowed else None


async def may_tell_staff(core: Core, place: Place, policy: Policy) -> bool:
    """Says whether a note is worth owing. The readers are checked again when it is sent."""
    try:
        return bool(await staff_channel_for(core, place, policy, strict=True))
    except PlatformError:
        return True
