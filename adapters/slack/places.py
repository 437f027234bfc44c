"""Converts between Slack's channels and threads and the core's places."""

from typing import Any

from adapters.slack.api import Json
from bot.domain.places import Place


def place_at(team: str, channel: str, thread: str | None = None) -> Place:
    session = f"slack:{team}:{channel}"
    return Place(f"{session}:{thread}", session) if thread else Place(session)


def channel_id(session: str) -> str:
    return session.split(":")[2]


def thread_id(place: Place) -> str | None:
    return place.session.split(":")[3] if place.parent else None


def address(place: Place) -> dict[str, Any]:
    return {"channel": channel_id(place.session), "thread_ts": thread_id(place)}


def thread_of(message: Json) -> str | None:
    """Returns the thread that a message is a reply in. A root names its own thread once it has replies."""
    thread = message.get("thread_ts")
    return str(thread) if thread and thread != message.get("ts") else None


def history_of(place: Place) -> dict[str, Any]:
    """Returns the method and the arguments that read a channel's or a thread's messages."""
    method = "conversations.replies" if place.parent else "conversations.history"
    return {"method": method, "channel": channel_id(place.session), "ts": thread_id(place)}
