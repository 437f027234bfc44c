"""Slack's message markup as text that people and models can read. Imports no SDK."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_TOKEN = re.compile(r"<([^<>|\n]+)(?:\|([^<>]*))?>")
_ENTITY = re.compile("&(amp|lt|gt);")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">"}
_TOKEN_OR_ENTITY = re.compile(f"{_TOKEN.pattern}|{_ENTITY.pattern}")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(//)?", re.IGNORECASE)
_PERSON = re.compile(r"<@(\w+)[|>]")
_CHANNEL = re.compile(r"<#(\w+)\|?>")
_GROUP = re.compile(r"<!(here|channel|everyone|group|subteam\^\w+)[|>]")
_PLAIN_CONTENT = frozenset({"message", "bot_message", "file_share", "me_message", "thread_broadcast"})


def readable(text: str, users: Mapping[str, str], channels: Mapping[str, str]) -> str:
    """Names for mentions, plain links, and `&`, `<` and `>` as typed. `users` and `channels` give names by id."""

    def show(match: re.Match[str]) -> str:
        if match[3]:
            return _ENTITIES[match[3]]
        target, label = unescape(match[1]), unescape(match[2] or "")
        sign, name = target[0], target[1:]
        if sign == "@":
            return "@" + (users.get(name) or label or name)
        if sign == "#":
            return "#" + (channels.get(name) or label or name)
        if sign == "!":
            return _special(name, label)
        return _link(target, label) if _SCHEME.match(target) else unescape(match[0])

    return _TOKEN_OR_ENTITY.sub(show, text)


def unescape(text: str) -> str:
    """Slack escapes these three characters and no others, so `&copy=1` in a link stays as it is."""
    return _ENTITY.sub(lambda match: _ENTITIES[match[1]], text)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mentioned_people(text: str) -> set[str]:
    return set(_PERSON.findall(text))


def unnamed_channels(text: str) -> set[str]:
    return set(_CHANNEL.findall(text))


def mentions_group(text: str) -> bool:
    return bool(_GROUP.search(text))


def without_leading_mention(text: str, user_id: str) -> str:
    return re.sub(rf"\A(\s*<@{re.escape(user_id)}(\|[^<>]*)?>[,:]?)+\s*", "", text)


def is_content(message: Mapping[str, Any]) -> bool:
    """Whether somebody wrote it: joins, topic changes, tombstones and the like are Slack's own."""
    return (message.get("subtype") or "message") in _PLAIN_CONTENT and bool(message.get("ts"))


def is_from_app(message: Mapping[str, Any]) -> bool:
    return bool(message.get("bot_id")) or message.get("subtype") == "bot_message" or message.get("user") == "USLACKBOT"


def markup(message: Mapping[str, Any]) -> str:
    """All that its author wrote in a message, still in Slack's markup. Previews and shared messages are left out."""
    text = str(message.get("text") or "")
    if not is_from_app(message):
        return text or "\n".join(_layout(message.get("blocks")))
    # With blocks, an app's `text` is only the line for notifications, which may say the same or something more.
    body = "\n".join(_layout(message.get("blocks")))
    lines = [body] if _letters(text) in _letters(body) else [text, body]
    for attachment in message.get("attachments") or ():
        if not any(attachment.get(key) for key in ("from_url", "original_url", "app_unfurl_url", "is_msg_unfurl")):
            lines += attachment_lines(attachment)
    return "\n".join(filter(None, lines))


def attachment_lines(attachment: Mapping[str, Any]) -> list[str]:
    lines = [attachment.get(key) for key in ("pretext", "title", "title_link", "text")]
    for field in attachment.get("fields") or ():
        lines.append(": ".join(str(field[key]) for key in ("title", "value") if field.get(key)))
    lines += _layout(attachment.get("blocks"))
    return [str(line) for line in lines if line] or [str(attachment.get("fallback") or "")]


def _layout(node: Any) -> Iterator[str]:
    """The lines of a tree of blocks, without its buttons and menus."""
    if isinstance(node, list):
        for child in node:
            yield from _layout(child)
    elif isinstance(node, dict) and node.get("type") not in ("actions", "input"):
        kind = node.get("type")
        if kind in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"):
            line = "".join(map(_inline, node.get("elements") or ()))
            yield f"```\n{line}\n```" if kind == "rich_text_preformatted" else line
        elif kind == "table":
            yield from (" | ".join(" ".join(_layout(cell)) for cell in row) for row in node.get("rows") or ())
        elif isinstance(node.get("text"), str):
            yield node["text"]
        else:
            yield from _layout([node.get(key) for key in ("title", "text", "fields", "elements")])


def _inline(element: Mapping[str, Any]) -> str:
    text = escape(str(element.get("text") or ""))
    match element.get("type"):
        case "user":
            return f"<@{element.get('user_id')}>"
        case "channel":
            return f"<#{element.get('channel_id')}>"
        case "usergroup":
            return f"<!subteam^{element.get('usergroup_id')}>"
        case "broadcast":
            return f"<!{element.get('range')}>"
        case "emoji":
            return f":{element.get('name')}:"
        case "link":
            return f"<{escape(str(element.get('url'))).replace('|', '%7C')}|{text}>"
    return text or escape(str(element.get("fallback") or ""))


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
