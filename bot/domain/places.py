"""Defines the session ids of each platform, and the server and channel that each belongs to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse

from bot.domain.errors import InputError

_NAME = r"[^:\x00-\x1f\x7f\ud800-\udfff]{1,200}"
KNOWLEDGE = "::"  # No platform's session id holds this. In a knowledge place's, it follows the owner's id.
ANSWERS, DOCUMENTS = "answers", "documents"


@dataclass(frozen=True, slots=True)
class PlatformKind:
    """Holds what the core must know of a platform. The platform's code is in a folder of `adapters`."""

    session_pattern: str  # This matches what follows the platform's name and a colon.
    forms: str  # Error messages show these forms of a session id.
    dm_pattern: str = "(?!)"  # This matches the start of that part in a DM.
    dm_is_server: bool = False  # A DM belongs to no guild, so its member is its admin.
    thread_in_channel_id: bool = False  # A thread's session id extends its channel's.
    events_to_any_process: bool = False  # Two messages of one session may then be stored out of order.
    shares_channels: bool = False  # People of another organisation can be in a channel, and not on its server.
    local: bool = False  # Its one member is the operator, and its message ids are unique only within a session.


PLATFORMS = {
    "terminal": PlatformKind(f"{_NAME}:{_NAME}", "NAME, terminal:<server>:<name>", local=True),
    "discord": PlatformKind(
        r"(dm|\d+):\d+", "discord:<guild id>:<channel id>, discord:dm:<channel id>", "dm:", dm_is_server=True
    ),
    "slack": PlatformKind(
        r"\w+:\w+(:\d+\.\d+)?",
        "slack:<team id>:<channel id> or slack:<team id>:<channel id>:<thread_ts>",
        r"\w+:D",
        thread_in_channel_id=True,
        events_to_any_process=True,
        shares_channels=True,
    ),
}
OTHER = PlatformKind("", "")  # This stands for an adapter that another program brings.


@dataclass(frozen=True, slots=True)
class Place:
    """A place is a channel, a thread or a DM."""

    session: str
    parent: str | None = None  # A thread has the session id of its channel here.
    private: bool = False  # Not all readers of a private thread's channel can read the thread.

    @property
    def platform(self) -> str:
        return self.session.partition(":")[0]

    @property
    def kind(self) -> PlatformKind:
        return PLATFORMS.get(self.platform, OTHER)

    @property
    def is_own_server(self) -> bool:
        return self.kind.dm_is_server and self.is_dm

    @property
    def server(self) -> str:
        return _server(self.session)

    @property
    def is_knowledge(self) -> bool:
        return KNOWLEDGE in self.session

    @property
    def owner(self) -> str:
        """Knowledge belongs to a server or to a pool, and has the same readers."""
        return self.session.partition(KNOWLEDGE)[0]

    @property
    def channel(self) -> str:
        return self.parent or self.session

    @property
    def pool(self) -> str:
        """The sessions that always have the same readers share a pool."""
        return self.session if self.private else self.channel

    @property
    def is_dm(self) -> bool:
        return bool(re.match(self.kind.dm_pattern, self.session.partition(":")[2]))

    @property
    def root_id(self) -> str:
        """A thread has the id of the message that it began from, if there is one."""
        return self.session.rpartition(":")[2]

    def homes(self, message_id: str) -> list[str]:
        """Returns the sessions that may hold a message of this place. A thread's root is in its channel too."""
        if self.kind.local:
            return [self.session]
        thread = f"{self.channel if self.kind.thread_in_channel_id else self.server}:{message_id}"
        other = self.channel if thread == self.session else thread
        return list(dict.fromkeys([self.session, other]))


def without_dms(place: Place, sessions: Iterable[str]) -> list[str]:
    """Takes sessions of this place's platform. It is much quicker than asking `is_dm` of each."""
    return list(filterfalse(re.compile(f"[^:]*:(?:{place.kind.dm_pattern})").match, sessions))


@lru_cache(maxsize=4096)
def _server(session: str) -> str:
    """A turn asks for this some thirty times."""
    place = Place(session)
    return place.owner if place.is_own_server else ":".join(session.split(":", 2)[:2])


def knowledge_pool(owner: str, kind: str) -> str:
    return f"{owner}{KNOWLEDGE}{kind}"


def knowledge_place(owner: str, kind: str, name: str) -> Place:
    """An official answer is kept as a thread is, in a place that no platform knows."""
    pool = knowledge_pool(owner, kind)
    return Place(f"{pool}:{name}", pool)


def is_document(session_or_pool: str) -> bool:
    return KNOWLEDGE + DOCUMENTS in session_or_pool


def parse_session(text: str, parent: str | None = None, private: bool = False) -> Place:
    """Returns the place that a typed or imported session id names."""
    session = text if ":" in text else f"terminal:local:{text}"
    platform, _, rest = session.partition(":")
    if platform not in PLATFORMS or not re.fullmatch(PLATFORMS[platform].session_pattern, rest):
        forms = ", ".join(kind.forms for kind in PLATFORMS.values())
        raise InputError(f"{text[:80]!r} is not a session id; use {forms}")
    if PLATFORMS[platform].thread_in_channel_id:
        channel = ":".join(session.split(":")[:3])
        return Place(session, channel if channel != session else None)
    if not parent:
        return Place(session)
    place = Place(session, parse_session(parent).session, private)
    if place.parent == session or Place(place.channel).server != place.server:
        raise InputError(f"the parent of {session} must be another channel of its server; got {parent[:80]!r}")
    return place
