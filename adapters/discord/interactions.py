"""Takes slash and message commands, and their buttons, forms and suggestions."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial

import discord

from adapters.discord import answers, forms
from adapters.discord.api import Api
from adapters.discord.buttons import read_press
from adapters.discord.commands import Commands
from adapters.discord.connection import Json
from adapters.discord.markup import mentions, readable
from adapters.discord.messages import MessageParser
from adapters.discord.names import member_can_see, names_in
from adapters.discord.places import Places, guild_of, place_of, session_id
from adapters.discord.slash_command import ATTACHMENT, MESSAGE_COMMAND
from adapters.forms import check, form_fields, given_options, is_refusal, menus, refusal
from adapters.slow_commands import Progress
from bot.commands.spec import command_of
from bot.concurrency.locks import KeyedLock
from bot.domain.commands import SLASH_COMMANDS, Answer, Call, Options, call_words
from bot.domain.errors import PlatformError
from bot.domain.links import permalink
from bot.domain.places import Place
from bot.domain.ports import Events
from bot.settings.policy import Rules

BUTTON_LIFE = timedelta(minutes=15)  # After that, a preview of what would be erased is out of date.
_EXPIRED = Answer("That button has expired, and nothing was changed. Run the command again.")
_NOT_IN_CHANNEL = Answer("Nothing was changed: I cannot find you in that channel now. Run the command there again.")
_NO_COMMANDS_HERE = Answer("I do not take commands here.")
_NOT_IN_MENU = Answer("I no longer have that command, and nothing was changed.")


class Interactions:
    def __init__(
        self, api: Api, places: Places, locks: KeyedLock, commands: Commands, events: Events, rules: Rules,
        session_reported: Callable[[], Awaitable[None]],
    ) -> None:  # fmt: skip
        self._api, self._places, self._locks, self._events, self._rules = api, places, locks, events, rules
        self._commands, self._session_reported = commands, session_reported
        self._parser = MessageParser(api, places)

    async def handle(self, interaction: discord.Interaction) -> None:
        data: Json = dict(interaction.data or {})
        if interaction.type is discord.InteractionType.component:
            await self._pressed(interaction, data["custom_id"])
        elif interaction.type is discord.InteractionType.modal_submit:
            await self._submitted(interaction, data)
        elif data.get("type") == MESSAGE_COMMAND:
            await self._picked(interaction, data)
        elif data.get("name") in SLASH_COMMANDS and interaction.type is discord.InteractionType.autocomplete:
            await self._suggest(interaction, data)
        elif data.get("name") in SLASH_COMMANDS:
            await self._invoke(interaction, *_subcommand(data))

    async def _suggest(self, interaction: discord.Interaction, data: Json) -> None:
        words, options = _subcommand(data)
        declared = command.options if (command := command_of(words)) else ()
        values = [value for one in declared if one.suggest for value in one.suggest(self._rules, options)][:25]
        choices = [discord.app_commands.Choice(name=value, value=value) for value in values if len(value) <= 100]
        async with self._api.calling():
            await interaction.response.autocomplete(choices)

    async def _picked(self, interaction: discord.Interaction, data: Json) -> None:
        """A form must be the first response, so nothing here may wait for long."""
        if not (command := menus().get(data["name"])):
            return await self._refuse(interaction, _NOT_IN_MENU)
        message_id = data["target_id"]
        message = data["resolved"]["messages"][message_id]
        channel_id, is_own = int(message["channel_id"]), int(message["author"]["id"]) == self._api.user.id
        link = _link(interaction, channel_id, message_id)
        if not (fields := form_fields(command, link)):
            return await self._invoke(interaction, command.words, link)
        if refused := await refusal(self._events, await self._call_at_once(interaction, command.words), is_own):
            return await self._refuse(interaction, refused)
        async with self._api.calling():
            await interaction.response.send_modal(
                forms.modal(command.menu, fields, command.words, channel_id, message_id, {})
            )
        return None

    async def _open_form(self, interaction: discord.Interaction, words: str, pressed: str) -> None:
        """A form must be the first response, so nothing here may wait for long."""
        if not (command := command_of(words)):
            return await self._refuse(interaction, _NOT_IN_MENU)
        checked = await check(self._events, replace(await self._call_at_once(interaction, words), pressed=pressed))
        if is_refusal(checked):
            return await self._refuse(interaction, checked)
        title, fields = command.menu or command.meaning, form_fields(command, given_options(words))
        async with self._api.calling():
            await interaction.response.send_modal(forms.modal(title, fields, words, None, pressed, checked.filled))
        return None

    async def _submitted(self, interaction: discord.Interaction, data: Json) -> None:
        words, channel_id, message_id, typed = forms.read_modal(data)
        if channel_id:
            await self._invoke(interaction, words, typed | _link(interaction, channel_id, message_id))
        else:
            await self._invoke(interaction, words, typed, pressed=message_id)

    async def _refuse(self, interaction: discord.Interaction, answer: Answer) -> None:
        async with self._api.calling():
            await interaction.response.send_message(answer.text, ephemeral=True, **answers.QUIET)

    async def _invoke(self, interaction: discord.Interaction, name: str, options: Options, pressed: str = "") -> None:
        async with self._api.calling():
            await interaction.response.defer(ephemeral=True, thinking=True)
        users = _resolved_names(_resolved(interaction)) | {interaction.user.id: interaction.user.display_name}
        can_see = partial(member_can_see, interaction.user)
        names = names_in(interaction.guild, users, interaction.channel_id or 0, can_see)
        named = tuple(one for value in options.values() for one in mentions(str(value), names))
        options = {key: readable(value, names) if isinstance(value, str) else value for key, value in options.items()}
        files = tuple(
            self._parser.attachment(file["filename"], file.get("content_type"), file["size"], file["url"])
            for file in _resolved(interaction).get("attachments", {}).values()
        )
        call = replace(await self._call_here(interaction, name), attachments=files, pressed=pressed)
        async with Progress(partial(self._show_line, interaction)) as lines:
            answer = await self._commands.run(replace(call, options=options, mentions=named, progress=lines.show))
        await self._follow_up(interaction, call.place, answer)

    async def _show_line(self, interaction: discord.Interaction, line: str) -> None:
        async with self._api.calling():
            await answers.fill_deferred(interaction, {"content": line})

    async def _pressed(self, interaction: discord.Interaction, custom_id: str) -> None:
        message, press = interaction.message, read_press(custom_id)
        pressed = str(message.id) if message and press and press.channel_id is None else ""
        if press and press.form:
            return await self._open_form(interaction, press.words, pressed)
        async with self._api.calling():
            if message and not pressed and (message.flags.ephemeral or interaction.guild_id is None):
                await interaction.response.edit_message(view=None)  # Nobody else could want to press it.
            else:
                await interaction.response.defer(ephemeral=True, thinking=True)
        channel_id, words = (press.channel_id, press.words) if press else (None, "")
        call = await self._call_here(interaction, words)
        if pressed:
            call = replace(call, pressed=pressed)
        elif channel_id is None or message is None or interaction.created_at - message.created_at > BUTTON_LIFE:
            return await self._follow_up(interaction, call.place, _EXPIRED)
        elif channel_id != interaction.channel_id:
            try:
                call = await self._call_elsewhere(interaction.user.id, channel_id, words)
            except PlatformError:
                return await self._follow_up(interaction, call.place, _NOT_IN_CHANNEL)
        return await self._follow_up(interaction, call.place, await self._commands.run(call))

    async def _call_here(self, interaction: discord.Interaction, words: str) -> Call:
        await self._session_reported()
        async with self._locks.hold(str(interaction.channel_id)):
            pass  # This waits for earlier messages to be stored, so that a wipe covers them.
        return await self._call_at_once(interaction, words)

    async def _call_at_once(self, interaction: discord.Interaction, words: str) -> Call:
        channel = interaction.channel
        place = place_of(channel) if channel else await self._places.fetch(interaction.channel_id or 0)
        return self._commands.call_by(interaction.user, place, words, interaction.permissions)

    async def _call_elsewhere(self, user_id: int, channel_id: int, words: str) -> Call:
        """Makes the call for a button that was sent by DM. Such presses reach shard 0, which may not hold the guild."""
        place = await self._places.fetch(channel_id)
        if not (guild_id := guild_of(place.session)):
            raise PlatformError("the button belongs to another DM")
        async with self._api.calling() as client:
            member = await (await client.fetch_guild(guild_id, with_counts=False)).fetch_member(user_id)
        return self._commands.call_by(member, place, words)

    async def _follow_up(self, interaction: discord.Interaction, place: Place, answer: Answer | None) -> None:
        thinking = interaction.response.type is discord.InteractionResponseType.deferred_channel_message
        answer = answer or _NO_COMMANDS_HERE
        try:
            for number, message in enumerate(answers.messages(answer, place)):
                async with self._api.calling():
                    if thinking and not number:
                        await answers.fill_deferred(interaction, message)
                    else:
                        await interaction.followup.send(**message, **answers.QUIET, ephemeral=True)
        except PlatformError:  # An interaction's token lasts only 15 minutes.
            if not await self._commands.send_dm(interaction.user, answer, place):
                raise


def _link(interaction: discord.Interaction, channel_id: int, message_id: str) -> dict[str, str]:
    return {"link": permalink(Place(session_id(interaction.guild_id, channel_id)), message_id) or ""}


def _subcommand(data: Json) -> tuple[str, dict[str, str | int | bool]]:
    subcommand = (data.get("options") or [{"name": "help"}])[0]
    options = {one["name"]: one["value"] for one in subcommand.get("options") or () if one.get("type") != ATTACHMENT}
    return call_words(data["name"], subcommand["name"]), options


def _resolved(interaction: discord.Interaction) -> Json:
    data: Json = dict(interaction.data or {})
    return data.get("resolved") or {}


def _resolved_names(resolved: Json) -> dict[int, str]:
    members = resolved.get("members") or {}
    return {
        int(key): members.get(key, {}).get("nick") or user.get("global_name") or user["username"]
        for key, user in (resolved.get("users") or {}).items()
    }
