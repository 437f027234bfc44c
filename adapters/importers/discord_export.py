"""DiscordChatExporter's JSON: one channel, thread or DM a file."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from adapters.importers import records
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Item, Record, as_record, composed, flag_in, id_in, keyword_in, located, text_in
from adapters.importers.times import parse_time
from bot.commands.parse import command_words
from bot.errors import InputError
from bot.places import Place, parse_session
from bot.types import Author, Entry, Said

KEYS = ("guild", "messages")
# The exporter writes a type's number where it has no name for it.
_DMS = ("directtextchat", "directgrouptextchat", "1", "3")
_PUBLIC_THREADS = ("guildpublicthread", "guildnewsthread", "10", "11")
_PRIVATE_THREADS = ("guildprivatethread", "12")
_CHANNELS = ("guildtextchat", "guildvoicechat", "guildnews", "guildstagevoice", "guildforum", "0", "2", "5", "13", "15")
_WRITTEN = ("default", "reply", "0", "19")
_MENTION = re.compile(r"<@!?(\d+)>")  # left by `--markdown false`
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


def read(open_stream: Callable[[], AbstractContextManager[JsonStream]]) -> Iterator[Item]:
    with open_stream() as stream:
        place = _find_place(stream)
    with open_stream() as stream:
        keys = set()
        for key in stream.keys():  # noqa: SIM118
            keys.add(key)
            if key != "messages":
                stream.value()
                continue
            for where, value in stream.items():
                with located(where):
                    found = _entry(place, as_record(value))
                yield Item(where, found)
        stream.end()
    if "messages" not in keys:
        raise InputError('a DiscordChatExporter file has a list of "messages", and this one has none')


def _find_place(stream: JsonStream) -> Place:
    head = {}
    for key in stream.keys():  # noqa: SIM118
        if key == "messages":
            for _ in stream.items():
                pass
        else:
            where, head[key] = stream.where, stream.value()
        if "guild" in head and "channel" in head:
            with located(where):
                return _place(as_record(head["guild"], '"guild"'), as_record(head["channel"], '"channel"'))
    raise InputError('a DiscordChatExporter file names its "guild" and "channel", and this one does not')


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
    parent = f"discord:{guild_id}:{id_in(channel, 'categoryId', required=True)}"  # a thread's "category" is its channel
    return parse_session(session, parent, kind in _PRIVATE_THREADS)


def _entry(place: Place, message: Record) -> Entry | str:
    message_id = id_in(message, "id", required=True)
    if (keyword_in(message, "type") or "default") not in _WRITTEN:
        return records.FROM_SYSTEM
    author = _author(message.get("author"))
    if author.is_bot:
        return records.FROM_BOT
    if "content" not in message:
        raise InputError('"content" is missing')
    mentions = message.get("mentions")
    mentioned = [_author(user) for user in mentions] if isinstance(mentions, list) else []
    text = _readable(composed(text_in(message, "content")), mentioned)
    if any(command_words(rest) is not None for rest in (text, *(_after_mention(text, user) for user in mentioned))):
        return records.COMMAND
    if not text.strip():
        return records.NO_TEXT
    edited = id_in(message, "timestampEdited")
    reference = as_record(message.get("reference") or {}, '"reference"')
    reply_to = id_in(reference, "messageId") if keyword_in(reference, "type") not in ("forward", "1") else ""
    time = parse_time(id_in(message, "timestamp", required=True))
    return Entry(place, Said(message_id, author, text, time, parse_time(edited) if edited else 0.0, reply_to or None))


def _author(value: object) -> Author:
    user = as_record(value, '"author"')
    user_id = id_in(user, "id", required=True)
    return Author(user_id, composed(id_in(user, "nickname") or id_in(user, "name") or user_id), flag_in(user, "isBot"))


def _readable(text: str, mentioned: list[Author]) -> str:
    names = {user.id: user.name for user in mentioned}
    return _EMOJI.sub(r"\1", _MENTION.sub(lambda match: f"@{names.get(match[1], match[1])}", text))


def _after_mention(text: str, user: Author) -> str:
    return text.lstrip().removeprefix(f"@{user.name}").lstrip(",:") if user.is_bot else text
