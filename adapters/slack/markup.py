"""Turns Slack's message markup into text that people and models can read. Imports no SDK."""

import re
from collections.abc import Mapping
from functools import partial
from urllib.parse import quote
from xml.sax.saxutils import escape as escape
from xml.sax.saxutils import unescape  # Slack escapes only & < >, so `html` would spoil `&copy=1` in a link.

from adapters.slack import blocks
from adapters.slack.blocks import Json
from bot.domain.mentions import Mention, MentionKind

SLACKBOT = "USLACKBOT"
HIDDEN_CHANNEL = "private-channel"
_URL_SAFE = "%/:?#@!$&'*+,;=[]"  # A space, bar or parenthesis would end a Markdown link or a table's cell.
_TOKEN_OR_ENTITY = re.compile(r"<([^<>|\n]+)(?:\|([^<>]*))?>|&(amp|lt|gt);")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(//)?", re.IGNORECASE)
_PERSON = re.compile(r"<@(\w+)[|>]")
_CHANNEL = re.compile(r"<#(\w+)[|>]")
_GROUP = re.compile(r"<!(here|channel|everyone|group|subteam\^\w+)[|>]")
_MENTION = re.compile(r"<(@|#|!subteam\^)(\w+)(?:\|[^<>]*)?>")
_MENTION_KINDS: dict[str, MentionKind] = {"@": "member", "#": "channel", "!subteam^": "role"}
_CODE = re.compile(r"(```.+?```|`[^`\n]+`)", re.DOTALL)
_LANGUAGE = re.compile(r"(?:bash|sh|shell|console|python|py|js|ts|json|yaml|toml|sql|diff|html|css|go|rust)\n")
_STYLED = re.compile(r"<[^<>]*>|(?<![^\s(_\"'|])([*~])(?![\s*~])((?:<[^<>]*>|[^*~<\n])+)(?<!\s)\1(?![\w*~/])")
_BULLET = re.compile(r"(?<=\n)( *)[•◦▪]\ufe0e? ")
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


def as_markdown(text: str, users: Mapping[str, str], channels: Mapping[str, str]) -> str:
    """Works like `readable`, for words that the bot will post as Markdown, which spells styles and links otherwise."""

    def token(match: re.Match[str], in_code: bool) -> str:
        shown, url, label = readable(match[0], users, channels), unescape(match[1] or ""), unescape(match[2] or "")
        if shown != f"{label} ({url})" or "/archives/" in url:  # A command's `link` is read in the plain form.
            return shown
        label = label if in_code else re.sub(r"[][\\]", r"\\\g<0>", label)
        return label if in_code else f"[{label}]({quote(url, safe=_URL_SAFE)})"

    def style(match: re.Match[str]) -> str:
        return f"{match[1]}{match[0]}{match[1]}" if match[1] else match[0]

    result = ""
    for at, part in enumerate(_CODE.split(text)):
        if not (in_code := bool(at % 2)):
            part = _BULLET.sub(r"\1- ", _STYLED.sub(style, part))
            part = "\n" + part.lstrip(" ") if result.endswith("\n```") and part.partition("\n")[0].strip() else part
        elif part.startswith("```"):  # Slack's fences need no lines of their own, and Markdown's do.
            code = part[3:-3]
            code = code if _LANGUAGE.match(code) else "\n" + code.removeprefix("\n")
            result += "\n" * bool(result.rpartition("\n")[2])
            part = "```" + code.removesuffix("\n") + "\n```"
        result += _TOKEN_OR_ENTITY.sub(partial(token, in_code=in_code), part)
    return result


def mentions(text: str, users: Mapping[str, str], channels: Mapping[str, str]) -> tuple[Mention, ...]:
    """Each has the text that `readable` gives it. A channel is unknown if `channels` has no true name for it."""
    found = []
    for match in _MENTION.finditer(text):
        kind, key = _MENTION_KINDS[match[1]], match[2]
        known = kind != "channel" or channels.get(key, key) not in (key, HIDDEN_CHANNEL)
        found.append(Mention(kind, key, readable(match[0], users, channels), known))
    return tuple(found)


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
