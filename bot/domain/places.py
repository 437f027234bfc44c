"""Session ids, and the server and channel that each belongs to."""

import re
from dataclasses import dataclass

from bot.domain.errors import InputError

_NAME = r"[^:\x00-\x1f\x7f\ud800-\udfff]{1,200}"
_SESSION = re.compile(rf"discord:(dm|\d+):\d+|slack:\w+:\w+(:\d+\.\d+)?|terminal:{_NAME}:{_NAME}")
_FORMS = (
    "NAME, terminal:<server>:<name>, discord:<guild id>:<channel id>, discord:dm:<channel id>, "
    "slack:<team id>:<channel id> or slack:<team id>:<channel id>:<thread_ts>"
)


@dataclass(frozen=True, slots=True)
class Place:
    """A session, and where it sits."""

    session: str
    parent: str | None = None  # the session id of a thread's channel
    private: bool = False  # a thread that not all readers of its channel can read

    @property
    def platform(self) -> str:
        return self.session.partition(":")[0]

    @property
    def server(self) -> str:
        if self.session.startswith("discord:dm:"):
            return self.session
        return ":".join(self.session.split(":", 2)[:2])

    @property
    def channel(self) -> str:
        return self.parent or self.session

    @property
    def pool(self) -> str:
        """The sessions that always have the same readers share a pool."""
        return self.session if self.private else self.channel

    @property
    def is_dm(self) -> bool:
        platform, server, channel = self.session.split(":")[:3]
        return (platform == "discord" and server == "dm") or (platform == "slack" and channel.startswith("D"))

    def homes(self, message_id: str) -> list[str]:
        """The sessions that may hold a message of this place: a thread's root is in its channel too."""
        if self.platform == "terminal":
            return [self.session]
        thread = f"{self.channel if self.platform == 'slack' else self.server}:{message_id}"
        other = self.channel if thread == self.session else thread
        return list(dict.fromkeys([self.session, other]))


def parse_session(text: str, parent: str | None = None, private: bool = False) -> Place:
    """The place that a typed or imported session id names."""
    session = text if ":" in text else f"terminal:local:{text}"
    if not _SESSION.fullmatch(session):
        raise InputError(f"{text[:80]!r} is not a session id; use {_FORMS}")
    if session.startswith("slack:"):
        channel = ":".join(session.split(":")[:3])
        return Place(session, channel if channel != session else None)
    if not parent:
        return Place(session)
    place = Place(session, parse_session(parent).session, private)
    if place.parent == session or Place(place.channel).server != place.server:
        raise InputError(f"the parent of {session} must be another channel of its server; got {parent[:80]!r}")
    return place
