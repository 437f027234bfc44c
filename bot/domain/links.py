"""Reads the links to messages that members paste."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.domain.places import Place

_LINK = re.compile(
    r"/channels/(?:\d+|@me)/(?P<channel>\d+)/(?P<id>\d+)"
    r"|/archives/(?P<room>\w+)/p(?P<seconds>\d{1,14})(?P<micros>\d{6})(?:\?(?:cid=\w+&)?thread_ts=(?P<thread>\d+\.\d+))?"
)
_URL = re.compile(r"https?://[!-~]+")


class MessageLink(NamedTuple):
    sessions: list[str]  # those that may hold it
    message_id: str


def message_links(text: str, here: Place) -> Iterator[MessageLink]:
    """Each is taken to be of this server: one from another then names nothing."""
    for link in _LINK.finditer(text):
        if link["id"]:
            place = here if here.is_own_server else Place(f"{here.server}:{link['channel']}")
            yield MessageLink(place.homes(link["id"]), link["id"])
        else:
            channel, message_id = f"{here.server}:{link['room']}", f"{link['seconds']}.{link['micros']}"
            yield MessageLink([f"{channel}:{link['thread'] or message_id}", channel], message_id)


def without_links(text: str) -> str:
    """A link's own words would only match other links."""
    return _URL.sub(lambda url: "" if _LINK.search(url[0]) else url[0], text)
