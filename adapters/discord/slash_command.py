"""Discord's application commands, built from the declarations."""

import logging
from typing import Any

import discord

from adapters.discord.api import Api
from adapters.discord.connection import Json
from adapters.forms import menus
from bot.commands.spec import Option, commands
from bot.domain.commands import SLASH_COMMANDS

log = logging.getLogger(__name__)

_CHAT_INPUT = _SUBCOMMAND = 1
MESSAGE_COMMAND = 3
_OPTION_TYPES = {"string": 3, "integer": 4, "boolean": 5}
ATTACHMENT = 11
_IN_GUILDS, _IN_BOT_DMS, _GUILD_INSTALL = 0, 1, 0
_FOR_EVERYONE = {  # Discord cannot know who is staff, so the core checks each call.
    "contexts": [_IN_GUILDS, _IN_BOT_DMS],
    "integration_types": [_GUILD_INSTALL],
    "default_member_permissions": None,
}
_COMPARED_FIELDS = (
    "type", "name", "description", "options", "required", "choices", "value", "autocomplete", "contexts",
    "integration_types", "default_member_permissions", "nsfw", "min_value", "max_value", "min_length", "max_length",
)  # fmt: skip


def definition(slash: str) -> Json:
    subcommands = [
        {
            "type": _SUBCOMMAND,
            "name": command.name,
            "description": f"{command.meaning} ({command.rank.name.lower()} only)" if command.rank else command.meaning,
            "options": [*map(_option, command.options), *_file_option(command.file)],
        }
        for command in commands(slash)
    ]
    return {
        "type": _CHAT_INPUT,
        "name": slash,
        "description": SLASH_COMMANDS[slash],
        "options": subcommands,
        **_FOR_EVERYONE,
    }


def definitions() -> list[Json]:
    """`/memory` comes last, so that all commands are there once it is."""
    in_menu = [{"type": MESSAGE_COMMAND, "name": label, **_FOR_EVERYONE} for label in menus()]
    return [*in_menu, *map(definition, reversed(SLASH_COMMANDS))]


def _option(option: Option) -> Json:
    described: Json = {
        "type": _OPTION_TYPES[option.type],
        "name": option.name,
        "description": option.meaning,
        "required": option.required,
    }
    if option.choices:
        described["choices"] = [{"name": choice, "value": choice} for choice in option.choices]
    if option.suggest:
        described["autocomplete"] = True
    return described


def _file_option(meaning: str) -> list[Json]:
    return [{"type": ATTACHMENT, "name": "file", "description": meaning, "required": False}] if meaning else []


def _comparable(node: Any) -> Any:
    """Keeps only the fields to compare: Discord adds fields of its own, and drops those that are false or empty."""
    if isinstance(node, dict):
        return {key: _comparable(node[key]) for key in _COMPARED_FIELDS if node.get(key)}
    return [_comparable(child) for child in node] if isinstance(node, list) else node


async def unregistered(client: discord.Client) -> list[Any]:
    """Returns the commands that Discord lacks, or has in another form."""
    assert client.application_id is not None
    registered = _comparable(await client.http.get_global_commands(client.application_id))
    return [one for one in definitions() if _comparable(one) not in registered]


def label(command: Json) -> str:
    return f"/{command['name']}" if command["type"] == _CHAT_INPUT else f'"{command["name"]}"'


async def register(api: Api) -> None:
    """Writes only a changed command, since Discord limits writes by the day. Other commands are left alone."""
    async with api.calling() as client:
        if client.application_id:
            for payload in await unregistered(client):
                await client.http.upsert_global_command(client.application_id, payload)
                log.info("Registered %s with Discord", label(payload))
