"""Reads the past of a channel or a thread, one request at a time.

Slack's cursors expire, so ours is the timestamp that the last page reached. Only after a page with no messages, which
reaches none, does Slack's own follow it.
"""

import asyncio
import time
from collections.abc import Collection, Iterable
from typing import Any

from adapters.slack import markup
from adapters.slack.api import Api, Json, Refused, next_cursor
from adapters.slack.messages import Messages, command_markup
from adapters.slack.past_names import PastNames
from adapters.slack.places import channel_id, place_at, thread_id, thread_of
from adapters.slack.refusals import explaining_refusals
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.domain.ports import PastPage

PAGE = 999
LOOK_BACK = 14 * 86_400  # only its root shows that a thread has new replies, so older roots are read too
_CLOCK_ERROR = 3600  # how far Slack's clock may be ahead of ours


def names_thread(thread: Place, since: float) -> bool:
    root = thread_id(thread)
    return root is not None and float(root) >= since - LOOK_BACK


class Past:
    def __init__(self, api: Api) -> None:
        self._api, self._names = api, PastNames(api)
        self._messages = Messages(api, self._names, look_up_files=False)

    def messages_by(self, writers: Collection[str]) -> Messages:
        """Reads the messages of many people, whose names then come from one listing."""
        self._names.expect(writers)
        return self._messages

    async def read(self, place: Place, since: float, until: float, cursor: str) -> PastPage:
        root = thread_id(place)
        reached, _, slack_cursor = cursor.partition(" ")
        with explaining_refusals():
            try:
                page = await self._request(place, since, until, reached, slack_cursor)
            except Refused as error:
                if error.code == "invalid_cursor" and slack_cursor:
                    return PastPage(cursor=f"{reached} ")
                if error.code in ("thread_not_found", "channel_not_found"):
                    return PastPage()
                raise
        found: list[Json] = sorted(page.get("messages") or (), key=_time)
        paged = [message for message in found if message["ts"] not in (root, reached)]  # each page repeats the root
        wanted = [message for message in (paged if reached else found) if since <= _time(message) <= until]
        with explaining_refusals(only="missing_scope"):
            messages = await self._incoming(channel_id(place.session), wanted)
        following = _following(page, paged, reached, is_thread=bool(root))
        if not root:
            return PastPage(messages, await self._threads(place, found, since), following)
        is_over = bool(paged) and _time(paged[-1]) >= until
        # A root is its channel's message, unless it mentions the bot.
        return PastPage([new for new in messages if new.place == place], cursor=None if is_over else following)

    async def _request(self, place: Place, since: float, until: float, reached: str, slack_cursor: str) -> Json:
        """Slack pages from `latest` if that is given, and else from `oldest`."""
        bounds: dict[str, Any]
        if root := thread_id(place):
            bounds = {"ts": root, "oldest": reached or _timestamp(max(since, float(root)))}
        else:
            latest = reached or _timestamp(min(until, time.time() + _CLOCK_ERROR))
            bounds = {"oldest": _timestamp(since - LOOK_BACK) if since > LOOK_BACK else None, "latest": latest}
        return await self._api.read(
            "conversations.replies" if root else "conversations.history",
            background=True,
            channel=channel_id(place.session),
            limit=PAGE,
            inclusive=not reached,
            cursor=slack_cursor or None,
            **bounds,
        )

    async def _incoming(self, channel: str, messages: Iterable[Json]) -> list[Incoming]:
        me = await self._api.identify()
        written = [message for message in messages if markup.is_content(message) and not me.wrote(message)]
        self._names.expect({markup.writer(message) for message in written} - {""})
        found = []
        for message in written:
            await asyncio.sleep(0)  # a whole page in one go would hold up replies
            if command_markup(me, channel, message) is None:
                found.append(await self._messages.incoming(channel, message))
        return found

    async def _threads(self, place: Place, messages: Iterable[Json], since: float) -> dict[Place, float]:
        """A root that is deleted, a command or the bot's own may have replies too."""
        me, channel = await self._api.identify(), channel_id(place.session)
        return {
            place_at(me.team, channel, message["ts"]): float(message["latest_reply"])
            for message in messages
            if message.get("latest_reply") and float(message["latest_reply"]) >= since and not thread_of(message)
        }


def _following(page: Json, paged: list[Json], reached: str, *, is_thread: bool) -> str | None:
    """The cursor of the next page."""
    if not page.get("has_more"):
        return None
    if paged:
        return str(paged[-1 if is_thread else 0]["ts"])
    return f"{reached} {slack_cursor}" if (slack_cursor := next_cursor(page)) else None


def _time(message: Json) -> float:
    return float(message["ts"])


def _timestamp(moment: float) -> str:
    return f"{moment:.6f}"
