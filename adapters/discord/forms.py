"""Lays out a form as a Discord modal, and reads it back."""

from collections.abc import Mapping, Sequence

import discord

from adapters.discord.connection import Json
from bot.commands.spec import Option

_TITLE_CHARACTERS = 45
_BOX_CHARACTERS = 4000


def modal(
    title: str, fields: Sequence[Option], words: str, channel_id: int | None, message_id: str, filled: Mapping[str, str]
) -> discord.ui.Modal:
    """A form carries its command and its message, so any process can take it, even after a restart.

    One that a button opens has no `channel_id`.
    """
    form = discord.ui.Modal(title=title[:_TITLE_CHARACTERS], custom_id=f"{channel_id or ''}:{message_id}:{words}")
    for field in fields:
        text = filled.get(field.name, "")[:_BOX_CHARACTERS] or None
        box = discord.ui.TextInput[discord.ui.Modal](
            custom_id=field.name, style=discord.TextStyle.paragraph, default=text
        )
        form.add_item(discord.ui.Label(text=field.name.capitalize(), description=field.meaning, component=box))
    form.stop()  # Otherwise discord.py would keep it for ever.
    return form


def read_modal(data: Json) -> tuple[str, int | None, str, dict[str, str]]:
    """Returns the command's words, the ids of the message's channel and of the message, and what was typed."""
    channel_id, message_id, words = data["custom_id"].split(":", 2)
    boxes = [label["component"] for label in data["components"]]
    return words, int(channel_id) if channel_id else None, message_id, {box["custom_id"]: box["value"] for box in boxes}
