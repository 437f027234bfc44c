"""Holds what the platforms share about commands in a message's menu, and the forms that complete them."""

import asyncio
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from bot.commands.spec import Command, Option, commands
from bot.domain.commands import Answer, Call
from bot.domain.errors import BackscrollError
from bot.domain.ports import Events

_CHECK_SECONDS = 1.5  # Both platforms take a form only within 3 seconds of the click.
NOT_A_REPLY = Answer(
    "That message is not a reply of mine, so I cannot correct it. To give the right answer, use `/knowledge answer`."
)


def menus() -> dict[str, Command]:
    return {command.menu: command for command in commands() if command.menu}


def form_fields(command: Command, given: Container[str]) -> list[Option]:
    return [option for option in command.options if option.required and option.name not in given]


async def refusal(events: Events, call: Call, is_own: bool) -> Answer | None:
    """Spares a member a form that would be refused. If the core is slow, the form opens, and is checked when sent.

    A form corrects a reply, so `is_own` says whether the bot wrote the message that was picked.
    """
    with suppress(TimeoutError, BackscrollError):
        async with asyncio.timeout(_CHECK_SECONDS):
            if refused := await events.command(replace(call, check_only=True)):
                return refused
    return None if is_own else NOT_A_REPLY
