"""Finds who is in which of Slack's channels, by asking about a channel or about a person. Nothing is cached."""

import asyncio
import logging
from collections.abc import Awaitable, Set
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


async def having_members(api: Api, me: Identity, here: Json, needs: dict[str, Set[str]], full: Set[str]) -> set[str]:
    """Returns the channels that hold all the readers of `here` whom they need. What stays unknown is left out.

    `full` members are needed only in private channels.
    """
    needs = dict(needs)  # A channel is dropped once it is found to lack somebody.
    asked, placed = set[str](), set[str]()  # The channels of the people in `placed` are known.

    def in_doubt() -> list[str]:
        """The list is sorted, so that the limit on lookups leaves out the same channels each time."""
        return sorted(key for key, people in needs.items() if not people <= placed)

    def unasked() -> list[str]:
        """Guests come first, as they are in the fewest channels."""
        return sorted(set[str]().union(*needs.values()) - asked, key=lambda person: (person in full, person))

    async def ask_about_person(person: str) -> None:
        nonlocal needs
        asked.add(person)
        types = PRIVATE if person in full else BOTH
        theirs = {channel["id"] for channel in await listing(api, types, person, max_wait=MAX_WAIT)}
        # A list that lacks this very channel is not whole, as may be for somebody of another workspace.
        if here["id"] in theirs or here.get("is_im") or here.get("is_mpim"):
            needs = {key: people for key, people in needs.items() if key in theirs or person not in people}
            placed.add(person)

    async def ask_about_channel(key: str) -> None:
        members = await members_of(api, me, {"id": key})
        if needs.pop(key) <= members:
            needs[key] = frozenset()

    while len(asked) < _ONE_BY_ONE and min(len(unasked()), len(in_doubt())) > _FEW:
        await or_none(ask_about_person(unasked()[0]))
    if len(people := unasked()) < len(in_doubt()) and len(people) <= MAX_LOOKUPS - len(asked):
        await asyncio.gather(*(or_none(ask_about_person(person)) for person in people))
    await asyncio.gather(*(or_none(ask_about_channel(key)) for key in in_doubt()[: MAX_LOOKUPS - len(asked)]))
    if unknown := in_doubt():
        log.info("Recall in %s leaves out %d channels whose members are unknown", here["id"], len(unknown))
    return needs.keys() - unknown


async def or_none(lookup: Awaitable[T]) -> T | None:
    try:
        return await lookup
    except PlatformError as error:
        log.debug("An audience is unknown: %s", error)
        return None
