"""Posts replies and digests so that sending one twice shows it once.

No post has link previews: a model can be talked into writing remembered text into a URL, which a preview would fetch.
"""

import hashlib
import re
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import discord
from cachetools import FIFOCache
from discord.http import MultipartParameters, handle_message_parameters

from adapters.discord import api as codes
from adapters.discord.api import Api, RefusedError
from adapters.discord.link_labels import with_working_links
from adapters.discord.messages import is_written, replied_id
from adapters.discord.places import channel_of, channel_or_parent, guild_of, messageable, place_of
from adapters.refusals import ignoring
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.notices import DIGEST_MARK
from bot.domain.places import Place
from bot.domain.ports import digest_window
from bot.domain.text.splitting import split
from bot.domain.turns import DIGEST

MESSAGE_CHARACTERS = 2000
_SEARCHED_MESSAGES = 1000  # A reply is looked for among so many messages after its question.
_SEARCHED_FOR_DIGEST = 5000  # A digest may have been posted hours after it was due.
# A post keeps no hidden field, so each part of a digest ends with a small line that says whose it is.
_FOOTER = "\n-# Digest of <t:{}:f>"
_ANY_FOOTER = re.compile(_FOOTER.format("[0-9]+") + r"\Z")
_FOOTER_ROOM = len(_FOOTER.format(10**10))
_KNOWN_POSTS = 1000
_MAX_TAGS = 5  # A forum post takes no more.
_MAX_REPOSTS = 20  # A part can be deleted and posted anew so often in the few minutes that a nonce lasts.
_REASONS = {
    codes.UNKNOWN_CHANNEL: "the channel is gone",
    codes.MISSING_ACCESS: "the bot lacks the View Channel permission",
    codes.DMS_CLOSED: "the member does not take DMs from the bot",
    codes.THREAD_ARCHIVED: "the thread is archived",
    codes.THREAD_LOCKED: "the thread is locked, and the bot lacks the Manage Threads permission",
    codes.AUTOMOD: "the server's AutoMod blocked the message",
}


@asynccontextmanager
async def posting(api: Api, place: Place) -> AsyncIterator[discord.PartialMessageable]:
    """Yields the channel, and turns a refusal into an error that says what to fix."""
    try:
        async with api.calling() as client:
            yield messageable(client, place.session)
    except RefusedError as refusal:
        reason = _REASONS.get(refusal.code, str(refusal))
        if refusal.code == codes.MISSING_PERMISSIONS:
            reason = f"the bot lacks the {_missing_permission(api, place)} permission"
        raise CannotPostError(reason) from None


def _missing_permission(api: Api, place: Place) -> str:
    channel = channel_or_parent(api.live_guild(guild_of(place.session)), channel_of(place.channel))
    permissions = channel.permissions_for(channel.guild.me) if channel and channel.guild.me else None
    if permissions and not permissions.view_channel:
        return "View Channel"
    sending = "Send Messages in Threads" if place.parent else "Send Messages"
    may_send = permissions and (permissions.send_messages_in_threads if place.parent else permissions.send_messages)
    return "Attach Files" if permissions and may_send and not place.parent and not permissions.attach_files else sending


