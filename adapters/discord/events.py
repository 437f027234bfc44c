"""Hands messages, edits and deletes to the core, each channel's in the order in which they came."""

from dataclasses import replace
from functools import partial

import discord

from adapters.discord.api import Api
from adapters.discord.commands import Commands
from adapters.discord.connection import Handlers, Json
from adapters.discord.members import Members
from adapters.discord.messages import MessageParser, included_quote, is_written, replied_id
from adapters.discord.places import Places, messageable, session_id
from bot.commands.spec import is_slow
from bot.concurrency.locks import KeyedLock
from bot.domain.errors import PlatformError
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.domain.ports import Events, Moderation

_PRIVATE_THREAD = discord.ChannelType.private_thread.value
_THREADS = (discord.ChannelType.news_thread.value, discord.ChannelType.public_thread.value, _PRIVATE_THREAD)


class Listener:
    def __init__(
        self, api: Api, places: Places, locks: KeyedLock, members: Members, events: Events, commands: Commands
    ) -> None:
        self._api, self._places, self._locks, self._events, self._commands = api, places, locks, events, commands
        self._members = members
        self._parser = MessageParser(api, places)
        self.handlers: Handlers = {
            "message": self._message,
            "raw_message_edit": self._edited,
            "MESSAGE_DELETE": self._deleted,
            "MESSAGE_DELETE_BULK": self._deleted,
            "GUILD_AUDIT_LOG_ENTRY_CREATE": self._audited,
            "THREAD_DELETE": self._place_deleted,
            "CHANNEL_DELETE": self._place_deleted,
        }

    async def _message(self, message: discord.Message) -> None:
        if not is_written(message):
            return
        self._members.seen(_guild_id(message), message.author)
        async with self._locks.hold(str(message.channel.id)):
            place = await self._places.find(_guild_id(message), message.channel.id)
            incoming = await self._incoming(place, message)
            if (words := self._parser.command(message)) is None:
                if incoming.addressed or not self._parser.is_withheld(message):
                    await self._events.receive(incoming)
                return
            if not incoming.addressed or incoming.said.author.is_bot:
                return
            run = partial(self._commands.run_typed, place, message, words)
            answer = None if is_slow(words) else await run()
        if is_slow(words):
            answer = await run()
        if answer:
            await self._commands.answer_typed(place, message, answer)

    async def _incoming(self, place: Place, message: discord.Message) -> Incoming:
        incoming = await self._parser.incoming(place, message, await self._quoted(place, message))
        return replace(incoming, said=self._parser.marked(incoming.said, message))

    async def _quoted(self, place: Place, message: discord.Message) -> discord.Message | None:
        if not (replied := replied_id(message)) or message.reference is None:
            return None
        if message.reference.resolved is not None:
            return included_quote(message)
        try:  # Discord does not always send the quoted message along.
            async with self._api.calling() as client:
                return await messageable(client, place.session).fetch_message(replied)
        except PlatformError:
            return None

    async def _edited(self, event: discord.RawMessageUpdateEvent) -> None:
        message = event.message
        if not is_written(message) or (self._parser.is_withheld(message) and not message.edited_at):
            return
        if not (message.edited_at or message.author.bot) and (message.embeds or message.pinned):
            return  # Only a preview or a pin is new, though a rename may make the text read differently.
        async with self._locks.hold(str(event.channel_id)):
            try:
                place = await self._places.find(event.guild_id, event.channel_id)
            except PlatformError:  # The old text must still be replaced.
                place = Place(session_id(event.guild_id, event.channel_id))
                await self._events.edited(place, self._parser.marked(await self._parser.read(message), message))
                return
            incoming = await self._incoming(place, message)
            await self._events.edited(place, said := incoming.said)
            is_command = self._parser.command(message) is not None
            if incoming.addressed and said.edited and not said.author.is_bot and not is_command:
                await self._events.receive(incoming)  # The edit may have added the mention.

    async def _deleted(self, data: Json) -> None:
        guild, channel = int(data.get("guild_id") or 0) or None, int(data["channel_id"])
        async with self._locks.hold(str(channel)):
            place = self._places.known(guild, channel) or Place(session_id(guild, channel))
            await self._events.deleted(place, [str(each) for each in data.get("ids") or [data["id"]]])

    async def _audited(self, entry: Json) -> None:
        """Only the audit log says who deleted a message. It names the author and the channel, but not the message."""
        is_deletion = entry["action_type"] == discord.AuditLogAction.message_delete.value and entry.get("user_id")
        if is_deletion and entry["target_id"] == str(self._api.user.id) and isinstance(self._events, Moderation):
            channel = int(entry["options"]["channel_id"])
            async with self._locks.hold(str(channel)):
                place = await self._places.find_or_bare(int(entry["guild_id"]), channel)
                await self._events.post_deleted_by(place, entry["user_id"])

    async def _place_deleted(self, data: Json) -> None:
        if not (guild := data.get("guild_id")):
            return  # Closing a DM deletes nothing.
        parent = session_id(guild, data["parent_id"]) if data["type"] in _THREADS else None
        async with self._locks.hold(str(data["id"])):
            place = Place(session_id(guild, data["id"]), parent, data["type"] == _PRIVATE_THREAD)
            await self._events.place_deleted(place)


def _guild_id(message: discord.Message) -> int | None:
    if isinstance(message.channel, discord.PartialMessageable):
        return message.channel.guild_id
    return message.guild.id if message.guild else None
