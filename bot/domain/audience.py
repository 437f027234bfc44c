"""The rule for sharing: a memory may be used only where everyone who can read the answer could read its source."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace

from bot.domain.places import is_document

EVERYONE = "everyone"  # All members of a server hold this role.


@dataclass(frozen=True, slots=True)
class Audience:
    """It says who can read a channel. Later fields beat earlier ones, as Discord's permission overwrites do."""

    roles: frozenset[str] = frozenset()
    denied_roles: frozenset[str] = frozenset()
    allowed_roles: frozenset[str] = frozenset()
    denied_members: frozenset[str] = frozenset()
    members: Mapping[str, frozenset[str]] = field(default_factory=dict)  # Each has the roles they are known to hold.
    sealed: bool = False  # True if the channel feeds no other, whoever reads that.
    name: str = field(default="", compare=False)  # The channel's name has no `#`.


@dataclass(frozen=True, slots=True)
class Membership:
    """It says what a member may do on a whole server."""

    is_admin: bool = False
    moderates: bool = False  # True if the member may delete others' messages.
    roles: frozenset[str] = frozenset()  # These are the ids of Discord roles or of Slack user groups.


OPEN = Audience(roles=frozenset({EVERYONE}))


def may_feed(source: Audience | None, target: Audience | None) -> bool:
    """Tells whether all readers of `target` can read `source`, whatever other roles they hold. Unknown means no."""
    if source is None or target is None or source.sealed:
        return False
    if source is target or (EVERYONE in source.roles and not (source.denied_roles or source.denied_members)):
        return True
    if (target.roles or target.allowed_roles) and not source.denied_members <= target.denied_members:
        return False
    # The usual case takes one step for all roles, as a server may have hundreds of them, and of channels.
    for role in target.roles - source.roles if source.denied_roles <= target.denied_roles else target.roles:
        if not _admits(source, {role}, target.denied_roles):
            return False
    for role in target.allowed_roles - source.allowed_roles:
        if not _admits(source, {role}):
            return False
    return target.members is source.members or all(
        member in source.members or (member not in source.denied_members and _admits(source, set(roles)))
        for member, roles in target.members.items()
    )


def _admits(source: Audience, held: set[str], lacked: frozenset[str] = frozenset()) -> bool:
    """Tells whether roles alone let in anybody who holds `held` and none of `lacked`."""
    held = held | {EVERYONE}
    return bool(held & source.allowed_roles) or (bool(held & source.roles) and source.denied_roles <= lacked)


@dataclass(frozen=True, slots=True)
class Reach:
    """It says where recall may look. A pool is a channel with its public threads, or one private thread."""

    server: str
    pools: tuple[str, ...]
    only_session: str = ""  # If set, nothing outside this session is read.
    only_author: str = ""  # If set, only this member's own messages and the bot's replies to them are read.
    names: Mapping[str, str] = field(default_factory=dict, compare=False)  # It has the channels' names that are known.
    home: str = field(default="", compare=False)  # Memory is read in this pool, if that is not the first.
    knowledge: tuple[str, ...] = ()  # These pools of knowledge may be read too, whatever the fields above say.
    ignored: frozenset[str] = frozenset()  # The words of these members are not read.
    staff: frozenset[str] = field(default=frozenset(), compare=False)  # These members are known to be staff.
    has_solutions: bool = field(default=False, compare=False)  # If not, nobody need look for any.

    @property
    def documents(self) -> tuple[str, ...]:
        return tuple(filter(is_document, self.knowledge))

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(pool for pool in self.knowledge if not is_document(pool))

    def narrowed(self, pools: Container[str]) -> "Reach":
        home = self.home or next(iter(self.pools), "")
        return replace(self, pools=tuple(filter(pools.__contains__, self.pools)), home=home)


@dataclass(frozen=True, slots=True)
class Filter:
    """Narrows a search within its reach."""

    author_ids: frozenset[str] | None = None
    since: float = -math.inf
    until: float = math.inf  # This is the first moment that is left out.


ANY = Filter()
