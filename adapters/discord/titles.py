"""Finds the message that carries a thread's title.

That is a forum post's first message, the root of a thread that was started from a message, or else the message that
the thread's owner wrote while making it.
"""

from collections.abc import Iterable
from dataclasses import replace

import discord

from adapters.discord.connection import Json
from adapters.discord.places import ChannelInfo, Places, info_of
from bot.domain.messages import Naming

_OPENING_MILLISECONDS = 5000  # Discord's app makes a thread and sends its first message in one step.
_HAS_THREAD = discord.MessageFlags.has_thread.flag


def opened_thread(message: discord.Message, places: Places) -> ChannelInfo | None:
    """Returns None if the message opens no thread, or if that thread is not known."""
    if message.thread:
        return info_of(message.thread)
    thread_id = _may_open(message)
    if not (thread_id and message.guild and (info := places.info(message.guild.id, thread_id))):
        return None
    return info if thread_id == message.id or info.opener_id == message.author.id else None


def naming_of(thread: ChannelInfo, message: discord.Message, places: Places) -> Naming | None:
    if not (naming := places.rename_to(int(thread.place.root_id), thread.title) or thread.naming):
        return None
    edited_since = message.edited_at and message.edited_at.timestamp() > naming.time
    return replace(naming, before_edit=bool(edited_since) and message.id != message.channel.id)


def unknown_thread(message: discord.Message, places: Places) -> int | None:
    """Returns the id of a thread that must be fetched before `opened_thread` can tell."""
    thread_id = None if message.thread else _may_open(message)
    return thread_id if thread_id and message.guild and not places.info(message.guild.id, thread_id) else None


def is_default(title: str, message: discord.Message, texts: Iterable[str]) -> bool:
    """Says whether a thread is named by its message's first words, as Discord suggests. A post never is."""
    start = title.rstrip(".… ")
    return message.id != message.channel.id and any(" ".join(text.split()).startswith(start) for text in texts)


def may_have_title(channel_id: int, message_id: int, data: Json) -> bool:
    """Rules out most messages before they are parsed."""
    return "thread" in data or bool(data.get("flags", 0) & _HAS_THREAD) or _is_early(channel_id, message_id)


def _is_early(channel_id: int, message_id: int) -> bool:
    return 0 <= (message_id >> 22) - (channel_id >> 22) <= _OPENING_MILLISECONDS


def _may_open(message: discord.Message) -> int | None:
    if message.id == message.channel.id or message.flags.has_thread:
        return message.id
    return message.channel.id if _is_early(message.channel.id, message.id) and not message.author.bot else None
