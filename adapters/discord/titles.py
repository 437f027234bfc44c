"""Which message carries a thread's title.

That is a forum post's first message, the root of a thread that was started from a message, or else the message that
the thread's owner wrote while making it.
"""

from collections.abc import Iterable

import discord

from adapters.discord.places import Places

_OPENING_MILLISECONDS = 5000  # Discord's app makes a thread and sends its first message in one step


def thread_name(message: discord.Message, places: Places) -> str:
    """The name of the thread that a message opens. Empty if it opens none, or if that thread is not known."""
    if message.thread:
        return message.thread.name
    thread_id = _may_open(message)
    if not (thread_id and message.guild and (info := places.info(message.guild.id, thread_id))):
        return ""
    return info.title if thread_id == message.id or info.opener_id == message.author.id else ""


def unknown_thread(message: discord.Message, places: Places) -> int | None:
    """The id of a thread that must be fetched before `thread_name` can tell."""
    thread_id = None if message.thread else _may_open(message)
    return thread_id if thread_id and message.guild and not places.info(message.guild.id, thread_id) else None


def is_default(title: str, message: discord.Message, texts: Iterable[str]) -> bool:
    """Whether a thread may be named by its message's first words, as Discord suggests. A post never is.

    After an edit there is no telling, and the name must not bring back words that were taken out.
    """
    start = title.rstrip(".… ")
    repeats = message.edited_at or any(" ".join(text.split()).startswith(start) for text in texts)
    return message.id != message.channel.id and bool(repeats)


def _may_open(message: discord.Message) -> int | None:
    if message.id == message.channel.id or message.flags.has_thread:
        return message.id
    soon = 0 <= (message.id >> 22) - (message.channel.id >> 22) <= _OPENING_MILLISECONDS
    return message.channel.id if soon and not message.author.bot else None
