"""Reads DiscordChatExporter's JSON, in which a file holds one channel, thread or DM."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

from adapters.discord.content import POST_FOOTER, Content, text_of
from adapters.discord.markup import Names, readable
from adapters.importers import records
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Item, Record, as_record, composed, flag_in, id_in, keyword_in, located, text_in
from adapters.importers.times import parse_time
from bot.domain.commands import command_words
from bot.domain.errors import InputError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place, parse_session

KEYS = frozenset({"guild", "channel", "messages"})
OPENING = re.compile(rb'\{\s*"guild": ?\{[^{}]*\},\s*"channel": ?\{[^{}]*\},\s*"dateRange":')
# The exporter writes a type's number where it has no name for it.
_DMS = ("directtextchat", "directgrouptextchat", "1", "3")
_PUBLIC_THREADS = ("guildpublicthread", "guildnewsthread", "10", "11")
_PRIVATE_THREADS = ("guildprivatethread", "12")
_CHANNELS = ("guildtextchat", "guildvoicechat", "guildnews", "guildstagevoice", "guildforum", "0", "2", "5", "13", "15")
_WRITTEN = ("default", "reply", "0", "19", "20", "23")  # The last two are an app's answers to its commands.
_WRITER = "DiscordChatExporter"
_LATER_PART = re.compile(r"\[part \d+\]")  # The exporter numbers each part but the first, only in the file's name.
_DISCORD_EPOCH = 1_420_070_400

OpenStream = Callable[[], AbstractContextManager[JsonStream]]
_Fields = dict[str, tuple[str, Any]]  # Each value comes with its line.


class _Head(NamedTuple):
    place: Place
    name: str
    from_start: bool  # No date range cuts off the first messages.


def read(open_stream: OpenStream, file_name: str) -> Iterator[Item]:
    opener = None
    for head, where, value in _messages(open_stream):
        with located(where, _WRITER):
            message = as_record(value)
            message_id = id_in(message, "id", required=True)
            if opener is None:
                opener = _opener(open_stream, head, message_id, file_name)
            found = _entry(head, message, opens=message_id == opener)
        yield where, found


def _opener(open_stream: OpenStream, head: _Head, first_id: str, file_name: str) -> str:
    """Returns the id of the message that takes a thread's title: its root, or else the first that somebody wrote."""
    if not head.place.parent:
        return ""
    root = head.place.session.rpartition(":")[2]
    if first_id == root or not head.from_start or _LATER_PART.search(file_name):
        return root
    oldest = ""
    for _, where, value in _messages(open_stream):  # A file may have its newest message first.
        with located(where, _WRITER):
            if (message_id := id_in(as_record(value), "id")) == root:
                return root
            older = not oldest or (len(message_id), message_id) < (len(oldest), oldest)
            if older and isinstance(_entry(head, value), Entry):
                oldest = message_id
    return oldest


def _messages(open_stream: OpenStream, known: _Fields | None = None) -> Iterator[tuple[_Head, str, Any]]:
    """Reads the file twice if another tool has put the messages before the fields that name their channel."""
    fields, head, skipped = known or {}, None, False
    with open_stream() as stream:
        for key in stream.keys():  # noqa: SIM118
            if key != "messages":
                fields[key] = stream.where, stream.value()
            elif skipped := skipped or (known is None and not ("guild" in fields and "channel" in fields)):
                stream.skip()
            else:
                head = _head(fields)
                for where, value in stream.items():
                    yield head, where, value
        if skipped:
            yield from _messages(open_stream, fields)
        stream.end()
    if not (head or skipped):
        raise InputError('a DiscordChatExporter file has a list of "messages", and this one has none')


def _head(fields: _Fields) -> _Head:
    if not ("guild" in fields and "channel" in fields):
        raise InputError('a DiscordChatExporter file names its "guild" and "channel", and this one does not')
    with located(fields["channel"][0]):
        channel = as_record(fields["channel"][1], '"channel"')
        place, name = _place(as_record(fields["guild"][1], '"guild"'), channel), text_in(channel, "name")
    where, dates = fields.get("dateRange", ("", None))
    if not (place.parent and isinstance(dates, dict) and dates.get("after")):
        return _Head(place, name, True)
    created = _DISCORD_EPOCH + (int(id_in(channel, "id")) >> 22) / 1000  # An id begins with its time.
    with located(where):
        return _Head(place, name, parse_time(id_in(dates, "after")) <= created)


