"""Fetches history, permissions and message links from Slack."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence

from adapters.slack import channels, checking, markup, past
from adapters.slack.api import MAX_WAIT_SECONDS, Api, Json, Refused, next_cursor
from adapters.slack.audience import audiences
from adapters.slack.messages import Messages, command_markup
from adapters.slack.places import channel_id, thread_id, thread_of
from adapters.slack.sender import ANSWER, kind_of
from bot.domain.audience import Audience
from bot.domain.errors import RateLimitError
from bot.domain.links import permalink
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Channel, Checked, HistoryPage, PastPage

_PAGE = 200
# With less than this left of a rate limit, a turn under a minute old relies on events to learn of new readers.
_KEPT_FOR_NEW_TURNS = {"conversations.list": 15, "conversations.info": 35, "users.list": 15, "users.conversations": 35}
_TRUSTED_SECONDS = 60
_MAX_LOOKUPS = 50  # of single people, or of files, for one thread; Slack allows 100 a minute


class SlackReader:
    check_size = checking.PAGE

    def __init__(self, api: Api, messages: Messages, pages: past.Past) -> None:
        self._api, self._messages, self._past = api, messages, pages

    async def thread_start(self, place: Place, before_id: str, limit: int) -> list[Said]:
        if thread_id(place) in (None, before_id):
            return []
        try:
            root, replies = await self._thread(place, limit, before=before_id, max_wait=5)  # a reply waits for this
        except Refused as error:
            if error.code == "thread_not_found":
                return []
            raise
        return await self._conversation(place, [*root, *replies])

    async def latest(self, place: Place, limit: int) -> HistoryPage | None:
        thread = thread_id(place)
        try:
            if not thread:
                return await self._latest_in_channel(place, limit)
            root, replies = await self._thread(place, limit)
        except Refused as error:
            if thread and error.code == "thread_not_found" and time.time() - float(thread) < checking.HIDDEN_AFTER:
                return None
            raise checking.refusal_to_read(error) from None
        found, since = ([*root, *replies], 0.0) if root and len(replies) < limit else (replies, _oldest(replies))
        return HistoryPage(await self._conversation(place, found, self._with_few_lookups(found)), since)

    async def check(self, place: Place, ids: Sequence[str], *, urgent: bool, optional: bool = False) -> Checked | None:
        if urgent and optional and not self._api.pace.has_share(checking.method_for(place)):
            raise RateLimitError("the rest of Slack's limit is kept for other replies")
        return await checking.check(self._api, self._messages, place, ids, urgent=urgent)

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        return await audiences(self._api, target, channels)

    def audiences_hold(self, since: float) -> bool:
        spare = all(self._api.pace.has_room(method, calls) for method, calls in _KEPT_FOR_NEW_TURNS.items())
        return not spare and self._api.readers_changed < since and time.monotonic() - since < _TRUSTED_SECONDS

    def link(self, place: Place, message_id: str) -> str | None:
        identity = self._api.identity
        return permalink(place, message_id, identity.url) if identity else permalink(place, message_id)

    def cannot_read_text(self) -> str:
        return ""  # what a scope bars is each channel's own problem

    async def channels(self, server: str) -> list[Channel]:
        return await channels.listed(self._api)

    async def readable_by(self, server: str, member_id: str) -> set[str]:
        return await channels.readable_by(self._api, member_id)

    async def join(self, channel: Place) -> None:
        await channels.join(self._api, channel)

    async def read_past(self, place: Place, since: float, until: float, cursor: str, *, archived: bool) -> PastPage:
        return await self._past.read(place, since, until, cursor, archived=archived)

    async def dms(self, server: str) -> dict[Place, float]:
        return await channels.dms(self._api)

    async def hidden_past(self, channels: Sequence[Place], since: float) -> str:
        return await self._past.hidden(channels, since)

    def names_thread(self, thread: Place, since: float) -> bool:
        return past.names_thread(thread, since)

    async def _thread(
        self, place: Place, limit: int, before: str | None = None, max_wait: float = MAX_WAIT_SECONDS
    ) -> tuple[list[Json], list[Json]]:
        """The root, if Slack shows one, and the last replies. Slack pages from the oldest, and repeats the root."""
        root: list[Json] = []
        replies: deque[Json] = deque(maxlen=limit)
        thread = thread_id(place)
        async for message in self._api.pages(
            "conversations.replies",
            "messages",
            channel=channel_id(place.session),
            ts=thread,
            latest=before,
            include_all_metadata=True,
            max_wait=max_wait,
        ):
            if message["ts"] == thread:
                root = [message]
            elif message["ts"] != before:
                replies.append(message)
        return root, list(replies)

    async def _latest_in_channel(self, place: Place, limit: int) -> HistoryPage:
        found: list[Json] = []
        cursor = None
        while True:
            page = await self._api.read(
                "conversations.history",
                channel=channel_id(place.session),
                limit=max(1, min(_PAGE, limit - len(found))),
                cursor=cursor,
                include_all_metadata=True,
            )
            found += page.get("messages") or ()
            cursor = next_cursor(page)
            if not cursor or len(found) >= limit:
                break
        is_whole = not (cursor or page.get("has_more") or page.get("is_limited"))
        top_level = [message for message in reversed(found) if not thread_of(message)]
        return HistoryPage(await self._conversation(place, top_level), 0 if is_whole else _oldest(found))

    def _with_few_lookups(self, messages: list[Json]) -> Messages:
        if len(writers := set(map(markup.writer, messages)) - {""}) > _MAX_LOOKUPS:
            return self._past.messages_by(writers)
        files = sum(len(message.get("files") or ()) for message in messages)
        return self._messages.without_file_lookups() if files > _MAX_LOOKUPS else self._messages

    async def _conversation(self, place: Place, messages: Iterable[Json], read: Messages | None = None) -> list[Said]:
        """Without Slack's own notices, commands, and the answers to commands."""
        me, channel = await self._api.identify(), channel_id(place.session)
        return [
            (await (read or self._messages).incoming(channel, message)).said
            for message in messages
            if markup.is_content(message)
            and command_markup(me, channel, message) is None
            and kind_of(message) != ANSWER
        ]


def _oldest(messages: list[Json]) -> float:
    return min((float(message["ts"]) for message in messages), default=time.time())
