"""DiscordChatExporter's JSON: one channel, thread or DM a file."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

from adapters.discord.content import Content, text_of
from adapters.discord.markup import Names
from adapters.importers import records
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Item, Record, as_record, composed, flag_in, id_in, keyword_in, located, text_in
from adapters.importers.times import parse_time
from bot.domain.commands import command_words
from bot.domain.errors import InputError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place, parse_session

KEYS = frozenset({"guild", "channel", "messages"})
# The exporter writes a type's number where it has no name for it.
_DMS = ("directtextchat", "directgrouptextchat", "1", "3")
_PUBLIC_THREADS = ("guildpublicthread", "guildnewsthread", "10", "11")
_PRIVATE_THREADS = ("guildprivatethread", "12")
_CHANNELS = ("guildtextchat", "guildvoicechat", "guildnews", "guildstagevoice", "guildforum", "0", "2", "5", "13", "15")
_WRITTEN = ("default", "reply", "0", "19")


def read(open_stream: Callable[[], AbstractContextManager[JsonStream]]) -> Iterator[Item]:
    with open_stream() as stream:
        place, name = _find_place(stream)
    with open_stream() as stream:
        keys = set()
        for key in stream.keys():  # noqa: SIM118
            keys.add(key)
            if key != "messages":
                stream.value()
                continue
            for where, value in stream.items():
                with located(where), records.expecting_format("DiscordChatExporter"):
                    found = _entry(place, name, as_record(value))
                yield Item(where, found)
        stream.end()
    if "messages" not in keys:
        raise InputError('a DiscordChatExporter file has a list of "messages", and this one has none')


def _find_place(stream: JsonStream) -> tuple[Place, str]:
    """The channel or thread, and its name."""
    head = {}
    for key in stream.keys():  # noqa: SIM118
        if key == "messages":
            for _ in stream.items():
                pass
        else:
            where, head[key] = stream.where, stream.value()
        if "guild" in head and "channel" in head:
            with located(where):
                channel = as_record(head["channel"], '"channel"')
                return _place(as_record(head["guild"], '"guild"'), channel), text_in(channel, "name")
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


def _entry(place: Place, name: str, message: Record) -> Entry | str:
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
    names, content = _names(place, name, message, [author, *mentioned]), _content(message)
    typed = text_of(Content(content.typed), names, with_embeds=False)
    if any(command_words(rest) is not None for rest in (typed, *(_after_mention(typed, user) for user in mentioned))):
        return records.COMMAND
    # The export does not tell a forum post from a thread, which is often named by its first words.
    if place.parent and place.session.endswith(f":{message_id}") and not typed.startswith(name):
        content = replace(content, title=name)
    said = _said(message_id, author, message, text_of(content, names, with_embeds=False))
    reference = as_record(message.get("reference") or {}, '"reference"')
    if message.get("forwardedMessage"):
        forward = as_record(message["forwardedMessage"], '"forwardedMessage"')
        words = text_of(_content(forward), names, with_embeds=True)
        forward = {**forward, "timestamp": forward.get("timestamp") or message["timestamp"]}
        said = replace(said, forwards=(_said(id_in(reference, "messageId"), Author("", ""), forward, words),))
    elif keyword_in(reference, "type") not in ("forward", "1"):
        said = replace(said, reply_to=id_in(reference, "messageId") or None)
    return records.NO_TEXT if records.is_empty(said) else Entry(place, records.tidied(said))


def _said(message_id: str, author: Author, message: Record, text: str) -> Said:
    time, edited = parse_time(id_in(message, "timestamp", required=True)), id_in(message, "timestampEdited")
    files = tuple(records.absent_file(text_in(file, "fileName") or "file") for file in message.get("attachments") or ())
    return Said(message_id, author, text, time, parse_time(edited) if edited else 0.0, attachments=files)


def _content(message: Record) -> Content:
    """The exporter writes no polls and no components."""
    stickers = [text_in(sticker, "name") for sticker in message.get("stickers") or ()]
    return Content(text_in(message, "content"), message.get("embeds") or (), stickers)


def _names(place: Place, name: str, message: Record, users: list[Author]) -> Names:
    """For the ids that `--markdown false` leaves."""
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
