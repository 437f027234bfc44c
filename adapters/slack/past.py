"""Reads the past of a channel or a thread, one request at a time.

Slack's cursors expire, so ours is the timestamp that the last page reached. Only after a page with no messages, which
reaches none, does Slack's own follow it.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from adapters.slack import markup
from adapters.slack.api import Api, Json, Refused, next_cursor
from adapters.slack.channels import SlackChannels
from adapters.slack.commands import Commands
from adapters.slack.membership import or_none
from adapters.slack.messages import Messages, command_markup
from adapters.slack.names import PastNames
from adapters.slack.places import channel_id, history_of, place_at, thread_id, thread_of
from adapters.slack.refusals import explaining_refusals
from bot.domain.commands import TypedCommand
from bot.domain.errors import CannotReadError
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.domain.ports import PastPage

PAGE = 999
HIDDEN_AFTER = 89 * 86_400  # The free plan withholds messages after 90 days, which is no deletion.
# Only its root shows that a thread has new replies. Roots this much older are always read, and a search reads all.
LOOK_BACK = 14 * 86_400
_FREE_PLAN = "Slack's free plan lets only the last 90 days be read; a paid plan opens the rest"
_LIMITED = "limited"  # This cursor follows the last page that the plan shows.
_PROBES = 5  # So many channels are asked whether the plan hides any of their past.
_CLOCK_ERROR = 3600  # Slack's clock may be this far ahead of ours.


class SlackPastReader(SlackChannels):
    def __init__(self, api: Api, commands: Commands) -> None:
        super().__init__(api)
        self._past_names, self._commands = PastNames(api), commands
        self._past_messages = Messages(api, self._past_names, look_up_files=False)

    def names_thread(self, thread: Place, since: float) -> bool:
        root = thread_id(thread)
        return root is not None and float(root) >= since - LOOK_BACK

    async def hidden_past(self, channels: Sequence[Place], since: float) -> str:
        if since >= (edge := time.time() - HIDDEN_AFTER):
            return ""
        read = partial(self._api.read, "conversations.history", latest=_timestamp(edge), limit=1, max_wait=0)
        pages = await asyncio.gather(*(or_none(read(channel=channel_id(one.session))) for one in channels[:_PROBES]))
        return _FREE_PLAN if any(page and page.get("is_limited") for page in pages) else ""

    async def read_past(self, place: Place, since: float, until: float, cursor: str, *, archived: bool) -> PastPage:
        if cursor == _LIMITED:
            raise CannotReadError(_FREE_PLAN)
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
        paged = [message for message in found if message["ts"] not in (root, reached)]  # Each page repeats the root.
        wanted = [message for message in (paged if reached else found) if since <= _time(message) <= until]
        channel = channel_id(place.session)
        with explaining_refusals(only="missing_scope"):
            messages, commands = await self._incoming(channel, wanted)
            older = [message for message in found if message["ts"] == root and _time(message) < since]
            roots, _ = await self._incoming(channel, older if archived and not reached else [])
        following = _following(page, paged, reached, is_thread=bool(root))
        if root:
            is_over = bool(paged) and _time(paged[-1]) >= until
            return PastPage(
                [new for new in messages if new.place == place],  # A root is its channel's, unless it is a mention.
                cursor=None if is_over else following,
                commands=[command for command in commands if command.place == place],
                root=next(iter(roots), None),
            )
        result = PastPage(messages, await self._threads(place, found, since), following, commands)
        if following is None:
            is_cut = page.get("is_limited") and archived and since < min(until, time.time() - HIDDEN_AFTER)
            return replace(result, cursor=_LIMITED if is_cut else None, reached=0)
        if not paged:
            return result
        is_over = not archived and _time(paged[0]) < since - LOOK_BACK
        return replace(result, cursor=None if is_over else following, reached=_time(paged[0]))

    async def _request(self, place: Place, since: float, until: float, reached: str, slack_cursor: str) -> Json:
        """Slack pages from `latest` if that is given, and else from `oldest`."""
        call = history_of(place)
        if root := thread_id(place):
            call["oldest"] = reached or _timestamp(max(since, float(root)))
        else:
            newest = min(until, time.time() + _CLOCK_ERROR) if until > since else since - LOOK_BACK
            call["latest"] = reached or _timestamp(newest)
        cursor = slack_cursor or None
        return await self._api.read(**call, background=True, limit=PAGE, inclusive=not reached, cursor=cursor)

    async def _incoming(self, channel: str, messages: Iterable[Json]) -> tuple[list[Incoming], list[TypedCommand]]:
        me = await self._api.identify()
        written = [message for message in messages if markup.is_content(message) and not me.wrote(message)]
        self._past_names.expect({markup.writer(message) for message in written} - {""})
        found, commands = [], []
        for message in written:
            await asyncio.sleep(0)  # A whole page in one go would hold up replies.
            incoming = await self._past_messages.incoming(channel, message)
            if (words := command_markup(me, channel, message)) is None:
                found.append(incoming)
            elif await self._past_messages.is_from_person(message):
                run = partial(self._commands.from_past, channel, message, words)
                commands.append(TypedCommand(place_at(me.team, channel, thread_of(message)), incoming.said, words, run))
        return found, commands

    async def _threads(self, place: Place, messages: Iterable[Json], since: float) -> dict[Place, float]:
        """A root that is deleted, a command or the bot's own may have replies too."""
        me, channel = await self._api.identify(), channel_id(place.session)
        return {
            place_at(me.team, channel, message["ts"]): float(message["latest_reply"])
            for message in messages
            if message.get("latest_reply") and float(message["latest_reply"]) >= since and not thread_of(message)
        }


def _following(page: Json, paged: list[Json], reached: str, *, is_thread: bool) -> str | None:
    if not page.get("has_more"):
        return None
    if paged:
        return str(paged[-1 if is_thread else 0]["ts"])
    return f"{reached} {slack_cursor}" if (slack_cursor := next_cursor(page)) else None


def _time(message: Json) -> float:
    return float(message["ts"])


def _timestamp(moment: float) -> str:
    return f"{moment:.6f}"
