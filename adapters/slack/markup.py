"""Turns Slack's message markup into text that people and models can read. Imports no SDK."""

import re
from collections.abc import Mapping
from xml.sax.saxutils import escape as escape
from xml.sax.saxutils import unescape  # Slack escapes only & < >, so `html` would spoil `&copy=1` in a link.

from adapters.slack import blocks
from adapters.slack.blocks import Json

SLACKBOT = "USLACKBOT"
_TOKEN_OR_ENTITY = re.compile(r"<([^<>|\n]+)(?:\|([^<>]*))?>|&(amp|lt|gt);")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(//)?", re.IGNORECASE)
_PERSON = re.compile(r"<@(\w+)[|>]")
_CHANNEL = re.compile(r"<#(\w+)[|>]")
_GROUP = re.compile(r"<!(here|channel|everyone|group|subteam\^\w+)[|>]")
_PLAIN_CONTENT = frozenset(
    {"message", "bot_message", "file_comment", "file_mention", "file_share", "me_message", "thread_broadcast"}
)
_PREVIEW = ("from_url", "original_url", "app_unfurl_url", "is_app_unfurl", "is_msg_unfurl", "is_share")


def readable(text: str, users: Mapping[str, str], channels: Mapping[str, str]) -> str:
    """Gives names for mentions, plain links, and `&`, `<` and `>` as typed. `users` and `channels` are keyed by id."""

    def show(match: re.Match[str]) -> str:
        if match[3]:
            return unescape(match[0])
        target, label = unescape(match[1]), unescape(match[2] or "")
        prefix, name = target[0], target[1:]
        if prefix == "@":
            return "@" + (users.get(name) or label or name)
        if prefix == "#":
            return "#" + (channels.get(name) or label or name)
        if prefix == "!":
            return _special(name, label)
        return _link(target, label) if _SCHEME.match(target) else unescape(match[0])

    return _TOKEN_OR_ENTITY.sub(show, text)


def mentioned_people(text: str) -> set[str]:
    return set(_PERSON.findall(text))


def mentioned_channels(text: str) -> set[str]:
    return set(_CHANNEL.findall(text))


def mentions_group(text: str) -> bool:
    return bool(_GROUP.search(text))


def without_leading_mention(text: str, user_id: str) -> str:
    return re.sub(rf"\A(\s*<@{re.escape(user_id)}(\|[^<>]*)?>[,:]?)+\s*", "", text)


def is_content(message: Json) -> bool:
    """Tells people's and apps' messages from Slack's own, such as joins, topic changes and tombstones."""
    written = (message.get("subtype") or "message") in _PLAIN_CONTENT and not message.get("is_hidden_by_limit")
    return written and bool(message.get("ts")) and bool(writer(message) or is_from_app(message))


def writer(message: Json) -> str:
    return str(_comment(message).get("user") or message.get("user") or "")


def is_from_app(message: Json) -> bool:
    """An app may post for itself or for a person, and both count."""
    return bool(message.get("bot_id")) or message.get("subtype") == "bot_message" or message.get("user") == SLACKBOT


def markup(message: Json) -> str:
    """Returns all that the author wrote, still in Slack's markup. Previews and shared messages are left out."""
    if words := _comment(message).get("comment"):
        file = message.get("file") or {}
        return f"[comment on {escape(str(file.get('name') or file.get('title') or 'a file'))}] {words}"
    lines = _body(message)
    for attachment in message.get("attachments") or ():
        if not any(attachment.get(key) for key in _PREVIEW):
            lines += [*attachment_text(attachment), *blocks.lines(attachment.get("blocks"))] or [fallback(attachment)]
    return "\n".join(filter(None, lines))


def attachment_text(attachment: Json) -> list[str]:
    lines = [attachment.get(key) for key in ("pretext", "title", "title_link", "text")]
    for field in attachment.get("fields") or ():
        lines.append(": ".join(str(field[key]) for key in ("title", "value") if field.get(key)))
    return [str(line) for line in lines if line]


def fallback(attachment: Json) -> str:
    return str(attachment.get("fallback") or "").removeprefix("[no preview available]")


def _comment(message: Json) -> Json:
    comment = message.get("comment") if message.get("subtype") == "file_comment" else None
    return comment if isinstance(comment, dict) else {}


def _body(message: Json) -> list[str]:
    text, layout = str(message.get("text") or ""), message.get("blocks") or []
    if text and not is_from_app(message):
        # `text` repeats what a person typed, with its formatting, but holds none of the other blocks.
        typed = [block for block in layout if block.get("type") == "rich_text"]
        if typed and _contains_letters(text, "".join(blocks.typed_words(typed))):
            return [text, *blocks.lines([block for block in layout if block.get("type") != "rich_text"])]
    # Otherwise `text` is only the line for notifications, which may say the same or something more.
    body = "\n".join(filter(None, blocks.lines(layout)))
    prose = "".join(blocks.lines([block for block in layout if block.get("type") not in blocks.TABLES]))
    return [body] if prose and _letters(text) in _letters(prose) else [text, body]


def _contains_letters(text: str, words: str) -> bool:
    """Says whether the letters of `words` come in `text`, in their order."""
    rest = iter(text)
    return text == words or all(letter in rest for letter in _letters(words))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _special(name: str, label: str) -> str:
    if name.startswith("date^"):
        return label
    return "@" + (label or name.replace("subteam^", "group-")).removeprefix("@")


def _link(url: str, label: str) -> str:
    """Slack turns a typed `example.com` or mail address into a link whose label is what was typed."""
    if not label or label == url:
        return url
    bare = _SCHEME.sub("", url, count=1)
    if label in (bare, bare.rstrip("/")):
        return label
    return f"{label} ({url})"
