"""Holds what the platforms share about commands in a message's menu, and the forms that complete a command."""

import asyncio
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from bot.commands.spec import Command, Option, command_of, commands, split_words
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


def given_options(words: str) -> dict[str, str]:
    """A button's words give its command's first options, with one word for each."""
    options = command.options if (command := command_of(words)) else ()
    return {option.name: word for option, word in zip(options, split_words(words)[2].split(), strict=False)}


async def check(events: Events, call: Call) -> Answer:
    """Spares a member a form that would be refused. If the core is slow, the form opens, and is checked when sent."""
    with suppress(TimeoutError, BackscrollError):
        async with asyncio.timeout(_CHECK_SECONDS):
            return await events.command(replace(call, check_only=True)) or Answer("")
    return Answer("")


def is_refusal(checked: Answer) -> bool:
    return bool(checked.text) and not checked.filled


async def refusal(events: Events, call: Call, is_own: bool) -> Answer | None:
    """A form from a message's menu corrects a reply, so `is_own` says whether the bot wrote the message."""
    if is_refusal(checked := await check(events, call)):
        return checked
    return None if is_own else NOT_A_REPLY
