"""Posts replies, digests and other posts so that sending one twice shows it once."""

import hashlib
import logging
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import discord
from cachetools import FIFOCache

from adapters.discord import api as codes
from adapters.discord import own_posts, posts
from adapters.discord.api import Api, RefusedError
from adapters.discord.buttons import view
from adapters.discord.link_labels import with_working_links
from adapters.discord.messages import components
from adapters.discord.places import channel_of, channel_or_parent, guild_of, place_of
from adapters.discord.posting import edit_message, posting, send_message
from adapters.discord.setup import MAKE_MENTIONABLE
from adapters.refusals import ignoring
from bot.domain.commands import Button, Post
from bot.domain.errors import PlatformError
from bot.domain.notices import DIGEST_MARK
from bot.domain.places import Place
from bot.domain.ports import digest_window
from bot.domain.text.splitting import split

log = logging.getLogger(__name__)

_KNOWN_POSTS = 1000
_MAX_TAGS = 5  # A forum post takes no more.
_MAX_REPOSTS = 20  # A part can be deleted and posted anew so often in the few minutes that a nonce lasts.


class DiscordSender:
    edit_interval = 1.2  # A channel takes 5 edits in 5 s.

    def __init__(self, api: Api, share: float) -> None:
        """`share` is this process's part of the 50 requests a second that Discord allows a bot."""
        self.edits_per_second = 20.0 * share
        self._api = api
        self._deleted: deque[int] = deque(maxlen=_KNOWN_POSTS)
        self._footers = FIFOCache[str, str](_KNOWN_POSTS)  # An edit of a post must keep its footer.

    def split(self, text: str) -> list[str]:
        room = posts.MESSAGE_CHARACTERS - (posts.DIGEST_FOOTER_ROOM if text.startswith(DIGEST_MARK) else 0)
        return split(with_working_links(text), room)

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        return await self.post_with_buttons(place, text, request_id, part, ())

    async def post_with_buttons(
        self, place: Place, text: str, request_id: str, part: int, buttons: Sequence[Button]
    ) -> str:
        footer = posts.digest_footer(request_id)
        text = posts.without_footer(text) + footer
        message = {"content": text, "view": view(buttons)}
        key = place.session + request_id if footer else request_id  # Other digests may be due at the same time.
        async with posting(self._api, place) as channel:
            for attempt in range(_MAX_REPOSTS):
                nonce = _nonce(f"{key}:{part}:{attempt}")
                with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                    post = await send_message(channel, message, nonce, None if part or footer else int(request_id))
                    # A known nonce gives back the earlier post, which may be a draft, or deleted.
                    if post.id not in self._deleted:
                        if post.content.strip() != text.strip() or bool(components(post)) != bool(buttons):
                            await edit_message(channel, post.id, message)
                        if footer:
                            self._footers[str(post.id)] = footer
                        return str(post.id)
        raise PlatformError("the reply was deleted each time that it was posted")

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        text = posts.without_footer(text) + self._footers.get(post_id, "")
        async with posting(self._api, place) as channel:
            with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                await edit_message(channel, int(post_id), {"content": text, "view": None})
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
                    return str((await send_message(channel, message, nonce, replied, files)).id)
            return str((await send_message(channel, message, nonce, replied)).id)

    async def find(self, place: Place, key: str, since: float) -> str | None:
        return await own_posts.find_post(self._api, place, posts.footer_for(key), since)

    async def replace(self, place: Place, post_id: str, post: Post) -> bool:
        """The old files go too, since one of them may hold the old text."""
        async with posting(self._api, place) as channel:
            with ignoring(discord.NotFound, codes.UNKNOWN_MESSAGE):
                footer = ""
                with suppress(discord.Forbidden):  # Where the bot cannot read its posts, it needs no footer.
                    footer = posts.footer_of(await channel.fetch_message(int(post_id)))
                message, files = posts.layout(post, footer)
                await edit_message(channel, int(post_id), message | {"attachments": list(map(posts.upload, files))})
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
        if not (window := digest_window(request_id)):
            return await own_posts.find_reply(self._api, place, int(request_id))
        found = await own_posts.find_digest(self._api, place, window, footer := posts.digest_footer(request_id))
        self._footers.update(dict.fromkeys(found, footer))
        return found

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


def _nonce(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
