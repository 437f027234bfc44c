"""Posts replies, digests and other posts so that sending one twice shows it once.

No post has link previews: a model can be talked into writing remembered text into a URL, which a preview would fetch.
"""

import hashlib
import logging
import re
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import discord
from cachetools import FIFOCache
from discord.http import MultipartParameters, handle_message_parameters

from adapters.discord import api as codes
from adapters.discord import posts
from adapters.discord.api import Api, RefusedError
from adapters.discord.buttons import view
from adapters.discord.link_labels import with_working_links
from adapters.discord.messages import components, is_written, replied_id
from adapters.discord.places import channel_of, channel_or_parent, guild_of, messageable, place_of
from adapters.discord.setup import MAKE_MENTIONABLE
from adapters.refusals import ignoring
from bot.domain.commands import Button, File, Post
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.notices import DIGEST_MARK
from bot.domain.places import Place
from bot.domain.ports import digest_window
from bot.domain.text.splitting import split
from bot.domain.turns import DIGEST

log = logging.getLogger(__name__)

_CLOCK_DIFFERENCE = 600  # Our clock may be so many seconds ahead of Discord's.
_SEARCHED_MESSAGES = 1000  # A reply is looked for among so many messages after its question.
_SEARCHED_FOR_DIGEST = 5000  # A digest may have been posted hours after it was due.
# A post keeps no hidden field, so each part of a digest ends with a small line that says whose it is.
_FOOTER = "\n-# Digest of <t:{}:f>"
_ANY_FOOTER = re.compile(_FOOTER.format("[0-9]+") + r"\Z")
_FOOTER_ROOM = len(_FOOTER.format(10**10))
_EPOCH = discord.utils.DISCORD_EPOCH // 1000  # No id stands for an earlier time.
_KNOWN_POSTS = 1000
_MAX_TAGS = 5  # A forum post takes no more.
_MAX_REPOSTS = 20  # A part can be deleted and posted anew so often in the few minutes that a nonce lasts.
_REASONS = {
    codes.UNKNOWN_CHANNEL: "the channel is gone",
    codes.MISSING_ACCESS: "the bot lacks the View Channel permission",
    codes.DMS_CLOSED: "the member does not take DMs from the bot",
    codes.NOT_A_TEXT_CHANNEL: "the channel is a forum or a category, which takes no messages",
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
        room = posts.MESSAGE_CHARACTERS - (_FOOTER_ROOM if text.startswith(DIGEST_MARK) else 0)
        return split(with_working_links(text), room)

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        return await self.post_with_buttons(place, text, request_id, part, ())

    async def post_with_buttons(
        self, place: Place, text: str, request_id: str, part: int, buttons: Sequence[Button]
    ) -> str:
        footer = _footer(request_id)
        text = posts.without_footer(text) + footer
        message = {"content": text, "view": view(buttons)}
        key = place.session + request_id if footer else request_id  # Other digests may be due at the same time.
        async with posting(self._api, place) as channel:
            for attempt in range(_MAX_REPOSTS):
                nonce = _nonce(f"{key}:{part}:{attempt}")
                with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                    post = await _send(channel, message, nonce, None if part or footer else int(request_id))
                    # A known nonce gives back the earlier post, which may be a draft, or deleted.
                    if post.id not in self._deleted:
                        if post.content.strip() != text.strip() or bool(components(post)) != bool(buttons):
                            await _edit(channel, post.id, message)
                        if footer:
                            self._footers[str(post.id)] = footer
                        return str(post.id)
        raise PlatformError("the reply was deleted each time that it was posted")

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        text = posts.without_footer(text) + self._footers.get(post_id, "")
        async with posting(self._api, place) as channel:
            with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                await _edit(channel, int(post_id), {"content": text, "view": None})
                return True
        return False

    async def send(self, place: Place, post: Post, key: str) -> str:
        """It is not silent, since a silent post would reach nobody's device."""
        message, files = posts.layout(post, posts.footer_for(key))
        message["allowed_mentions"] = posts.allowed_mentions(post)
        nonce, replied = _nonce(f"{place.session}:{key}"), int(post.reply_to) if post.reply_to.isdecimal() else None
        self._warn_of_unmentionable_roles(place, post)
        async with posting(self._api, place) as channel:
            if files:
                with ignoring(discord.Forbidden, codes.MISSING_PERMISSIONS):  # The text is worth posting without them.
                    return str((await _send(channel, message, nonce, replied, files)).id)
            return str((await _send(channel, message, nonce, replied)).id)

    async def find(self, place: Place, key: str, since: float) -> str | None:
        """The send was usually tried just after `since`, or else just now, so a long history is read at both ends."""
        after, footer = datetime.fromtimestamp(max(since - _CLOCK_DIFFERENCE, _EPOCH), UTC), posts.footer_for(key)
        for oldest_first in (True, False):
            read = 0
            async with posting(self._api, place) as channel:
                async for post in channel.history(limit=_SEARCHED_MESSAGES, after=after, oldest_first=oldest_first):
                    read += 1
                    if self._is_own(post) and posts.footer_of(post) == footer:
                        return str(post.id)
            if read < _SEARCHED_MESSAGES:
                break
        return None

    async def replace(self, place: Place, post_id: str, post: Post) -> bool:
        """The old files go too, since one of them may hold the old text."""
        async with posting(self._api, place) as channel:
            with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                footer = ""
                with suppress(discord.Forbidden):  # Where the bot cannot read its posts, it needs no footer.
                    footer = posts.footer_of(await channel.fetch_message(int(post_id)))
                message, files = posts.layout(post, footer)
                await _edit(channel, int(post_id), message | {"attachments": list(map(posts.upload, files))})
                return True
        return False

    def _warn_of_unmentionable_roles(self, place: Place, post: Post) -> None:
        channel = channel_or_parent(self._api.guild(guild_of(place.session)), channel_of(place.channel))
        if channel and channel.guild.me and not channel.permissions_for(channel.guild.me).mention_everyone:
            for one in post.pings:
                if one.kind == "role" and (role := channel.guild.get_role(int(one.id))) and not role.mentionable:
                    log.warning("Role %s in %s gets no ping: %s", role.id, place.server, MAKE_MENTIONABLE)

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
        """Says whether a post is a reply or a digest of any process."""
        return self._is_own(post) and not posts.footer_of(post)

    def _is_own(self, post: discord.Message) -> bool:
        """The answers to commands are silent, and are left out because they may quote members."""
        return post.author.id == self._api.user.id and is_written(post) and not post.flags.suppress_notifications


def _nonce(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=12).hexdigest()


def _footer(request_id: str) -> str:
    return _FOOTER.format(request_id.removeprefix(DIGEST)) if request_id.startswith(DIGEST) else ""


def without_previews(message: Mapping[str, Any]) -> MultipartParameters:
    """Builds the body of an edit that pings nobody, and makes Discord fetch no link."""
    flags, nobody = discord.MessageFlags(suppress_embeds=True), discord.AllowedMentions.none()
    return handle_message_parameters(**message, flags=flags, allowed_mentions=nobody)


async def _edit(channel: discord.PartialMessageable, post_id: int, message: Mapping[str, Any]) -> None:
    """`PartialMessage.edit` cannot turn link previews off."""
    with without_previews(message) as body:
        await channel._state.http.edit_message(channel.id, post_id, params=body)


async def _send(
    channel: discord.PartialMessageable,
    message: Mapping[str, Any],
    nonce: str,
    question: int | None,
    files: Sequence[File] = (),
) -> discord.Message:
    """discord.py sends `enforce_nonce` with every nonce."""

    async def send(**more: Any) -> discord.Message:
        uploads = {"files": list(map(posts.upload, files))} if files else {}
        return await channel.send(**{**message, **uploads, **more}, nonce=nonce, suppress_embeds=True)

    if question:
        reference = discord.MessageReference(message_id=question, channel_id=channel.id, fail_if_not_exists=False)
        with ignoring(discord.HTTPException, codes.REPLY_NEEDS_HISTORY):
            return await send(reference=reference)
    return await send()
