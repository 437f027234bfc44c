"""Reads one message of a DiscordChatExporter file."""

from dataclasses import replace

from adapters.discord.content import Content, text_of
from adapters.discord.markup import Names, readable
from adapters.importers import records
from adapters.importers.records import Record, as_record, composed, flag_in, id_in, keyword_in, text_in
from adapters.importers.times import parse_time
from bot.domain.commands import command_words
from bot.domain.errors import InputError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place

_WRITTEN = ("default", "reply", "0", "19", "20", "23")  # The last two are an app's answers to its commands.


def entry(place: Place, name: str, message: Record, *, opens: bool = False) -> Entry | str:
    """`name` is the channel's or the thread's, and the title of the message that `opens` a thread."""
    message_id = id_in(message, "id", required=True)
    if (keyword_in(message, "type") or "default") not in _WRITTEN:
        return records.FROM_SYSTEM
    author = _author(message.get("author"))
    if "content" not in message:
        raise InputError('"content" is missing')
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
    return records.NO_TEXT if records.is_empty(said) else Entry(place, records.tidied(said))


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
