"""Writes replies, digests and the help desk's posts to Slack."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from cachetools import FIFOCache

from adapters.refusals import ignoring
from adapters.slack import markdown
from adapters.slack.api import DEAD_TOKEN, TRANSIENT, Api, Json, Refused
from adapters.slack.buttons import actions
from adapters.slack.inbox import Inbox
from adapters.slack.metadata import ANSWER, REPLY, kind_of
from adapters.slack.names import Names
from adapters.slack.places import address, channel_id, history_of
from bot.concurrency.threads import off_loop
from bot.domain.commands import Button, File, Post
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.links import TIMESTAMP
from bot.domain.places import Place
from bot.domain.ports import digest_window
from bot.domain.text.strings import plain

log = logging.getLogger(__name__)
T = TypeVar("T")
Render = Callable[[str], Json]

NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}  # A preview would fetch any link that a model wrote.
_REACTION = "eyes"
_PARSING_COST = 10  # Parsing Markdown can take so many times as long as other work on a text.
_CLOCK_ERROR_SECONDS = 300  # Slack's clock may be so far behind this machine's.
_PINGS = {"member": "<@{}>", "role": "<!subteam^{}>"}
_MAX_PENDING_REMOVALS = 20  # reactions.remove allows about 20 calls a minute.
_UNRENDERABLE = frozenset({"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"})
_BLANK_RICH_TEXT = {
    "type": "rich_text",
    "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": " "}]}],
}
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


class SlackSender:
    edit_interval = 1.5
    edits_per_second = 0.7  # chat.update allows about 50 calls a minute, and each reply's last edit needs one.
    split = staticmethod(markdown.split)

    def __init__(self, api: Api, names: Names, inbox: Inbox) -> None:
        self._api, self._names, self._inbox = api, names, inbox
        self._reactions: set[tuple[str, str]] = set()
        self._pending_removals = 0  # So many removals of reactions are waiting out a rate limit.
        self._layouts = FIFOCache[tuple[str, str], markdown.Layout](1000)  # Each recent post has its layout here.

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        return await self.post_with_buttons(place, text, request_id, part, ())

    async def post_with_buttons(
        self, place: Place, text: str, request_id: str, part: int, buttons: Sequence[Button]
    ) -> str:
        metadata = {"event_type": REPLY, "event_payload": {"request": request_id, "part": part}}
        post, render = Post(text, tuple(buttons)), markdown.in_blocks if buttons else markdown.content
        with _explaining_refusals():
            return await _write(post, render, partial(self._post, place, metadata))

    async def send(self, place: Place, post: Post, key: str) -> str:
        """Files follow in a message of their own, since an upload takes no metadata. Slack has no `reply_to`."""
        metadata = {"event_type": ANSWER, "event_payload": {"kind": "post", "key": key}}
        with _explaining_refusals():
            post_id = await _write(post, markdown.in_blocks, partial(self._post, place, metadata))
        try:
            if post.files:
                await upload(self._api, post.files, **address(place))
        except PlatformError as error:
            log.warning("A post in %s lacks its files: %s", place.session, error)
        return post_id

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        """A post may have buttons, and Slack promises to remove those only for new blocks or plain text."""
        has_no_blocks = self._layouts.get((channel_id(place.session), post_id)) == "markdown_text"
        return await self._change(place, post_id, Post(text), markdown.content if has_no_blocks else markdown.in_blocks)

    async def replace(self, place: Place, post_id: str, post: Post) -> bool:
        """Slack has no switch that keeps a mention silent, so those in `pings` are named in plain text."""
        users = await self._names.users([one.id for one in post.pings if one.kind == "member"])
        names = [plain(users[one.id].name if one.id in users else str(one)) for one in post.pings]
        text = " ".join([*names, post.text])
        return await self._change(place, post_id, Post(text, post.buttons), markdown.in_blocks)

    async def delete(self, place: Place, post_id: str) -> None:
        with _explaining_refusals(), ignoring(Refused, "message_not_found", "channel_not_found"):
            await self._api.write("chat.delete", channel=channel_id(place.session), ts=post_id)

    async def find_posts(self, place: Place, request_id: str) -> list[str]:
        oldest, latest = digest_window(request_id) or (request_id if TIMESTAMP.fullmatch(request_id) else None, None)
        parts: dict[int, str] = {}
        async for post_id, payload in self._own_posts(place, REPLY, oldest, latest):
            if payload.get("request") == request_id:
                parts.setdefault(int(payload["part"]), post_id)
        return [parts[part] for part in sorted(parts)]

    async def find(self, place: Place, key: str, since: float) -> str | None:
        async for post_id, payload in self._own_posts(place, ANSWER, f"{max(0, since - _CLOCK_ERROR_SECONDS):.6f}"):
            if payload.get("key") == key:
                return post_id
        return None

    async def typing(self, place: Place, request_id: str, active: bool) -> None:
        """Slack has no typing indicator for bots, so this reacts to the question. It needs no renewing."""
        if digest_window(request_id):
            return
        reaction = channel_id(place.session), request_id
        try:
            if active and reaction not in self._reactions and self._pending_removals < _MAX_PENDING_REMOVALS:
                self._reactions.add(reaction)
                await self._react("reactions.add", reaction, max_wait=0)
            elif not active and reaction in self._reactions:
                self._reactions.remove(reaction)
                await self._react("reactions.remove", reaction, max_wait=0)
        except PlatformError as error:
            log.debug("The sign of work in %s failed: %s", place.session, error)
            if not active and not (isinstance(error, Refused) and error.code != "ratelimited"):
                self._pending_removals += 1
                self._inbox.spawn(self._remove_later(reaction))

    async def _own_posts(
        self, place: Place, kind: str, oldest: int | str | None, latest: int | None = None
    ) -> AsyncIterator[tuple[str, Json]]:
        """Yields each post's id and metadata."""
        with _explaining_refusals(), ignoring(Refused, "thread_not_found"):
            me = await self._api.identify()
            call: Json = history_of(place) | {"oldest": oldest, "latest": latest, "include_all_metadata": True}
            async for message in self._api.pages(key="messages", limit=200, **call):
                if me.wrote(message) and kind_of(message) == kind:
                    yield message["ts"], message["metadata"].get("event_payload") or {}

    async def _change(self, place: Place, post_id: str, post: Post, render: Render) -> bool:
        with _explaining_refusals(), ignoring(Refused, "message_not_found"):
            await _write(post, render, partial(self._update, channel_id(place.session), post_id))
            return True
        return False

    async def _post(self, place: Place, metadata: Json, content: Json) -> str:
        posted = await self._api.write(
            "chat.postMessage", **address(place), metadata=metadata, **content, **NO_PREVIEWS
        )
        self._layouts[channel_id(place.session), str(posted["ts"])] = markdown.layout(content)
        return str(posted["ts"])

    async def _update(self, channel: str, post_id: str, content: Json) -> None:
        """Slack holds Markdown as rich text, which sections alone may not replace. A post keeps its metadata."""
        post = channel, post_id
        update = partial(self._api.write, "chat.update", channel=channel, ts=post_id, parse="none", **NO_PREVIEWS)
        if (layout := markdown.layout(content)) != "sections":
            await update(**content)
            self._layouts[post] = layout
            return
        if self._layouts.get(post) != layout:
            await update(text=content["blocks"][0]["text"]["text"])  # Text alone takes the blocks away.
            self._layouts[post] = layout
        with ignoring(Refused, "block_mismatch"):
            await update(**content)
            return
        await update(text=content["text"], blocks=[*content["blocks"], _BLANK_RICH_TEXT])  # This shows an empty line.

    async def _remove_later(self, reaction: tuple[str, str]) -> None:
        with suppress(PlatformError):
            await self._react("reactions.remove", reaction, max_wait=600)
        self._pending_removals -= 1

    async def _react(self, method: str, reaction: tuple[str, str], max_wait: float) -> None:
        await self._api.read(method, max_wait=max_wait, name=_REACTION, channel=reaction[0], timestamp=reaction[1])


