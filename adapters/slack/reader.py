"""Fetches history, permissions and message links from Slack."""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence

from adapters.refusals import ignoring
from adapters.slack import checking, markup
from adapters.slack.api import MAX_WAIT_SECONDS, Api, Identity, Json, Refused, next_cursor
from adapters.slack.audience import audiences, is_shared, restricts
from adapters.slack.commands import Commands
from adapters.slack.membership import BOTH, PRIVATE, PUBLIC, listing
from adapters.slack.messages import Messages, command_markup
from adapters.slack.names import Names
from adapters.slack.past import SlackPastReader
from adapters.slack.places import channel_id, history_method, place_at, thread_id, thread_of
from adapters.slack.refusals import INVITE, add_scope, explaining_refusals
from adapters.slack.sender import ANSWER, kind_of
from bot.domain.audience import Audience
from bot.domain.errors import PlatformError, RateLimitError
from bot.domain.links import permalink
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Channel, Checked, HistoryPage

log = logging.getLogger(__name__)

_PAGE = 200
# With less than this left of a rate limit, a turn under a minute old relies on events to learn of new readers.
_KEPT_FOR_NEW_TURNS = {"conversations.list": 15, "conversations.info": 35, "users.list": 15, "users.conversations": 35}
_TRUSTED_SECONDS = 60
_MAX_LOOKUPS = 50  # One thread may look up so many people, or files. Slack allows 100 a minute.


class SlackReader(SlackPastReader):
    check_size = checking.PAGE

    def __init__(self, api: Api, names: Names, commands: Commands) -> None:
        super().__init__(api, commands)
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
                if error.code == "thread_not_found" and time.time() - float(thread) < checking.HIDDEN_AFTER:
                    return None
                raise
        found, since = ([*root, *replies], 0.0) if root and len(replies) < limit else (replies, _oldest(replies))
        return HistoryPage(await self._conversation(place, found, self._with_few_lookups(found)), since)

    async def check(self, place: Place, ids: Sequence[str], *, urgent: bool, optional: bool = False) -> Checked | None:
        if urgent and optional and not self._api.pace.has_share(history_method(place)):
            raise RateLimitError("the rest of Slack's limit is kept for other replies")
        return await checking.check(self._api, self._messages, place, ids, urgent=urgent)

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        try:
            return await audiences(self._api, await self._api.identify(), target, channels)
        except PlatformError as error:
            log.warning("Recall in %s stays within its channel: %s", target.channel, error)
            return {}

    def audiences_hold(self, since: float) -> bool:
        spare = all(self._api.pace.has_room(method, calls) for method, calls in _KEPT_FOR_NEW_TURNS.items())
        return not spare and self._api.readers_changed < since and time.monotonic() - since < _TRUSTED_SECONDS

    def link(self, place: Place, message_id: str) -> str | None:
        identity = self._api.identity
        return permalink(place, message_id, identity.url) if identity else permalink(place, message_id)

    def cannot_read_text(self) -> str:
        return ""  # A missing scope is reported as each channel's own problem.

    async def channels(self, server: str) -> list[Channel]:
        """Slack does not list a private channel that the bot is not in."""
        with explaining_refusals():
            found = await listing(self._api)
        me = await self._api.identify()  # The answer to the listing has told which scopes the app has now.
        return [_channel(me, one) for one in found if one.get("is_member") or not one.get("is_archived")]

    async def readable_by(self, server: str, member_id: str) -> set[str]:
        me, found = await self._api.identify(), []
        with explaining_refusals(), ignoring(Refused, "user_not_found", "user_not_visible"):
            user = (await self._api.read("users.info", user=member_id))["user"]
            if not user.get("deleted"):
                is_full = not restricts(me, user)
                found = await listing(self._api, PRIVATE if is_full else BOTH, member_id)
                found += await listing(self._api, PUBLIC) if is_full else []
        return {place_at(me.team, channel["id"]).session for channel in found}

    async def join(self, channel: Place) -> None:
        with explaining_refusals():
            await self._api.read("conversations.join", channel=channel_id(channel.channel), background=True)

    async def dms(self, server: str) -> dict[Place, float]:
        """Each kind of DM has a scope of its own, and the lack of one must not hide the other."""
        me = await self._api.identify()
        return {
            place_at(me.team, dm["id"]): float(dm.get("created") or 0)
            for kind in ("im", "mpim")
            if not me.lacks(f"{kind}:read")
            async for dm in self._api.pages("users.conversations", "channels", limit=999, types=kind)
            if not dm.get("is_user_deleted")
        }

    async def _thread(
        self, place: Place, limit: int, before: str | None = None, max_wait: float = MAX_WAIT_SECONDS
    ) -> tuple[list[Json], list[Json]]:
        """Returns the root, if any, and the last replies. Slack pages from the oldest, and repeats the root."""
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
        since = _oldest(found) if cursor or page.get("has_more") or page.get("is_limited") else 0
        top_level = [message for message in reversed(found) if not thread_of(message)]
        return HistoryPage(await self._conversation(place, top_level, self._messages), since)

    def _with_few_lookups(self, messages: list[Json]) -> Messages:
        if len(writers := set(map(markup.writer, messages)) - {""}) > _MAX_LOOKUPS:
            self._past_names.expect(writers)
            return self._past_messages
        files = sum(len(message.get("files") or ()) for message in messages)
        return self._without_files if files > _MAX_LOOKUPS else self._messages

    async def _conversation(self, place: Place, messages: Iterable[Json], read: Messages) -> list[Said]:
        """Leaves out Slack's own notices, commands, and the answers to commands."""
        me, channel = await self._api.identify(), channel_id(place.session)
        return [
            (await read.incoming(channel, message)).said
            for message in messages
            if markup.is_content(message)
            and command_markup(me, channel, message) is None
            and kind_of(message) != ANSWER
        ]


def _oldest(messages: list[Json]) -> float:
    return min((float(message["ts"]) for message in messages), default=time.time())


def _channel(me: Identity, channel: Json) -> Channel:
    problem = _problem(me, channel)
    return Channel(
        place_at(me.team, channel["id"]),
        str(channel.get("name") or channel["id"]),
        problem,
        must_join=not (problem or channel.get("is_member")),
        sealed=is_shared(channel),
    )


def _problem(me: Identity, channel: Json) -> str:
    scope = "groups:history" if channel.get("is_private") else "channels:history"
    if me.lacks(scope):
        return f"the app may not read its history; {add_scope(scope)}"
    if channel.get("is_member"):
        return ""
    if channel.get("is_private") or is_shared(channel):  # Joining would put it before outsiders unasked.
        return f"the bot is not in it; {INVITE}"
    if me.lacks("channels:join"):
        return f"the bot is not in it; {INVITE}, or {add_scope('channels:join')}"
    return ""
