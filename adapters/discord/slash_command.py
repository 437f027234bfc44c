"""The `/memory` application command, built from the spec."""

import logging
from typing import Any

import discord

from adapters.discord.api import Api
from adapters.discord.connection import Json
from bot.commands.spec import COMMANDS, Option

log = logging.getLogger(__name__)


NAME = "memory"
_CHAT_INPUT = _SUBCOMMAND = 1
_OPTION_TYPES = {"string": 3, "integer": 4, "boolean": 5}
_IN_GUILDS, _IN_BOT_DMS, _GUILD_INSTALL = 0, 1, 0
_COMPARED_FIELDS = (
    "type", "name", "description", "options", "required", "choices", "value", "autocomplete", "contexts",
    "integration_types", "default_member_permissions", "nsfw", "min_value", "max_value", "min_length", "max_length",
)  # fmt: skip


def definition() -> Json:
    subcommands = [
        {
            "type": _SUBCOMMAND,
            "name": command.name,
            "description": f"{command.meaning} (admins)" if command.admin else command.meaning,
            "options": [_option(option) for option in command.options],
        }
        for command in COMMANDS.values()
    ]
    return {
        "type": _CHAT_INPUT,
        "name": NAME,
        "description": "See and control what the bot remembers",
        "options": subcommands,
        "contexts": [_IN_GUILDS, _IN_BOT_DMS],
        "integration_types": [_GUILD_INSTALL],
        "default_member_permissions": None,
    }


def _option(option: Option) -> Json:
    described: Json = {
        "type": _OPTION_TYPES[option.type],
        "name": option.name,
        "description": option.meaning,
        "required": option.required,
    }
    if option.choices:
        described["choices"] = [{"name": choice, "value": choice} for choice in option.choices]
    if option.autocomplete:
        described["autocomplete"] = True
    return described


def _comparable(node: Any) -> Any:
    """Only the fields to compare: Discord adds fields of its own, and drops those that are false or empty."""
    if isinstance(node, dict):
        return {key: _comparable(node[key]) for key in _COMPARED_FIELDS if node.get(key)}
    return [_comparable(child) for child in node] if isinstance(node, list) else node


async def is_registered(client: discord.Client) -> bool:
    assert client.application_id is not None
    return _comparable(definition()) in _comparable(await client.http.get_global_commands(client.application_id))


async def register(api: Api) -> None:
    """Writes only a changed command, since Discord limits writes by the day. Other commands are left alone."""
    async with api.calling() as client:
        if client.application_id and not await is_registered(client):
            payload: Any = definition()
            await client.http.upsert_global_command(client.application_id, payload)
            log.info("Registered /%s with Discord", NAME)