async def upload(api: Api, files: Sequence[File], **where: Any) -> None:
    uploads = [{"filename": file.name, "title": file.name, "content": file.data or b"\n"} for file in files]
    await api.attempt("the upload", partial(api.client.files_upload_v2, file_uploads=uploads, **where))


async def _write(post: Post, render: Render, send: Callable[[Json], Awaitable[T]]) -> T:
    content = await off_loop(_PARSING_COST * len(post.text), render, post.text)
    # Slack makes a block of each heading and table, and then refuses more than 50 of its own making.
    with ignoring(Refused, *(() if markdown.layout(content) == "sections" else _UNRENDERABLE)):
        return await send(_with_pings_and_buttons(content, post))
    return await send(_with_pings_and_buttons(await asyncio.to_thread(markdown.sections, post.text), post))


def _with_pings_and_buttons(content: Json, post: Post) -> Json:
    if pings := " ".join(_PINGS[one.kind].format(one.id) for one in post.pings if one.kind in _PINGS):
        content = {"text": f"{pings} {content['text']}", "blocks": [markdown.section(pings), *content["blocks"]]}
    return {**content, "blocks": [*content["blocks"], *actions(post.buttons)]} if post.buttons else content


@contextmanager
def _explaining_refusals() -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.code in TRANSIENT:
            raise
        raise CannotPostError(f"{error}; {_CAUSES[error.code]}" if error.code in _CAUSES else str(error)) from None