class DiscordSender:
    edit_interval = 1.2  # A channel takes 5 edits in 5 s.

    def __init__(self, api: Api, share: float) -> None:
        """`share` is this process's part of the 50 requests a second that Discord allows a bot."""
        self.edits_per_second = 20.0 * share
        self._api = api
        self._deleted: deque[int] = deque(maxlen=_KNOWN_POSTS)
        self._footers = FIFOCache[str, str](_KNOWN_POSTS)  # An edit of a post must keep its footer.

    def split(self, text: str) -> list[str]:
        room = MESSAGE_CHARACTERS - (_FOOTER_ROOM if text.startswith(DIGEST_MARK) else 0)
        return split(with_working_links(text), room)

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        footer = _footer(request_id)
        text += footer
        key = place.session + request_id if footer else request_id  # Other digests may be due at the same time.
        async with posting(self._api, place) as channel:
            for attempt in range(_MAX_REPOSTS):
                nonce = hashlib.blake2b(f"{key}:{part}:{attempt}".encode(), digest_size=12).hexdigest()
                with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                    post = await _send(channel, text, nonce, None if part or footer else int(request_id))
                    # A known nonce gives back the earlier post, which may be a draft, or deleted.
                    if post.id not in self._deleted:
                        if post.content.strip() != text.strip():
                            await _edit(channel, post.id, text)
                        if footer:
                            self._footers[str(post.id)] = footer
                        return str(post.id)
        raise PlatformError("the reply was deleted each time that it was posted")

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        async with posting(self._api, place) as channel:
            with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                await _edit(channel, int(post_id), text + self._footers.get(post_id, ""))
                return True
        return False

    async def delete(self, place: Place, post_id: str) -> None:
        async with posting(self._api, place) as channel:
            with suppress(discord.NotFound):
                await channel.get_partial_message(int(post_id)).delete()
            self._deleted.append(int(post_id))

    async def find_posts(self, place: Place, request_id: str) -> list[str]:
        async with posting(self._api, place) as channel:
            if window := digest_window(request_id):
                return await self._find_digest(channel, window, _footer(request_id))
            return await self._find_reply(channel, discord.Object(request_id))

    async def typing(self, place: Place, request_id: str, active: bool) -> None:
        if active and not digest_window(request_id):  # Discord clears it at the next post, or after 10 s.
            async with self._api.calling() as client:
                await client.http.send_typing(channel_of(place.session))

    async def tell(self, server: str, member_id: str, text: str) -> None:
        """It is silent, as the answer to a command is, so that it is never read back as a reply."""
        async with self._api.calling() as client:
            dm = place_of(await client.create_dm(discord.Object(member_id)))
        for part in self.split(text):
            async with posting(self._api, dm) as channel:
                await channel.send(part, suppress_embeds=True, silent=True)

    async def tag_solved(self, thread: Place) -> None:
        guild, post_id = self._api.live_guild(guild_of(thread.session)), channel_of(thread.session)
        forum = channel_or_parent(guild, channel_of(thread.channel))
        if not isinstance(forum, discord.ForumChannel) or not forum.permissions_for(forum.guild.me).manage_threads:
            return
        if not (solved := next((tag for tag in forum.available_tags if tag.name.strip().lower() == "solved"), None)):
            return
        with suppress(RefusedError):  # The post has been deleted, or the permission taken away.
            async with self._api.calling() as client:
                post = forum.get_thread(post_id) or await client.fetch_channel(post_id)
                if (
                    isinstance(post, discord.Thread)
                    and solved not in (tags := post.applied_tags)
                    and len(tags) < _MAX_TAGS
                ):
                    was_archived = post.archived
                    await post.edit(applied_tags=[*tags, solved], archived=False)  # An archived post takes no change.
                    if was_archived:
                        await post.edit(archived=True)

    async def _find_reply(self, channel: discord.PartialMessageable, question: discord.Object) -> list[str]:
        """The first part replies to the question, and the others follow it with no reference."""
        found: list[str] = []
        async for post in channel.history(limit=_SEARCHED_MESSAGES, after=question):
            if not self._sent(post):
                continue
            replied = replied_id(post)
            if replied == question.id or (found and replied is None and not _ANY_FOOTER.search(post.content)):
                found.append(str(post.id))
            elif found and replied:
                break
        return found

    async def _find_digest(
        self, channel: discord.PartialMessageable, window: tuple[int, int], footer: str
    ) -> list[str]:
        """Reads from the newest message, since the attempt that failed is usually recent."""
        after, before = (datetime.fromtimestamp(moment, UTC) for moment in window)
        found: list[str] = []
        async for post in channel.history(limit=_SEARCHED_FOR_DIGEST, after=after, before=before, oldest_first=False):
            if self._sent(post) and replied_id(post) is None and post.content.endswith(footer):
                found.append(str(post.id))
                self._footers[str(post.id)] = footer
        return found[::-1]

    def _sent(self, post: discord.Message) -> bool:
        """Says whether a post is a reply or a digest of any process. The answers to commands are silent."""
        return post.author.id == self._api.user.id and is_written(post) and not post.flags.suppress_notifications


def _footer(request_id: str) -> str:
    return _FOOTER.format(request_id.removeprefix(DIGEST)) if request_id.startswith(DIGEST) else ""


def without_previews(message: Mapping[str, Any]) -> MultipartParameters:
    """Builds the body of an edit that pings nobody, and makes Discord fetch no link."""
    flags, nobody = discord.MessageFlags(suppress_embeds=True), discord.AllowedMentions.none()
    return handle_message_parameters(**message, flags=flags, allowed_mentions=nobody)


async def _edit(channel: discord.PartialMessageable, post_id: int, text: str) -> None:
    """`PartialMessage.edit` cannot turn link previews off."""
    with without_previews({"content": text}) as body:
        await channel._state.http.edit_message(channel.id, post_id, params=body)


async def _send(channel: discord.PartialMessageable, text: str, nonce: str, question: int | None) -> discord.Message:
    """discord.py sends `enforce_nonce` with every nonce."""
    if question:
        reference = discord.MessageReference(message_id=question, channel_id=channel.id, fail_if_not_exists=False)
        with ignoring(discord.HTTPException, codes.REPLY_NEEDS_HISTORY):
            return await channel.send(text, nonce=nonce, reference=reference, suppress_embeds=True)
    return await channel.send(text, nonce=nonce, suppress_embeds=True)
