"""Lays out a post that answers no question, such as a draft for staff, and knows one again."""

import hashlib
import io
import re
from typing import Any

import discord

from adapters.discord.buttons import view
from adapters.discord.content import POST_FOOTER
from adapters.discord.link_labels import with_working_links
from bot.domain.commands import File, Post
from bot.domain.mentions import Mention
from bot.domain.text.splitting import split
from bot.domain.turns import DIGEST

MESSAGE_CHARACTERS = 2000
_CUT = "\n…"
_MAX_PINGS = 50  # More would leave the text no room.
# A post keeps no hidden field, so each part of a digest ends with a small line that says whose it is.
_DIGEST_FOOTER = "\n-# Digest of <t:{}:f>"
ANY_DIGEST_FOOTER = re.compile(_DIGEST_FOOTER.format("[0-9]+") + r"\Z")
DIGEST_FOOTER_ROOM = len(_DIGEST_FOOTER.format(10**10))


def digest_footer(request_id: str) -> str:
    """A reply to a question has none."""
    return _DIGEST_FOOTER.format(request_id.removeprefix(DIGEST)) if request_id.startswith(DIGEST) else ""


def footer_for(key: str) -> str:
    return f"\n-# Ref. {hashlib.blake2b(key.encode(), digest_size=4).hexdigest()}"


def footer_of(message: discord.Message) -> str:
    """Only a message of the bot's own can be trusted to have a true footer."""
    return found[0] if (found := POST_FOOTER.search(message.content)) else ""


def without_footer(reply: str) -> str:
    """A model could end a reply with such a line, and so pass it off as another post."""
    return POST_FOOTER.sub(r"\n\1", reply)


def layout(post: Post, footer: str) -> tuple[dict[str, Any], tuple[File, ...]]:
    """Returns the arguments for `send`, and the files. A text that does not fit is cut, and attached whole."""
    pings = "".join(f"{Mention(one.kind, one.id).markup} " for one in post.pings[:_MAX_PINGS])
    text, files, room = with_working_links(post.text), post.files, MESSAGE_CHARACTERS - len(pings + footer)
    if len(text) > room:
        text = split(text, room - len(_CUT))[0] + _CUT
        files = (*files, File("whole-text.md", post.text.encode(errors="replace")))
    return {"content": pings + text + footer, "view": view(post.buttons)}, files


def upload(file: File) -> discord.File:
    """A request uses it up, so each try needs a new one."""
    return discord.File(io.BytesIO(file.data), file.name)


def allowed_mentions(post: Post) -> discord.AllowedMentions:
    users, roles = (
        [discord.Object(one.id) for one in post.pings[:_MAX_PINGS] if one.kind == kind] for kind in ("member", "role")
    )
    return discord.AllowedMentions(everyone=False, users=users, roles=roles, replied_user=False)
