"""Extracts the text of a Discord message, for events, fetched history and exports. Imports no SDK."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from adapters.discord.markup import Names, readable

Embed = Mapping[str, Any]  # The API and DiscordChatExporter write an embed alike.
# A message keeps no hidden field, and its nonce lasts only minutes, so a post that is no reply ends with a small line.
POST_FOOTER = re.compile(r"\n-# (Ref\. [0-9a-f]{8})\s*\Z")


@dataclass(frozen=True, slots=True)
class Content:
    """Holds the parts of a message or a forward that have words."""

    typed: str
    embeds: Sequence[Embed] = ()
    stickers: Sequence[str] = ()
    layout: Sequence[str] = ()  # This is the text of its components.
    poll: Sequence[str] = ()  # The question comes first, and then the answers.


def text_of(content: Content, names: Names, *, with_embeds: bool) -> str:
    """A person's own message is read without its embeds, which can only be previews."""
    lines: list[str | None] = [content.typed]
    for embed in content.embeds if with_embeds else ():
        if not _is_preview(embed, content.typed):
            lines += _embed_lines(embed)
    lines += [*content.layout, *(f"[sticker: {name}]" for name in content.stickers)]
    if content.poll:
        lines.append(f"[poll: {content.poll[0]} ({' / '.join(content.poll[1:])})]")
    return readable("\n".join(filter(None, lines)), names)


def _embed_lines(embed: Embed) -> Iterator[str | None]:
    yield (embed.get("author") or {}).get("name")
    yield from (embed.get(key) for key in ("title", "url", "description"))
    yield from (f"{field.get('name')}: {field.get('value')}" for field in embed.get("fields") or ())
    yield (embed.get("footer") or {}).get("text")


def _is_preview(embed: Embed, typed: str) -> bool:
    """Some sites' previews are typed `rich`, like an app's own embeds, and name another host than the link did."""
    if embed.get("type", "rich") != "rich" or (embed.get("provider") or {}).get("name"):
        return True
    url = embed.get("url") or ""
    try:
        path = urlsplit(url).path.rstrip("/")
    except ValueError:
        return False
    return bool(url and "://" in typed and (path or url.rstrip("/")) in typed)
