"""Makes the requests that send and edit a message, and explains why Discord refuses them.

No post has link previews: a model can be talked into writing remembered text into a URL, which a preview would fetch.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import discord
from discord.http import MultipartParameters, handle_message_parameters

from adapters.discord import api as codes
from adapters.discord import posts
from adapters.discord.api import Api, RefusedError
from adapters.discord.places import channel_of, channel_or_parent, guild_of, messageable
from adapters.refusals import ignoring
from bot.domain.commands import File
from bot.domain.errors import CannotPostError
from bot.domain.places import Place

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


def without_previews(message: Mapping[str, Any]) -> MultipartParameters:
    """Builds the body of an edit that pings nobody, and makes Discord fetch no link."""
    flags, nobody = discord.MessageFlags(suppress_embeds=True), discord.AllowedMentions.none()
    return handle_message_parameters(**message, flags=flags, allowed_mentions=nobody)


async def edit_message(channel: discord.PartialMessageable, post_id: int, message: Mapping[str, Any]) -> None:
    """`PartialMessage.edit` cannot turn link previews off."""
    with without_previews(message) as body:
        await channel._state.http.edit_message(channel.id, post_id, params=body)


async def send_message(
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