def _place(guild: Record, channel: Record) -> Place:
    kind, guild_id = keyword_in(channel, "type"), id_in(guild, "id", required=True)
    channel_id = id_in(channel, "id", required=True)
    if kind in _DMS or guild_id in ("0", "@me"):
        return parse_session(f"discord:dm:{channel_id}")
    session = f"discord:{guild_id}:{channel_id}"
    if kind in _CHANNELS:
        return parse_session(session)
    if kind not in _PUBLIC_THREADS + _PRIVATE_THREADS:
        raise InputError(f"the channel's type {kind[:40]!r} is not that of a text channel, a thread or a DM")
    # The exporter gives a thread's channel as its "category".
    parent = f"discord:{guild_id}:{id_in(channel, 'categoryId', required=True)}"
    return parse_session(session, parent, kind in _PRIVATE_THREADS)


def _entry(head: _Head, message: Record, *, opens: bool = False) -> Entry | str:
    """The message that `opens` a thread takes the thread's name as its title."""
    place, name, _ = head
    message_id = id_in(message, "id", required=True)
    if (keyword_in(message, "type") or "default") not in _WRITTEN:
        return records.FROM_SYSTEM
    author = _author(message.get("author"))
    if "content" not in message:
        raise InputError('"content" is missing')
    if author.is_bot and POST_FOOTER.search(text_in(message, "content")):
        return "a post of this bot's that is no reply"
    mentions = message.get("mentions")
    mentioned = [_author(user) for user in mentions] if isinstance(mentions, list) else []
    names, content = _names(place, name, message, [author, *mentioned]), _content(message)
    typed = text_of(Content(content.typed), names, with_embeds=False)
    if any(command_words(rest) is not None for rest in (typed, *(_after_mention(typed, user) for user in mentioned))):
        return records.COMMAND
    text = text_of(content, names, with_embeds=author.is_bot)
    title = " ".join(readable(name, names).split()) if opens else ""
    # A forum post's title is typed apart from its text. Other threads are often named by their first words.
    if (
        title
        and not place.session.endswith(f":{message_id}")
        and " ".join(text.split()).startswith(title.rstrip(".… "))
    ):
        title = ""
    said = _said(message_id, author, message, f"{title}\n{text}" if title and text else title or text, title)
    reference = as_record(message.get("reference") or {}, '"reference"')
    if message.get("forwardedMessage"):
        forward = as_record(message["forwardedMessage"], '"forwardedMessage"')
        words = text_of(_content(forward), names, with_embeds=True)
        forward = {**forward, "timestamp": forward.get("timestamp") or message["timestamp"]}
        said = replace(said, forwards=(_said(id_in(reference, "messageId"), Author("", ""), forward, words),))
    elif reference and keyword_in(reference, "type") not in ("forward", "1"):
        said = replace(said, reply_to=id_in(reference, "messageId") or None)
    return records.entry_of(place, said)


def _said(message_id: str, author: Author, message: Record, text: str, title: str = "") -> Said:
    time, edited = parse_time(id_in(message, "timestamp", required=True)), id_in(message, "timestampEdited")
    files = tuple(records.absent_file(text_in(file, "fileName") or "file") for file in message.get("attachments") or ())
    return Said(message_id, author, text, time, parse_time(edited) if edited else 0.0, attachments=files, title=title)


def _content(message: Record) -> Content:
    """The exporter writes no polls and no components."""
    stickers = [text_in(sticker, "name") for sticker in message.get("stickers") or ()]
    return Content(text_in(message, "content"), message.get("embeds") or (), stickers)


def _names(place: Place, name: str, message: Record, users: list[Author]) -> Names:
    """Finds names for the ids that `--markdown false` leaves in the text."""
    people = {user.id: user.name for user in users}
    members = [message["author"], *(message.get("mentions") or ())]
    roles = {id_in(role, "id"): text_in(role, "name") for user in members for role in user.get("roles") or ()}
    return Names(
        lambda key: people.get(str(key)),
        lambda key: roles.get(str(key)),
        lambda key: name if place.session.endswith(f":{key}") else None,
    )


def _author(value: object) -> Author:
    user = as_record(value, '"author"')
    user_id = id_in(user, "id", required=True)
    return Author(user_id, composed(id_in(user, "nickname") or id_in(user, "name") or user_id), flag_in(user, "isBot"))


def _after_mention(text: str, user: Author) -> str:
    return text.lstrip().removeprefix(f"@{user.name}").lstrip(",:") if user.is_bot else text
