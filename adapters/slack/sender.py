"""Writes replies to Slack."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from adapters.slack import markdown
from adapters.slack.api import DEAD_TOKEN, Api, Json, Refused
from adapters.slack.inbox import Inbox
from adapters.slack.places import channel_id, is_timestamp, thread_id
from bot.errors import CannotPostError, PlatformError
from bot.places import Place

log = logging.getLogger(__name__)

REPLY, ANSWER = "backscroll_reply", "backscroll_answer"  # the kinds of metadata on the bot's posts
NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}  # a preview would fetch any link that a model wrote
_REACTION, _STATUS = "eyes", "is thinking…"
_STATUS_SECONDS = 60  # Slack shows a status for two minutes
_UNRENDERABLE = frozenset({"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"})
_CAUSES = {
    "channel_not_found": "the channel is gone, or the bot is no longer in it",
    "not_in_channel": "the bot is not in the channel; /invite it",
    "is_archived": "the channel is archived",
    "is_inactive": "the conversation is closed",
    "missing_scope": "add the scope and install the app again",
    "restricted_action": "the channel's posting permissions leave the bot out",
    "restricted_action_read_only_channel": "the channel is read-only",
    "restricted_action_thread_only_channel": "the channel takes replies in threads only",
    "restricted_action_non_threadable_channel": "the channel takes no replies in threads",
    "restricted_action_thread_locked": "the thread is locked",
    "cannot_reply_to_message": "that kind of message takes no replies",
    "messages_tab_disabled": "turn on the Messages tab under the app's App Home",
    "edit_window_closed": "the workspace allows no edits this late",
    "cant_update_message": "the bot may not edit that message",
    "cant_delete_message": "the bot may not delete that message",
    **dict.fromkeys(
        ("no_permission", "access_denied", "ekm_access_denied", "team_access_not_granted", "app_access_restricted"),
        "the workspace's admins have barred the app from this",
    ),
    **dict.fromkeys(DEAD_TOKEN, "SLACK_BOT_TOKEN no longer works"),
}


@dataclass(slots=True)
class _Sign:
    is_status: bool  # or else a reaction
    shown: float = float("-inf")


class SlackSender:
    edit_interval = 1.5
    edits_per_second = 0.7  # chat.update allows about 50 calls a minute, and the last edit of each reply needs one

    def __init__(self, api: Api, inbox: Inbox) -> None:
        self._api, self._inbox = api, inbox
        self._signs: dict[tuple[str, str], _Sign] = {}
        self._has_status = True

    def split(self, text: str) -> list[str]:
        return markdown.split(text)

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        metadata = {"event_type": REPLY, "event_payload": {"request": request_id, "part": part}}
        with _naming_causes():
            posted = await self._write(
                "chat.postMessage", place, text, thread_ts=thread_id(place), metadata=metadata, **NO_PREVIEWS
            )
        return str(posted["ts"])

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        with _naming_causes():
            try:
                await self._write("chat.update", place, text, ts=post_id)  # it keeps its metadata
            except Refused as error:
                if error.code == "message_not_found":
                    return False
                raise
        return True

    async def delete(self, place: Place, post_id: str) -> None:
        with _naming_causes(harmless=("message_not_found", "channel_not_found")):
            await self._api.write("chat.delete", channel=channel_id(place.session), ts=post_id)

    async def find_posts(self, place: Place, request_id: str) -> list[str]:
        thread = thread_id(place)
        parts: dict[int, str] = {}
        with _naming_causes(harmless=("thread_not_found",)):
            me = await self._api.identify()
            async for message in self._api.pages(
                "conversations.replies" if thread else "conversations.history",
                "messages",
                limit=200,
                channel=channel_id(place.session),
                ts=thread,
                oldest=request_id if is_timestamp(request_id) else None,
                include_all_metadata=True,
            ):
                payload = (message.get("metadata") or {}).get("event_payload") or {}
                if me.wrote(message) and kind_of(message) == REPLY and payload.get("request") == request_id:
                    parts.setdefault(int(payload["part"]), message["ts"])
        return [parts[part] for part in sorted(parts)]

    async def typing(self, place: Place, request_id: str, active: bool) -> None:
        """A status line in a thread, or else a reaction on the request."""
        key = place.session, request_id
        if not active:
            if sign := self._signs.pop(key, None):  # a rate limit on taking it away must not hold up the next turn
                self._inbox.spawn(self._take_away(place, request_id, sign))
            return
        sign = self._signs.setdefault(key, _Sign(is_status=self._has_status and place.parent is not None))
        if time.monotonic() - sign.shown < _STATUS_SECONDS:
            return
        sign.shown = time.monotonic()
        try:
            if not (sign.is_status and await self._show_status(place)):
                sign.is_status, sign.shown = False, float("inf")
                await self._react("reactions.add", place, request_id, patience=0)
        except PlatformError as error:
            log.debug("No sign of work in %s: %s", place.session, error)

    async def _write(self, method: str, place: Place, text: str, **arguments: Any) -> Json:
        arguments["channel"] = channel_id(place.session)
        content = markdown.content(text)
        try:
            return await self._api.write(method, **arguments, **content)
        except Refused as error:
            # Slack makes a block of each heading and table, and then refuses more than 50 of its own making.
            if error.code not in _UNRENDERABLE or "blocks" in content:
                raise
        return await self._api.write(method, **arguments, **markdown.sections(text))

    async def _show_status(self, place: Place) -> bool:
        try:
            await self._set_status(place, _STATUS, patience=0)
        except Refused as error:
            if error.code in ("missing_scope", "unknown_method"):
                self._has_status = False
            return False
        return True

    async def _take_away(self, place: Place, request_id: str, sign: _Sign) -> None:
        with suppress(PlatformError):
            if not sign.is_status:
                await self._react("reactions.remove", place, request_id, patience=600)
            elif not any(session == place.session for session, _ in self._signs):
                await self._set_status(place, "", patience=5)

    async def _set_status(self, place: Place, status: str, patience: float) -> None:
        where = {"channel_id": channel_id(place.session), "thread_ts": thread_id(place)}
        await self._api.write("assistant.threads.setStatus", patience=patience, status=status, **where)

    async def _react(self, method: str, place: Place, request_id: str, patience: float) -> None:
        where = {"channel": channel_id(place.session), "timestamp": request_id}
        await self._api.read(method, patience=patience, name=_REACTION, **where)


def kind_of(message: Json) -> str | None:
    return (message.get("metadata") or {}).get("event_type")


@contextmanager
def _naming_causes(harmless: tuple[str, ...] = ()) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.code in harmless:
            return
        if error.code in _CAUSES:
            raise CannotPostError(f"{error}; {_CAUSES[error.code]}") from None
        raise
