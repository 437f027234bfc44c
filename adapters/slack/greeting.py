"""Posts what the core has to say when somebody invites the bot to a channel."""

import logging
from contextlib import suppress

from adapters.slack.answers import announce
from adapters.slack.api import Api
from adapters.slack.places import channel_id
from bot.domain.errors import PlatformError
from bot.domain.places import Place
from bot.domain.ports import Events, Invitations

log = logging.getLogger(__name__)


async def greet(api: Api, events: Events, place: Place) -> None:
    if not isinstance(events, Invitations) or place.is_dm or await _is_group_dm(api, place):
        return
    if text := await events.invited(place):
        try:
            await announce(api, place, text)
        except PlatformError as error:
            log.warning("No greeting in %s: %s", place.session, error)


async def _is_group_dm(api: Api, place: Place) -> bool:
    """Its id looks like a channel's."""
    with suppress(PlatformError):
        answer = await api.read("conversations.info", channel=channel_id(place.session), max_wait=2)
        return bool(answer["channel"].get("is_mpim"))
    return False
