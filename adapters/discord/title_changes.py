"""Reports a new, changed or deleted title as an edit of the message that carries it."""

import logging

import discord

from adapters.discord.api import Api, RefusedError
from adapters.discord.connection import Handlers, Json, Work
from adapters.discord.history import opening, read_problem
from adapters.discord.messages import MessageParser
from adapters.discord.places import Places, channel_of, info_of, place_of, thread_from
from adapters.discord.titles import opened_thread
from bot.concurrency.locks import KeyedLock
from bot.domain.errors import PlatformError
from bot.domain.ports import Events

log = logging.getLogger(__name__)

_FIRST_MESSAGES = 10  # Notices of added members may come before the owner's message.


class TitleChanges:
    def __init__(self, api: Api, places: Places, locks: KeyedLock, events: Events) -> None:
        self._api, self._places, self._locks, self._events = api, places, locks, events
        self._parser = MessageParser(api, places)
        self.handlers: Handlers = {
            "thread_create": self._created,
            "raw_thread_update": self._updated,
            "raw_thread_delete": self._deleted,
            "MESSAGE_CREATE": self._noticed,
        }

    def _created(self, thread: discord.Thread) -> Work | None:
        """Only a root is older than its thread. Any other opening message is still to come, with its title."""
        return self._report(thread.parent, thread.id, only_titled=True) if _has_root(thread) else None

    def _updated(self, event: discord.RawThreadUpdateEvent) -> Work | None:
        """This runs before discord.py updates its cache."""
        if not (guild := self._api.guild(event.guild_id)):
            return None
        before, thread = self._places.info(guild.id, event.thread_id), thread_from(guild, event.data)
        self._places.remember(thread)
        if (before.title == thread.name) if before else thread.archived:
            return None
        if before and not self._places.rename_to(thread.id, thread.name):  # A notice may name another author later.
            self._places.record_rename(thread.id, thread.name, str(thread.owner_id))
        return self._report(thread.parent, thread.id, None if _has_root(thread) else thread)

    def _noticed(self, data: Json) -> Work | None:
        """Only Discord's notice in the thread says who renamed it. That may come before the update or after it."""
        if data.get("type") != discord.MessageType.channel_name_change.value or not data.get("guild_id"):
            return None
        self._places.record_rename(thread_id := int(data["channel_id"]), data["content"], data["author"]["id"])
        guild = self._api.guild(int(data["guild_id"]))
        if not (thread := guild.get_thread(thread_id) if guild else None) or thread.name != data["content"]:
            return None
        return self._report(thread.parent, thread.id, None if _has_root(thread) else thread)

    def _deleted(self, event: discord.RawThreadDeleteEvent) -> Work | None:
        """A root outlives its thread, and must not keep the title."""
        self._places.forget(event.thread_id)
        guild = self._api.guild(event.guild_id)
        parent = guild.get_channel(event.parent_id) if guild else None
        if event.thread_type is discord.ChannelType.private_thread or not isinstance(parent, discord.TextChannel):
            return None
        return self._report(parent, event.thread_id)

    async def _report(
        self,
        parent: discord.abc.GuildChannel | None,
        thread_id: int,
        inside: discord.Thread | None = None,
        *,
        only_titled: bool = False,
    ) -> None:
        """Pass the thread as `inside` if the opening message is in it, and not in `parent`."""
        if parent is None or parent.guild.me is None or read_problem(parent):
            return
        place = place_of(inside or parent)
        first = _FIRST_MESSAGES if inside and not isinstance(parent, discord.ForumChannel) else 0
        async with self._locks.hold(str(channel_of(place.session))):
            try:
                async with self._api.calling() as client:
                    messages = await opening(client, place.session, thread_id, first)
            except RefusedError:  # The bot is not in the thread.
                return
            except PlatformError as error:
                log.warning("The title of thread %s could not be read: %s", thread_id, error)
                return
            for message in messages:
                if self._parser.is_own(message) or not self._parser.is_conversation(message):
                    continue
                said = await self._parser.read(message)
                # A new name that only repeats the first words takes the old title away.
                opens = message.id == thread_id or opened_thread(message, self._places)
                if said.title or (opens and not only_titled):
                    await self._events.edited(place, said)


def _has_root(thread: discord.Thread) -> bool:
    return not isinstance(thread.parent, discord.ForumChannel) and info_of(thread).opener_id is None
