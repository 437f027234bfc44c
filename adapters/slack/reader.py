"""Fetches history, permissions and message links from Slack."""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence

from cachetools import LRUCache

from adapters.refusals import ignoring
from adapters.slack import markup
from adapters.slack.api import MAX_WAIT_SECONDS, Api, Json, Refused, next_cursor
from adapters.slack.audience import audiences, channel_info, is_shared
from adapters.slack.checks import CHECK_PAGE, check_channel, check_thread, oldest_time
from adapters.slack.commands import Commands
from adapters.slack.content import shares
from adapters.slack.membership import or_none
from adapters.slack.messages import Messages, command_markup
from adapters.slack.metadata import ANSWER, kind_of
from adapters.slack.names import Names
from adapters.slack.past import HIDDEN_AFTER, SlackPastReader
from adapters.slack.places import channel_id, history_of, thread_id, thread_of
from adapters.slack.refusals import explaining_refusals
from adapters.slack.rights import Rights
from bot.domain.audience import Audience, Membership
from bot.domain.errors import PlatformError, RateLimitError
from bot.domain.links import permalink
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Checked, HistoryPage

log = logging.getLogger(__name__)

_PAGE = 200
# With less than this left of a rate limit, a turn under a minute old relies on events to learn of new readers.
_KEPT_FOR_NEW_TURNS = {"conversations.list": 15, "conversations.info": 35, "users.list": 15, "users.conversations": 35}
_TRUSTED_SECONDS = 60
_SAME_TURN_SECONDS = 1  # A channel that was read so lately, as for its audience, is not read again.
_MAX_LOOKUPS = 50  # One thread may look up so many people, or files. Slack allows 100 a minute.


