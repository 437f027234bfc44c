"""Lays out a form as a Discord modal, and reads it back."""

from collections.abc import Sequence

import discord

from adapters.discord.connection import Json
from bot.commands.spec import Option

_TITLE_CHARACTERS = 45


def modal(title: str, fields: Sequence[Option], words: str, channel_id: int, message_id: int) -> discord.ui.Modal:
    """A form carries its command and its message, so any process can take it, even after a restart."""
    form = discord.ui.Modal(title=title[:_TITLE_CHARACTERS], custom_id=f"{channel_id}:{message_id}:{words}")
    for field in fields:
        box = discord.ui.TextInput[discord.ui.Modal](custom_id=field.name, style=discord.TextStyle.paragraph)
        form.add_item(discord.ui.Label(text=field.name.capitalize(), description=field.meaning, component=box))
    form.stop()  # Otherwise discord.py would keep it for ever.
    return form


def read_modal(data: Json) -> tuple[str, int, int, dict[str, str]]:
    """Returns the command's words, the ids of the message's channel and of the message, and what was typed."""
    channel_id, message_id, words = data["custom_id"].split(":", 2)
    boxes = [label["component"] for label in data["components"]]
    return words, int(channel_id), int(message_id), {box["custom_id"]: box["value"] for box in boxes}
