"""Lays out buttons, and reads a press back.

A button carries all that a press needs, so any process can take it, even after a restart.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import discord

from adapters.discord.places import channel_of
from bot.domain.commands import Button
from bot.domain.places import Place

_FORM = "f"
_ID = re.compile(rf"[^:]*:([0-9]*)({_FORM}?):(.*)", re.DOTALL)


class Press(NamedTuple):
    channel_id: int | None  # A button on a command's answer was made for this channel. One on a post has none.
    form: bool
    words: str


def view(buttons: Sequence[Button], about: Place | None = None) -> discord.ui.View | None:
    """`about` is the place where the command was given, if the buttons are on its answer."""
    if not buttons:
        return None
    row, channel = discord.ui.View(timeout=None), channel_of(about.session) if about else ""
    for one in buttons:
        custom_id, style = f"{one.id}:{channel}{_FORM * one.form}:{one.words}", discord.ButtonStyle[one.style]
        row.add_item(discord.ui.Button(label=one.label[:80], style=style, custom_id=custom_id))
    row.stop()  # Otherwise discord.py would keep it for ever.
    return row


def read_press(custom_id: str) -> Press | None:
    found = _ID.fullmatch(custom_id)
    return Press(int(found[1]) if found[1] else None, bool(found[2]), found[3]) if found else None
