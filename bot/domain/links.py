"""Writes links to messages, and reads those that members paste."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.domain.places import Place

_LINK = re.compile(
    r"/channels/(?P<guild>\d+|@me)/(?P<channel>\d+)(?:/(?P<id>\d+))?"
    r"|/archives/(?P<room>[A-Z0-9]+)(?:/p(?P<seconds>\d{1,14})(?P<micros>\d{6}))?"
    r"(?:\?(?:cid=\w+&)?thread_ts=(?P<thread>\d+\.\d+))?"
)
SNOWFLAKE, TIMESTAMP = re.compile(r"[0-9]{15,20}"), re.compile(r"\d+\.\d+")  # These match Discord's ids and Slack's.
_URL = re.compile(r"https?://[!-~]+")


class MessageLink(NamedTuple):
    sessions: list[str]  # Any of these may hold the message.
    message_id: str  # This is empty for a link to a whole channel, thread or post.


def message_links(text: str, here: Place) -> Iterator[MessageLink]:
    """Each link is taken to be of this server, so one from another server names nothing."""
    for link in _LINK.finditer(text):
        if link["channel"]:
            place = here if here.is_own_server else Place(f"{here.server}:{link['channel']}")
            yield MessageLink(place.homes(link["id"]) if link["id"] else [place.session], link["id"] or "")
        elif link["seconds"]:
            channel, message_id = f"{here.server}:{link['room']}", f"{link['seconds']}.{link['micros']}"
            yield MessageLink([f"{channel}:{link['thread'] or message_id}", channel], message_id)
        else:
            yield MessageLink([f"{here.server}:{link['room']}"], "")


def is_of_another_server(text: str, here: Place) -> bool:
    """A Slack link does not name its workspace by id, so of those only the platform is told."""
    if not (link := _LINK.search(text)):
        return False
    if link["room"]:
        return here.platform != "slack"
    return here.server != (f"discord:dm:{link['channel']}" if link["guild"] == "@me" else f"discord:{link['guild']}")


def permalink(place: Place, message_id: str, workspace: str = "https://slack.com") -> str | None:
    """Returns None if the id is not one of the platform's, as an imported line's may not be."""
    platform, server, channel, *thread = place.session.split(":")
    if platform == "discord" and SNOWFLAKE.fullmatch(message_id):
        return f"https://discord.com/channels/{'@me' if place.is_dm else server}/{channel}/{message_id}"
    if platform == "slack" and TIMESTAMP.fullmatch(message_id):
        link = f"{workspace}/archives/{channel}/p{message_id.replace('.', '')}"
        return f"{link}?thread_ts={thread[0]}" if thread and thread[0] != message_id else link
    return None


def without_links(text: str) -> str:
    """Drops links to messages, whose words would only match other links in a search."""
    return _URL.sub(lambda url: "" if _LINK.search(url[0]) else url[0], text)
