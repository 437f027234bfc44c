"""Extracts the content of a Slack message, for events, fetched history and exports. Imports no SDK."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from adapters.slack import markup
from adapters.slack.blocks import Json
from adapters.slack.markup import HIDDEN_CHANNEL as HIDDEN_CHANNEL
from bot.domain.commands import command_words
from bot.domain.messages import Attachment, Author, Said
from bot.domain.places import Place

_TIME = re.compile(r"\d{1,11}(\.\d+)?")


@dataclass(frozen=True, slots=True)
class User:
    name: str
    is_bot: bool
    updated: float = 0  # Slack last changed the user at this time.


@dataclass(frozen=True, slots=True)
class Lookups:
    """Holds what a message's ids stand for. The live bot asks Slack, and an export has lists."""

    users: Mapping[str, User]
    channels: Mapping[str, str]  # A name is HIDDEN_CHANNEL if some reader of the message cannot see the channel.
    attachment: Callable[[Json], Attachment]
    own_user: str = ""


def said(message: Json, lookups: Lookups, quote: Json | None = None) -> Said:
    """`quote` is the shared message that is stored by itself, and that this one then replies to."""
    raw = markup.without_leading_mention(markup.markup(message), lookups.own_user)
    names = {key: lookups.users[key].name for key in markup.mentioned_people(raw) if key in lookups.users}
    forwards: list[Said] = []
    for share in shares(message):
        if share != quote:
            forward = said(share, lookups)
            forwards += [replace(forward, forwards=()), *forward.forwards]
    return Said(
        id=str(message.get("ts") or ""),
        author=author(message, lookups.users, lookups.own_user),
        text=markup.readable(raw, names, lookups.channels),
        time=_time(message),
        edited=_time(message.get("edited") or {}),
        reply_to=quote["ts"] if quote else None,
        attachments=tuple(map(lookups.attachment, visible_files(message))),
        forwards=tuple(forwards),
    )


def author(message: Json, users: Mapping[str, User], own_user: str = "") -> Author:
    """An app that posts with a person's token leaves its `bot_id` too, so only the user's record tells them apart."""
    user_id = markup.writer(message)
    user = users.get(user_id)
    if user and message.get("subtype") != "bot_message" and user_id != markup.SLACKBOT:
        is_bot = user.is_bot
    else:
        is_bot = markup.is_from_app(message)
    app_name = message.get("username") or (message.get("bot_profile") or {}).get("name")
    name = (is_bot and app_name) or (user and user.name) or name_of(message.get("user_profile") or {})
    author_id = user_id or message.get("bot_id") or ("app" if is_bot else "")
    is_self = bool(own_user) and author_id == own_user
    return Author(author_id, str(name or author_id), is_bot or is_self, is_self)


def name_of(user: Json) -> str:
    profile = user.get("profile") or user
    names = profile.get("display_name"), profile.get("real_name"), user.get("real_name"), user.get("name")
    return str(next(filter(None, names), ""))


def shares(message: Json) -> list[Json]:
    """Returns the messages that it forwards. A pasted link to one is only a preview, and lacks `is_share`."""
    return [_as_message(attachment) for attachment in message.get("attachments") or () if attachment.get("is_share")]


def with_shares(message: Json) -> Iterator[Json]:
    yield message
    for share in shares(message):
        yield from with_shares(share)


def quote_in(message: Json, place: Place, own_user: str = "") -> Json | None:
    """Finds the first shared message that can be stored in `place` and still be erased if its original is deleted."""
    for share in shares(message):
        if not (isinstance(share["ts"], str) and _time(share) and (share["user"] or share["bot_id"])):
            continue
        channel = f"{place.server}:{share['channel']}"
        original = Place(f"{channel}:{share['thread_ts']}", channel) if share["thread_ts"] else Place(channel)
        is_command = command_words(markup.without_leading_mention(markup.markup(share), own_user)) is not None
        if not is_command and place.session in original.homes(share["ts"]):
            return share
    return None


def visible_files(message: Json) -> list[Json]:
    """Until 2018 a message had one `file`."""
    files = message.get("files") or ([message.get("file")] if message.get("subtype") == "file_share" else ())
    return [file for file in files if file and file.get("mode") not in ("tombstone", "hidden_by_limit")]


def file_name(file: Json) -> str:
    return str(file.get("name") or file.get("title") or "file")


def editable_parts(message: Json) -> list[object]:
    """Returns what an edit can change. A link preview or a new reply leaves that alone."""
    return [(markup.markup(part), [file.get("id") for file in visible_files(part)]) for part in with_shares(message)]


def _as_message(share: Json) -> Json:
    originals = [block.get("message") or {"blocks": [block]} for block in share.get("message_blocks") or ()]
    blocks = [block for original in originals for block in original.get("blocks") or ()]
    blocks += [block for block in share.get("blocks") or () if block not in blocks]
    author_id = str(share.get("author_id") or "")
    from_app = author_id.startswith("B")
    message = {
        "ts": share.get("ts"),
        "channel": share.get("channel_id"),
        "thread_ts": str(share.get("from_url") or "").partition("thread_ts=")[2].partition("&")[0],
        "user": "" if from_app else author_id,
        "bot_id": author_id if from_app else "",
        "user_profile": {"name": share.get("author_name") or share.get("author_subname")},
        "text": "\n".join(markup.attachment_text(share)),
        "blocks": blocks,
        "attachments": _first_list([share, *originals], "attachments"),
        "files": _first_list([share, *originals], "files"),
    }
    if not (message["text"] or blocks or message["attachments"] or message["files"]):
        message["text"] = markup.fallback(share)
    return message


def _first_list(holders: list[Json], key: str) -> list[Json]:
    return next((holder[key] for holder in holders if holder.get(key)), [])


def _time(record: Json) -> float:
    return float(record["ts"]) if _TIME.fullmatch(str(record.get("ts"))) else 0.0
