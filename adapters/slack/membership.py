"""Finds who is in which of Slack's channels, by asking about a channel or about a person. Nothing is cached."""

import asyncio
import logging
from collections.abc import Awaitable, Collection, Mapping, Set
from typing import Any, TypeVar

from adapters.slack.api import Api, Identity, Json
from bot.domain.errors import PlatformError

log = logging.getLogger(__name__)
T = TypeVar("T")

PUBLIC, PRIVATE = "public_channel", "private_channel"
BOTH = f"{PUBLIC},{PRIVATE}"
MAX_WAIT = 1.0  # A call waits only so many seconds for a rate limit, since a reply waits for it.
MAX_LOOKUPS = 30  # One reply may ask about so many people and channels. Slack allows 50 and 100 a minute.
_ONE_BY_ONE = 5  # So many people are asked about in turn, as each may rule out most channels.
_FEW = 2  # So few people or channels are not worth narrowing down.


async def listing(api: Api, types: str = BOTH, member: str | None = None, **options: Any) -> list[Json]:
    """Lists channels, archived ones too. With a `member`, it lists only those that the member is in."""
    method = "users.conversations" if member else "conversations.list"
    pages = api.pages(method, "channels", limit=999, types=types, user=member, **options)
    return [channel async for channel in pages if not (channel.get("is_im") or channel.get("is_mpim"))]


async def members_of(api: Api, me: Identity, channel: Json) -> set[str]:
    if channel.get("is_im"):
        return {channel["user"]}
    pages = api.pages("conversations.members", "members", channel=channel["id"], max_wait=MAX_WAIT)
    return {member async for member in pages} - {me.user}


async def having_members(api: Api, me: Identity, here: Json, needs: Mapping[str, Set[str]], full: Set[str]) -> set[str]:
    """Returns the channels that hold all the readers of `here` whom they need. What stays unknown is left out.

    `full` members are needed only in private channels.
    """
    check = _MembershipSearch(api, me, here, needs, full)
    for _ in range(_ONE_BY_ONE):
        if min(len(people := check.people()), len(check.channels())) <= _FEW:
            break
        await check.ask_about_people(people[:1])
    if len(people := check.people()) < len(check.channels()) and len(people) <= check.lookups_left:
        await check.ask_about_people(people)
    await check.ask_about_channels(check.channels()[: check.lookups_left])
    if unknown := check.channels():
        log.info("Recall in %s leaves out %d channels whose members are unknown", here["id"], len(unknown))
    return check.passed()


class _MembershipSearch:
    """Its lists are sorted, so that the limit on lookups leaves out the same channels each time."""

    def __init__(self, api: Api, me: Identity, here: Json, needs: Mapping[str, Set[str]], full: Set[str]) -> None:
        self._api, self._me, self._here, self._full = api, me, here, full
        self._needs = dict(needs)  # A channel is dropped once it is found to lack somebody.
        self._asked: set[str] = set()
        self._placed: set[str] = set()  # The channels of these people are known.
        self.lookups_left = MAX_LOOKUPS

    def passed(self) -> set[str]:
        return {key for key, people in self._needs.items() if people <= self._placed}

    def channels(self) -> list[str]:
        """Returns the channels that are still in doubt."""
        return sorted(self._needs.keys() - self.passed())

    def people(self) -> list[str]:
        """Returns the people still to ask about. Guests come first, as they are in the fewest channels."""
        waiting = set[str]().union(*self._needs.values()) - self._asked
        return sorted(waiting, key=lambda person: (person in self._full, person))

    async def ask_about_people(self, people: Collection[str]) -> None:
        self.lookups_left -= len(people)
        self._asked.update(people)
        await asyncio.gather(*(or_none(self._place(person)) for person in people))

    async def ask_about_channels(self, keys: Collection[str]) -> None:
        self.lookups_left -= len(keys)
        await asyncio.gather(*(or_none(self._settle(key)) for key in keys))

    async def _place(self, person: str) -> None:
        types = PRIVATE if person in self._full else BOTH
        theirs = {channel["id"] for channel in await listing(self._api, types, person, max_wait=MAX_WAIT)}
        # A list that lacks this very channel is not whole, as may be for somebody of another workspace.
        if self._here["id"] in theirs or self._here.get("is_im") or self._here.get("is_mpim"):
            self._needs = {key: people for key, people in self._needs.items() if key in theirs or person not in people}
            self._placed.add(person)

    async def _settle(self, key: str) -> None:
        members = await members_of(self._api, self._me, {"id": key})
        if self._needs.pop(key) <= members:
            self._needs[key] = frozenset()


async def or_none(lookup: Awaitable[T]) -> T | None:
    try:
        return await lookup
    except PlatformError as error:
        log.debug("An audience is unknown: %s", error)
        return None
