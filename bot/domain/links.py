"""Reads the links to messages that members paste."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.domain.places import Place

_LINK = re.compile(
    r"/channels/(?:\d+|@me)/(?P<channel>\d+)(?:/(?P<id>\d+))?"
    r"|/archives/(?P<room>[A-Z0-9]+)(?:/p(?P<seconds>\d{1,14})(?P<micros>\d{6}))?"
    r"(?:\?(?:cid=\w+&)?thread_ts=(?P<thread>\d+\.\d+))?"
)
_URL = re.compile(r"https?://[!-~]+")


class MessageLink(NamedTuple):
    sessions: list[str]  # those that may hold it
    message_id: str  # empty for a link to a whole channel, thread or post


def message_links(text: str, here: Place) -> Iterator[MessageLink]:
    """Each is taken to be of this server: one from another then names nothing."""
    for link in _LINK.finditer(text):
        if link["channel"]:
            place = here if here.is_own_server else Place(f"{here.server}:{link['channel']}")
            yield MessageLink(place.homes(link["id"]) if link["id"] else [place.session], link["id"] or "")
        elif link["seconds"]:
            channel, message_id = f"{here.server}:{link['room']}", f"{link['seconds']}.{link['micros']}"
            yield MessageLink([f"{channel}:{link['thread'] or message_id}", channel], message_id)
        else:
            yield MessageLink([f"{here.server}:{link['room']}"], "")


def without_links(text: str) -> str:
    """A link's own words would only match other links."""
    return _URL.sub(lambda url: "" if _LINK.search(url[0]) else url[0], text)
