"""Quotes the messages that a report shows."""

from collections.abc import Sequence

from bot.core import Core
from bot.domain.links import permalink
from bot.domain.messages import Message
from bot.domain.report import Quote
from bot.domain.text.secrets import masked
from bot.domain.text.strings import printable
from bot.memory.api import Reader

_LENGTH = 200


def one_line(text: str, length: int) -> str:
    text = " ".join(printable(masked(text[:2000])).split())
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


async def quotes(core: Core, reader: Reader, messages: Sequence[Message]) -> dict[int, Quote]:
    """Returns them by their ids. A link needs no connection to the platform."""
    places, found = await core.store.history.places(list({one.session for one in messages})), {}
    for one in messages:
        if place := places.get(one.session):
            link = core.link(place, one.external_id) or permalink(place, one.external_id) or ""
            found[one.id] = Quote(
                one_line(one.text, _LENGTH), one.time, link, reader.reach.names.get(place.channel, "")
            )
    return found
