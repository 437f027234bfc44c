"""Fetches history, permissions and message links from Discord."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import discord

from adapters.discord import history
from adapters.discord.api import Api
from adapters.discord.audience import Audiences, hides_past
from adapters.discord.commands import Commands
from adapters.discord.connection import Json
from adapters.discord.members import Members
from adapters.discord.messages import MessageParser, is_written
from adapters.discord.past import DiscordPastReader
from adapters.discord.places import Places, channel_of, guild_of, messageable
from adapters.discord.titles import may_have_title, opened_thread
from bot.domain.audience import Audience, Membership
from bot.domain.errors import PlatformError, RateLimitError
from bot.domain.links import SNOWFLAKE, permalink
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.ports import Checked, HistoryPage

_MAX_FORWARD_LOOKUPS = 20  # On one page of history, older forwards than these do not name their authors.
_URGENT_FORWARDS = 10  # While a reply waits, no more forwards of a page are looked up.


class DiscordReader(DiscordPastReader):
    check_size = history.PAGE

    def __init__(self, api: Api, places: Places, commands: Commands, members: Members) -> None:
        super().__init__(api, places, commands)
        self._members, self._audiences = members, Audiences()

    def known_members(self, server: str) -> Mapping[str, Membership]:
        return self._members.known(server)

    async def members(self, server: str, ids: Collection[str], roles: Collection[str]) -> Mapping[str, Membership]:
        return await self._members.look_up(server, ids)

    async def thread_start(self, place: Place, before_id: str, limit: int) -> list[Said]:
        thread, before = channel_of(place.session), discord.Object(before_id)
        if before.id == thread:  # Nothing comes before the first message of a forum post.
            return []
        async with self._api.calling() as client:
            newest = messageable(client, place.session).history(limit=limit, before=before)
            messages = [message async for message in newest if message.id != thread][::-1]
            with suppress(discord.Forbidden):
                messages[:0] = await self._root(client, place)
        parser = MessageParser(self._api, self._places)
        return await asyncio.gather(*map(parser.read, filter(parser.is_conversation, messages)))

    async def latest(self, place: Place, limit: int) -> HistoryPage | None:
        with history.unless_deleted(place):
            async with self._api.calling() as client:
                messages = [message async for message in messageable(client, place.session).history(limit=limit)][::-1]
                if not messages:
                    self._require_history(place)
                whole = len(messages) < limit
                if whole and not (messages and messages[0].id == channel_of(place.session)):
                    messages[:0] = await self._root(client, place)  # The core holds it as the thread's first message.
            since = 0.0 if whole or not messages else messages[0].created_at.timestamp()
            parser = MessageParser(self._api, self._places)
            chat = [message for message in messages if is_written(message) and not parser.is_desk_post(message)]
            return HistoryPage(await self._read(chat), since)
        return None

    async def check(self, place: Place, ids: Sequence[str], *, urgent: bool, optional: bool = False) -> Checked | None:
        history.readable_channel(self._api, place)
        asked = {int(one) for one in ids if SNOWFLAKE.fullmatch(one)}
        outside = {channel_of(place.session)} if self._root_session(place) != place.session else set()
        session, asked = (place.channel, asked) if asked and asked <= outside else (place.session, asked - outside)
        if not urgent:
            await self._api.pace.wait(channel_of(session))
        elif not self._api.pace.take(channel_of(session)):
            raise RateLimitError("Discord allows no more reads of this channel at the moment")
        channel, blanks = channel_of(session), not self._api.has_content

        def may_differ(number: int, data: Json) -> bool:
            """Parsing a message costs more than fetching it, and most are as they were."""
            marked = blanks or data.get("edited_timestamp") or data.get("message_snapshots")
            return number in asked and bool(marked or may_have_title(channel, number, data))

        with history.unless_deleted(place):
            found, suspects = await history.page(self._api, session, max(asked) + 1 if asked else None, may_differ)
            if not found:
                self._require_history(place)
            oldest = min(found, default=0)  # Only an empty page proves that nothing is older.
            gone = [str(number) for number in asked - set(found) if number >= oldest]
            kept = [*(one for one in ids if not SNOWFLAKE.fullmatch(one)), *map(str, asked.intersection(found))]
            return Checked(kept, gone, *await self._changed_and_blank(suspects, urgent))
        return None

    async def _changed_and_blank(self, messages: list[discord.Message], urgent: bool) -> tuple[list[Said], list[str]]:
        """Forwards count as changed, so that the core learns their authors. Each of those costs a request."""
        parser = MessageParser(self._api, self._places, paced=not urgent)
        others = [message for message in messages if not parser.is_own(message)]
        await parser.fetch_titles(others)
        forwards = [message for message in others if message.message_snapshots][: _URGENT_FORWARDS if urgent else None]
        changed = [one for one in others if one.edited_at or opened_thread(one, self._places) or one in forwards]
        read = await asyncio.gather(*map(parser.read, changed))
        return list(map(parser.marked, read, changed)), [str(one.id) for one in others if parser.is_withheld(one)]

    async def _read(self, messages: list[discord.Message]) -> list[Said]:
        """Each forward's author costs a request, so only the newest are looked up."""
        full, plain = (MessageParser(self._api, self._places, lookups=lookups) for lookups in (True, False))
        older = set([message.id for message in messages if message.message_snapshots][:-_MAX_FORWARD_LOOKUPS])
        older.discard(messages[0].id if messages else 0)  # The first message may need a request for its title.
        return await asyncio.gather(*((plain if each.id in older else full).read(each) for each in messages))

    def _require_history(self, place: Place) -> None:
        if not (place.is_dm or history.readable_channel(self._api, place)):
            raise PlatformError("the bot's permissions in the channel are not known")

    async def _root(self, client: discord.Client, place: Place) -> list[discord.Message]:
        if not place.parent or place.private:
            return []
        return await history.opening(client, self._root_session(place), channel_of(place.session))

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        if target.is_dm:
            return {target.channel: Audience(sealed=True)}
        guild = self._api.live_guild(guild_of(target.session))
        return self._audiences.of(guild, target, channels) if guild else {}

    def hides_past(self, place: Place) -> bool:
        """Uses the last known permissions, so that a conversation keeps its context during a reconnection."""
        guild = self._api.guild(guild_of(place.session))
        return not place.is_dm and (guild is None or hides_past(guild, place))

    def link(self, place: Place, message_id: str) -> str | None:
        return permalink(Place(self._root_session(place)) if message_id == place.root_id else place, message_id)
