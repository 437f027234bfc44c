"""Reads DiscordChatExporter's JSON, in which a file holds one channel, thread or DM."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from adapters.importers.discord_message import entry
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Item, Record, as_record, expecting_format, id_in, keyword_in, located, text_in
from adapters.importers.times import parse_time
from bot.domain.errors import InputError
from bot.domain.messages import Entry
from bot.domain.places import Place, parse_session

KEYS = frozenset({"guild", "channel", "messages"})
OPENING = re.compile(rb'\{\s*"guild": ?\{[^{}]*\},\s*"channel": ?\{[^{}]*\},\s*"dateRange":')
# The exporter writes a type's number where it has no name for it.
_DMS = ("directtextchat", "directgrouptextchat", "1", "3")
_PUBLIC_THREADS = ("guildpublicthread", "guildnewsthread", "10", "11")
_PRIVATE_THREADS = ("guildprivatethread", "12")
_CHANNELS = ("guildtextchat", "guildvoicechat", "guildnews", "guildstagevoice", "guildforum", "0", "2", "5", "13", "15")
_WRITER = "DiscordChatExporter"
_LATER_PART = re.compile(r"\[part \d+\]")  # The exporter numbers each part but the first, only in the file's name.
_DISCORD_EPOCH = 1_420_070_400

OpenStream = Callable[[], AbstractContextManager[JsonStream]]


class _Head(NamedTuple):
    place: Place
    name: str
    from_start: bool  # No date range cuts off the first messages.


def read(open_stream: OpenStream, file_name: str) -> Iterator[Item]:
    opener = None
    for head, where, value in _messages(open_stream):
        with located(where), expecting_format(_WRITER):
            message = as_record(value)
            message_id = id_in(message, "id", required=True)
            if opener is None:
                opener = _opener(open_stream, head, message_id, file_name)
            found = entry(head.place, head.name, message, opens=message_id == opener)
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
        with located(where), expecting_format(_WRITER):
            if (message_id := id_in(as_record(value), "id")) == root:
                return root
            older = not oldest or (len(message_id), message_id) < (len(oldest), oldest)
            if older and isinstance(entry(head.place, head.name, value), Entry):
                oldest = message_id
    return oldest


def _messages(open_stream: OpenStream) -> Iterator[tuple[_Head, str, Any]]:
    fields, head = {}, None
    with open_stream() as stream:
        for key in stream.keys():  # noqa: SIM118
            if key != "messages":
                fields[key] = stream.where, stream.value()
                continue
            head = _head(fields if "guild" in fields and "channel" in fields else _fields(open_stream))
            for where, value in stream.items():
                yield head, where, value
        stream.end()
    if head is None:
        raise InputError('a DiscordChatExporter file has a list of "messages", and this one has none')


def _fields(open_stream: OpenStream) -> dict[str, tuple[str, Any]]:
    """Reads all fields but the messages, each with its line, since another tool may have reordered the keys."""
    fields = {}
    with open_stream() as stream:
        for key in stream.keys():  # noqa: SIM118
            if key == "messages":
                stream.skip()
            else:
                fields[key] = stream.where, stream.value()
    return fields


def _head(fields: dict[str, tuple[str, Any]]) -> _Head:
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
