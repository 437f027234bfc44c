"""Slash commands, their buttons and suggestions, and commands that are typed after a mention."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import discord

from adapters.discord import answers
from adapters.discord.api import Api
from adapters.discord.connection import Json
from adapters.discord.markup import readable
from adapters.discord.messages import author_of
from adapters.discord.names import member_can_see, names_in
from adapters.discord.places import Places, guild_of, place_of
from adapters.slow_commands import Progress, SlowCommands
from bot.commands.spec import command_of, is_slow
from bot.concurrency.locks import KeyedLock
from bot.domain.commands import SLASH_COMMANDS, Answer, Call, call_words
from bot.domain.errors import BackscrollError, CannotPostError, PlatformError
from bot.domain.messages import Author
from bot.domain.places import Place
from bot.domain.ports import Events
from bot.settings.policy import Rules

log = logging.getLogger(__name__)

BUTTON_LIFE = timedelta(minutes=15)  # After that, a preview of what would be erased is out of date.
_EXPIRED = Answer("That button has expired, and nothing was changed. Run the command again.")
_NOT_IN_CHANNEL = Answer("Nothing was changed: I cannot find you in that channel now. Run the command there again.")
_NO_COMMANDS_HERE = Answer("I do not take commands here.")
_NO_DM = Answer("That answer is private, and I cannot send you a DM. Use `/memory` here, or allow DMs.")


class Commands:
    def __init__(self, api: Api, places: Places, locks: KeyedLock, events: Events, rules: Rules) -> None:
        self._api, self._places, self._locks, self._events, self._rules = api, places, locks, events, rules
        self._slow = SlowCommands()

    async def stop(self) -> None:
        """Ends the slow commands, which could take minutes. Their callers are told."""
        await self._slow.stop()

    async def interaction(self, interaction: discord.Interaction) -> None:
        data: Json = dict(interaction.data or {})
        if interaction.type is discord.InteractionType.component:
            await self._pressed(interaction, data["custom_id"])
        elif data.get("name") in SLASH_COMMANDS and interaction.type is discord.InteractionType.autocomplete:
            await self._suggest(interaction, data)
        elif data.get("name") in SLASH_COMMANDS:
            await self._slash(interaction, data)

    async def _suggest(self, interaction: discord.Interaction, data: Json) -> None:
        words, options = _subcommand(data)
        declared = command.options if (command := command_of(words)) else ()
        values = [value for one in declared if one.suggest for value in one.suggest(self._rules, options)][:25]
        choices = [discord.app_commands.Choice(name=value, value=value) for value in values if len(value) <= 100]
        async with self._api.calling():
            await interaction.response.autocomplete(choices)

    async def _slash(self, interaction: discord.Interaction, data: Json) -> None:
        async with self._api.calling():
            await interaction.response.defer(ephemeral=True)
        name, options = _subcommand(data)
        users = _resolved_names(data) | {interaction.user.id: interaction.user.display_name}
        can_see = partial(member_can_see, interaction.user)
        names = names_in(interaction.guild, users, interaction.channel_id or 0, can_see)
        options = {key: readable(value, names) if isinstance(value, str) else value for key, value in options.items()}
        call = await self._call_here(interaction, name)
        async with Progress(partial(self._show_line, interaction)) as lines:
            answer = await self._run(replace(call, options=options, progress=lines.show))
        await self._follow_up(interaction, call.place, answer)

    async def _show_line(self, interaction: discord.Interaction, line: str) -> None:
        async with self._api.calling():
            await answers.fill_deferred(interaction, {"content": line})

    async def _show_typing(self, channel_id: int) -> None:
        """A typed command gets no line of progress, since everybody would see it."""
        async with self._api.calling() as client:
            await client.http.send_typing(channel_id)

    async def _pressed(self, interaction: discord.Interaction, custom_id: str) -> None:
        message = interaction.message
        async with self._api.calling():
            if message and (message.flags.ephemeral or interaction.guild_id is None):
                await interaction.response.edit_message(view=None)  # Nobody else could want to press it.
            else:
                await interaction.response.defer(ephemeral=True, thinking=True)
        channel_id, words = answers.read_button(custom_id) or (None, "")
        call = await self._call_here(interaction, words)
        if channel_id is None or message is None or interaction.created_at - message.created_at > BUTTON_LIFE:
            return await self._follow_up(interaction, call.place, _EXPIRED)
        if channel_id != interaction.channel_id:
            try:
                call = await self._call_elsewhere(interaction.user.id, channel_id, words)
            except PlatformError:
                return await self._follow_up(interaction, call.place, _NOT_IN_CHANNEL)
        return await self._follow_up(interaction, call.place, await self._run(call))

    async def _call_here(self, interaction: discord.Interaction, words: str) -> Call:
        channel = interaction.channel
        place = place_of(channel) if channel else await self._places.fetch(interaction.channel_id or 0)
        async with self._locks.hold(str(interaction.channel_id)):
            pass  # This waits for earlier messages to be stored, so that a wipe covers them.
        is_admin = place.is_dm or _is_admin(interaction.permissions)
        return Call(place, author_of(interaction.user), is_admin, words)

    async def _call_elsewhere(self, user_id: int, channel_id: int, words: str) -> Call:
        """Makes the call for a button that was sent by DM. Such presses reach shard 0, which may not hold the guild."""
        place = await self._places.fetch(channel_id)
        if not (guild_id := guild_of(place.session)):
            raise PlatformError("the button belongs to another DM")
        async with self._api.calling() as client:
            member = await (await client.fetch_guild(guild_id, with_counts=False)).fetch_member(user_id)
        return Call(place, author_of(member), _is_admin(member.guild_permissions), words)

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
            if not await self._send_dm(interaction.user, answer, place):
                raise

    async def run_typed(self, place: Place, message: discord.Message, caller: Author, words: str) -> Answer | None:
        member = message.author
        is_admin = place.is_dm or (isinstance(member, discord.Member) and _is_admin(member.guild_permissions))
        async with Progress(lambda _: self._show_typing(message.channel.id)) as lines:
            call = Call(place, caller, is_admin, words, message_id=str(message.id), progress=lines.show)
            return await self._run(call)

    async def run_missed(self, place: Place, message: discord.Message, words: str) -> None:
        """History comes without roles, so they are looked up. Somebody who has left keeps a member's rights."""
        is_admin = place.is_dm
        if guild_id := guild_of(place.session):
            guild = self._api.require_guild(guild_id)
            async with self._api.calling():
                with suppress(discord.NotFound):
                    is_admin = _is_admin((await guild.fetch_member(message.author.id)).guild_permissions)
        caller, typed_at = author_of(message.author), message.created_at.timestamp()
        call = Call(place, caller, is_admin, words, message_id=str(message.id), missed_at=typed_at)
        if answer := await self._call(call):
            try:
                await self.answer_typed(place, message, answer)
            except PlatformError as error:
                log.warning("A missed command in %s was run, but not answered: %s", place.session, error)

    async def answer_typed(self, place: Place, message: discord.Message, answer: Answer) -> None:
        if answer.private and not place.is_dm:
            if not await self._send_dm(message.author, answer, place):
                await answers.post(self._api, place, _NO_DM)
            return
        try:
            await answers.post(self._api, place, answer)
        except CannotPostError:
            if place.is_dm or not await self._send_dm(message.author, answer, place):
                raise

    async def _send_dm(self, user: discord.abc.Snowflake, answer: Answer, about: Place) -> bool:
        try:
            async with self._api.calling() as client:
                dm = place_of(await client.create_dm(user))
            await answers.post(self._api, dm, answer, about)
        except CannotPostError:
            return False
        return True

    async def _run(self, call: Call) -> Answer | None:
        return await (self._slow.run(self._call(call)) if is_slow(call.words) else self._call(call))

    async def _call(self, call: Call) -> Answer | None:
        """Makes the call and posts its announcement."""
        try:
            answer = await self._events.command(call)
        except BackscrollError as error:
            log.error("A command in %s failed: %s", call.place.session, error)
            return Answer("That command failed. The operator's log has the cause.")
        if answer and answer.announcement:
            try:
                await answers.post(self._api, call.place, Answer(answer.announcement))
            except PlatformError as error:
                return replace(answer, text=f"{answer.text}\n\nI could not tell the channel, so please do: {error}.")
        return answer


def _is_admin(permissions: discord.Permissions) -> bool:
    return permissions.manage_guild or permissions.administrator


def _subcommand(data: Json) -> tuple[str, dict[str, str | int | bool]]:
    subcommand = (data.get("options") or [{"name": "help"}])[0]
    options = {option["name"]: option["value"] for option in subcommand.get("options") or ()}
    return call_words(data["name"], subcommand["name"]), options


def _resolved_names(data: Json) -> dict[int, str]:
    resolved = data.get("resolved") or {}
    members = resolved.get("members") or {}
    return {
        int(key): members.get(key, {}).get("nick") or user.get("global_name") or user["username"]
        for key, user in (resolved.get("users") or {}).items()
    }