class SlackReader(SlackPastReader):
    check_size = CHECK_PAGE

    def __init__(self, api: Api, names: Names, commands: Commands, rights: Rights) -> None:
        super().__init__(api, commands)
        self._rights, self._last_read = rights, LRUCache[str, tuple[Json, float]](1000)
        self._messages, self._without_files = Messages(api, names), Messages(api, names, look_up_files=False)

    async def thread_start(self, place: Place, before_id: str, limit: int) -> list[Said]:
        found: list[Json] = []
        if thread_id(place) not in (None, before_id):
            with ignoring(Refused, "thread_not_found"):
                root, replies = await self._thread(place, limit, before_id, max_wait=5)  # A reply waits for this.
                found = [*root, *replies]
        return await self._conversation(place, found, self._messages)

    async def latest(self, place: Place, limit: int) -> HistoryPage | None:
        with explaining_refusals():
            if not (thread := thread_id(place)):
                return await self._latest_in_channel(place, limit)
            try:
                root, replies = await self._thread(place, limit)
            except Refused as error:
                if error.code == "thread_not_found" and time.time() - float(thread) < HIDDEN_AFTER:
                    return None
                raise
        found, since = ([*root, *replies], 0.0) if root and len(replies) < limit else (replies, oldest_time(replies))
        return HistoryPage(await self._conversation(place, found, self._with_few_lookups(found)), since)

    async def check(self, place: Place, ids: Sequence[str], *, urgent: bool, optional: bool = False) -> Checked | None:
        if urgent and optional and not self._api.pace.has_share(history_of(place)["method"]):
            raise RateLimitError("the rest of Slack's limit is kept for other replies")
        asked = sorted(ids, key=float)
        with explaining_refusals():
            if root := thread_id(place):
                found, reached = await check_thread(self._api, place, root, asked, urgent)
            else:
                found, reached = await check_channel(self._api, place, asked, urgent)
        if found is None:
            return None
        present = {one["ts"]: one for one in found if one["ts"] in reached and one.get("subtype") != "tombstone"}
        shown = [one for one in present.values() if not one.get("is_hidden_by_limit")]
        # Forwards are read for their authors.
        edited = [one for one in shown if one.get("edited") or _lost_a_file(one) or shares(one)]
        changed = [(await self._messages.incoming(channel_id(place.session), one)).said for one in edited]
        return Checked(present, reached - present.keys(), changed)

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        try:
            return await audiences(self._api, await self._api.identify(), target, await self._info(target), channels)
        except PlatformError as error:
            log.warning("Recall in %s stays within its channel: %s", target.channel, error)
            return {}

    def audiences_hold(self, since: float) -> bool:
        spare = all(self._api.pace.has_room(method, calls) for method, calls in _KEPT_FOR_NEW_TURNS.items())
        return not spare and self._api.readers_changed < since and time.monotonic() - since < _TRUSTED_SECONDS

    async def only_members(self, place: Place) -> bool:
        """Says whether it is known that nobody of another organisation reads here."""
        channel, read_at = self._last_read.get(place.channel, (None, 0.0))
        is_fresh = self._api.readers_changed < read_at and time.monotonic() - read_at < _SAME_TURN_SECONDS
        if not (channel and (is_fresh or self.audiences_hold(read_at))):
            channel = await or_none(self._info(place))
        if not channel or is_shared(channel):
            return False
        return not channel.get("is_im") or await self._rights.is_insider(channel["user"])

    def known_members(self, server: str) -> Mapping[str, Membership]:
        return self._rights.known()

    async def members(self, server: str, ids: Collection[str], roles: Collection[str]) -> Mapping[str, Membership]:
        return await self._rights.members(ids, roles)

    def link(self, place: Place, message_id: str) -> str | None:
        identity = self._api.identity
        return permalink(place, message_id, identity.url) if identity else permalink(place, message_id)

    async def _info(self, place: Place) -> Json:
        began, channel = time.monotonic(), await channel_info(self._api, channel_id(place.channel))
        self._last_read[place.channel] = channel, began
        return channel

    async def _thread(
        self, place: Place, limit: int, before: str | None = None, max_wait: float = MAX_WAIT_SECONDS
    ) -> tuple[list[Json], list[Json]]:
        """Returns the root, if any, and the last replies. Slack pages from the oldest, and repeats the root."""
        root: list[Json] = []
        replies: deque[Json] = deque(maxlen=limit)
        call: Json = history_of(place) | {"latest": before, "include_all_metadata": True}
        async for message in self._api.pages(key="messages", max_wait=max_wait, **call):
            if message["ts"] == call["ts"]:
                root = [message]
            elif message["ts"] != before:
                replies.append(message)
        return root, list(replies)

    async def _latest_in_channel(self, place: Place, limit: int) -> HistoryPage:
        found: list[Json] = []
        cursor = None
        while True:
            size = max(1, min(_PAGE, limit - len(found)))
            page = await self._api.read(**history_of(place), limit=size, cursor=cursor, include_all_metadata=True)
            found += page.get("messages") or ()
            cursor = next_cursor(page)
            if not cursor or len(found) >= limit:
                break
        since = oldest_time(found) if cursor or page.get("has_more") or page.get("is_limited") else 0
        top_level = [message for message in reversed(found) if not thread_of(message)]
        return HistoryPage(await self._conversation(place, top_level, self._messages), since)

    def _with_few_lookups(self, messages: list[Json]) -> Messages:
        if len(writers := set(map(markup.writer, messages)) - {""}) > _MAX_LOOKUPS:
            self._past_names.expect(writers)
            return self._past_messages
        files = sum(len(message.get("files") or ()) for message in messages)
        return self._without_files if files > _MAX_LOOKUPS else self._messages

    async def _conversation(self, place: Place, messages: Iterable[Json], read: Messages) -> list[Said]:
        """Leaves out Slack's own notices, commands, and those of the bot's posts and files that are no replies."""
        me, channel = await self._api.identify(), channel_id(place.session)
        return [
            (await read.incoming(channel, message)).said
            for message in messages
            if markup.is_content(message)
            and command_markup(me, channel, message) is None
            and kind_of(message) != ANSWER
            and not (me.wrote(message) and message.get("files"))
        ]


def _lost_a_file(message: Json) -> bool:
    return any(file.get("mode") == "tombstone" for file in message.get("files") or ())
