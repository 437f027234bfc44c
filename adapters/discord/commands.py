"""Runs a command's call, and answers the commands that are typed after a mention."""

import logging
from contextlib import suppress
from dataclasses import replace

import discord

from adapters.discord import answers
from adapters.discord.api import Api
from adapters.discord.members import Members, is_admin
from adapters.discord.messages import MessageParser, author_of
from adapters.discord.places import Places, guild_of, place_of
from adapters.slow_commands import Progress, SlowCommands
from bot.commands.spec import is_slow
from bot.domain.commands import Answer, Call
from bot.domain.errors import BackscrollError, CannotPostError, PlatformError
from bot.domain.places import Place
from bot.domain.ports import Events

log = logging.getLogger(__name__)

_NO_DM = Answer("That answer is private, and I cannot send you a DM. Use the slash command here, or allow DMs.")


class Commands:
    def __init__(self, api: Api, places: Places, members: Members, events: Events) -> None:
        self._api, self._members, self._events = api, members, events
        self._parser, self._slow = MessageParser(api, places), SlowCommands()

    async def stop(self) -> None:
        """Ends the slow commands, which could take minutes. Their callers are told."""
        await self._slow.stop()

    def call_by(
        self, user: discord.User | discord.Member, place: Place, words: str, rights: discord.Permissions | None = None
    ) -> Call:
        if rights is None and isinstance(user, discord.Member):
            rights = user.guild_permissions
        admin = place.is_dm or (rights is not None and is_admin(rights))
        return Call(place, author_of(user), admin, words, membership=self._members.seen(guild_of(place.session), user))

    async def run_typed(self, place: Place, message: discord.Message, words: str) -> Answer | None:
        call = self._typed_call(message.author, place, message, words)
        async with Progress(lambda _: self._show_typing(message.channel.id)) as lines:
            return await self.run(replace(call, progress=lines.show))

    async def _show_typing(self, channel_id: int) -> None:
        """A typed command gets no line of progress, since everybody would see it."""
        async with self._api.calling() as client:
            await client.http.send_typing(channel_id)

    def _typed_call(
        self, user: discord.User | discord.Member, place: Place, message: discord.Message, words: str
    ) -> Call:
        named, files = self._parser.command_mentions(message), self._parser.attachments(message)
        return replace(self.call_by(user, place, words), message_id=str(message.id), mentions=named, attachments=files)

    async def run_missed(self, place: Place, message: discord.Message, words: str) -> None:
        """History comes without roles, so they are looked up. Somebody who has left keeps a member's rights."""
        caller = message.author
        if guild_id := guild_of(place.session):
            guild = self._api.require_guild(guild_id)
            async with self._api.calling():
                with suppress(discord.NotFound):
                    caller = await guild.fetch_member(caller.id)
        call = replace(self._typed_call(caller, place, message, words), missed_at=message.created_at.timestamp())
        if answer := await self._call(call):
            try:
                await self.answer_typed(place, message, answer)
            except PlatformError as error:
                log.warning("A missed command in %s was run, but not answered: %s", place.session, error)

    async def answer_typed(self, place: Place, message: discord.Message, answer: Answer) -> None:
        if answer.private and not place.is_dm:
            if not await self.send_dm(message.author, answer, place):
                await answers.post(self._api, place, _NO_DM)
            return
        try:
            await answers.post(self._api, place, answer)
        except CannotPostError:
            if place.is_dm or not await self.send_dm(message.author, answer, place):
                raise

    async def send_dm(self, user: discord.abc.Snowflake, answer: Answer, about: Place) -> bool:
        try:
            async with self._api.calling() as client:
                dm = place_of(await client.create_dm(user))
            await answers.post(self._api, dm, answer, about)
        except CannotPostError:
            return False
        return True

    async def run(self, call: Call) -> Answer | None:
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
