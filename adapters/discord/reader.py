"""Fetches history, permissions and message links from Discord."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

import discord

from adapters.discord import checking
from adapters.discord.api import UNKNOWN_CHANNEL, Api, RefusedError
from adapters.discord.audience import audiences, hides_past
from adapters.discord.channel_list import list_channels, read_problem, readable_by
from adapters.discord.messages import MessageParser, is_written
from adapters.discord.past import PastPages
from adapters.discord.places import Places, channel_of, guild_of, messageable, own_permissions
from adapters.discord.setup import CONTENT_OFF
from bot.domain.audience import Audience
from bot.domain.errors import CannotReadError, NoAccessError, PlatformError
from bot.domain.links import SNOWFLAKE, permalink
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Channel, Checked, HistoryPage, PastPage

_MAX_FORWARD_LOOKUPS = 20  # for one page of history; older forwards do not name their authors


class DiscordReader:
    check_size = checking.PAGE

    def __init__(self, api: Api, places: Places, past: PastPages) -> None:
        self._api, self._places, self._past = api, places, past

    async def thread_start(self, place: Place, before_id: str, limit: int) -> list[Said]:
        thread, before = channel_of(place.session), discord.Object(before_id)
        if before.id == thread:  # the first message of a forum post
            return []
        async with self._api.calling() as client:
            history = messageable(client, place.session).history(limit=limit, before=before)
            replies = [message async for message in history if message.id != thread]
            try:
                root = await self._root(client, place)
            except discord.Forbidden:
                root = []
            parser = MessageParser(self._api, client, self._places)
        messages = filter(parser.is_conversation, (*root, *reversed(replies)))
        return await asyncio.gather(*map(parser.read, messages))

    async def latest(self, place: Place, limit: int) -> HistoryPage | None:
        try:
            async with self._api.calling() as client:
                messages = [message async for message in messageable(client, place.session).history(limit=limit)][::-1]
                if not messages:
                    self._require_history(place)
                whole = len(messages) < limit
                if whole and not (messages and messages[0].id == channel_of(place.session)):
                    messages[:0] = await self._root(client, place)  # the core holds it as the thread's first message
        except RefusedError as refusal:
            if refusal.code == UNKNOWN_CHANNEL:
                return None
            permissions = own_permissions(self._api, place)
            lost_access = place.private or not (permissions and permissions.view_channel)
            raise (NoAccessError if lost_access else CannotReadError)(str(refusal)) from None
        since = 0.0 if whole or not messages else messages[0].created_at.timestamp()
        return HistoryPage(await self._read(client, list(filter(is_written, messages))), since)

    async def check(self, place: Place, ids: Sequence[str], *, urgent: bool, optional: bool = False) -> Checked | None:
        return await checking.check(self._api, self._places, place, ids, urgent=urgent)

    async def _read(self, client: discord.Client, messages: list[discord.Message]) -> list[Said]:
        """Each forward's author costs a request, so only the newest are looked up."""
        full, plain = (MessageParser(self._api, client, self._places, lookups=lookups) for lookups in (True, False))
        older = set([message.id for message in messages if message.message_snapshots][:-_MAX_FORWARD_LOOKUPS])
        older.discard(messages[0].id if messages else 0)  # its title may need a request
        return await asyncio.gather(*((plain if each.id in older else full).read(each) for each in messages))

    def _require_history(self, place: Place) -> None:
        """Without the permission Discord lists no messages, which must not be mistaken for their deletion."""
        if place.is_dm:
            return
        permissions = own_permissions(self._api, place)
        if permissions is None:
            raise PlatformError("the bot's permissions in the channel are not known")
        if not permissions.read_message_history:
            raise CannotReadError("the bot lacks the Read Message History permission")
        if isinstance(self._channel(place), discord.channel.VocalGuildChannel) and not permissions.connect:
            raise CannotReadError("the bot lacks the Connect permission")

    async def _root(self, client: discord.Client, place: Place) -> list[discord.Message]:
        if not place.parent or place.private:
            return []
        try:
            return [await messageable(client, self._root_session(place)).fetch_message(channel_of(place.session))]
        except discord.NotFound:
            return []

    def _root_session(self, place: Place) -> str:
        """A thread has the id of its root, which is in the parent channel unless that is a forum."""
        return place.session if isinstance(self._channel(place), discord.ForumChannel) else place.channel

    def _channel(self, place: Place) -> discord.abc.GuildChannel | None:
        guild = self._api.guild(guild_of(place.session))
        return guild.get_channel(channel_of(place.channel)) if guild else None

    def cannot_read_text(self) -> str:
        return "" if self._api.has_content else CONTENT_OFF

    async def channels(self, server: str) -> list[Channel]:
        guild_id = guild_of(server)
        return list_channels(self._api.require_guild(guild_id)) if guild_id else []

    async def readable_by(self, server: str, member_id: str) -> set[str]:
        if not (guild_id := guild_of(server)) or not SNOWFLAKE.fullmatch(member_id):
            return set()
        guild = self._api.require_guild(guild_id)
        async with self._api.calling():
            try:
                return readable_by(await guild.fetch_member(int(member_id)))
            except discord.NotFound:
                return set()

    async def join(self, channel: Place) -> None:
        """Discord's channels are not joined: permissions alone let the bot in."""
        if (found := self._channel(channel)) and (problem := read_problem(found)):
            raise problem

    async def read_past(self, place: Place, since: float, until: float, cursor: str, *, archived: bool) -> PastPage:
        return await self._past.read(place, since, until, cursor, archived=archived)

    def names_thread(self, thread: Place, since: float) -> bool:
        return True

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        if target.is_dm:
            return {target.channel: Audience(sealed=True)}
        guild = self._api.live_guild(guild_of(target.session))
        return audiences(guild, target, channels) if guild else {}

    def hides_past(self, place: Place) -> bool:
        """Uses the last known permissions, so that a conversation keeps its context during a reconnection."""
        guild = self._api.guild(guild_of(place.session))
        return not place.is_dm and (guild is None or hides_past(guild, place))

    def link(self, place: Place, message_id: str) -> str | None:
        return permalink(Place(self._root_session(place)) if message_id == place.root_id else place, message_id)
