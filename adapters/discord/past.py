"""Pages through the past of a channel, a thread or a DM, one request at a time.

A channel is read in phases: its archived public threads, its archived private ones, then its messages. A cursor is a
phase and the `before` of its next request, such as `messages 1234`. A thread's last phase reads its root.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import discord

from adapters.discord.api import UNKNOWN_CHANNEL, Api, RefusedError
from adapters.discord.channel_list import read_problem
from adapters.discord.commands import Commands
from adapters.discord.messages import MessageParser, included_quote, is_written
from adapters.discord.places import Places, channel_of, channel_or_parent, guild_of, messageable, place_of, thread_from
from adapters.discord.titles import unknown_thread
from bot.domain.commands import TypedCommand
from bot.domain.errors import CannotReadError, NoAccessError
from bot.domain.places import Place
from bot.domain.ports import PastPage

_PAGE = 100  # the most that Discord gives
_PUBLIC, _PRIVATE, _MESSAGES, _ROOT = "public", "private", "messages", "root"
_LAST_ID = (1 << 63) - 1


class PastPages:
    def __init__(self, api: Api, places: Places, commands: Commands) -> None:
        self._api, self._places, self._commands = api, places, commands

    async def read(self, place: Place, since: float, until: float, cursor: str, *, archived: bool) -> PastPage:
        channel: discord.abc.GuildChannel | discord.Thread | None = None  # None for a DM or an archived thread
        if guild_id := guild_of(place.session):
            guild = self._api.require_guild(guild_id)
            if not (parent := channel_or_parent(guild, channel_of(place.channel))):
                return PastPage()
            if problem := read_problem(parent):  # Discord counts refused requests against the bot
                raise problem
            channel = guild.get_channel_or_thread(channel_of(place.session))
        if until < since:
            return PastPage()
        ids = range(_first_id(since), _first_id(until + 0.001 if until > since else since))
        try:
            return await self._read(place, channel, ids, cursor, archived)
        except RefusedError as refusal:
            if refusal.code == UNKNOWN_CHANNEL:
                return PastPage()
            if place.private:
                raise NoAccessError("the bot is not in this private thread; mention it there to add it") from None
            raise CannotReadError(f"{refusal}; check the bot's permissions in the channel") from None

    async def _read(
        self,
        place: Place,
        channel: discord.abc.GuildChannel | discord.Thread | None,
        ids: range,
        cursor: str,
        archived: bool,
    ) -> PastPage:
        phases = _phases(channel, ids, archived)
        if phases and archived and place.parent and channel_of(place.session) < ids.start:
            phases.append(_ROOT)
        phase, _, before = (cursor or next(iter(phases), "")).partition(" ")
        if phase not in (*phases, _MESSAGES):  # the channel has changed its kind, or has nothing
            phase, before = _MESSAGES, ""
        if phase not in phases:
            page = PastPage()
        elif phase == _MESSAGES:
            page = await self._messages(place, ids, int(before or ids.stop))
        elif phase == _ROOT:
            page = await self._root(place)
        else:
            assert channel is not None
            page = await self._archived_threads(channel.guild, channel.id, phase, ids, before)
        if page.cursor is None and phase in phases[:-1]:
            page = replace(page, cursor=phases[phases.index(phase) + 1])
        # Active threads are named twice, since one that is revived during the listings is in none of them.
        listings_ended = phase != _MESSAGES and page.cursor in (None, _MESSAGES)
        if isinstance(channel, discord.TextChannel | discord.ForumChannel) and (not cursor or listings_ended):
            active = [thread for thread in channel.threads if thread.me or not thread.is_private()]
            page = replace(page, threads={**page.threads, **self._with_messages(active, ids)})
        return page

    async def _archived_threads(
        self, guild: discord.Guild, channel_id: int, phase: str, ids: range, before: str
    ) -> PastPage:
        await self._api.pace.wait()
        async with self._api.calling() as client:
            http = client.http
            fetch = http.get_public_archived_threads if phase == _PUBLIC else http.get_joined_private_archived_threads
            listing = await fetch(channel_id, before or None, _PAGE)
        threads = [thread_from(guild, data) for data in listing["threads"]]
        cursor = None
        if threads and listing.get("has_more"):
            last = threads[-1]
            if phase == _PRIVATE:  # ordered by id, so an old one may still have new messages
                cursor = f"{phase} {last.id}"
            elif _first_id(last.archive_timestamp.timestamp()) >= ids.start:
                cursor = f"{phase} {last.archive_timestamp.isoformat()}"
        return PastPage(threads=self._with_messages(threads, ids), cursor=cursor)

    def _with_messages(self, threads: Iterable[discord.Thread], ids: range) -> dict[Place, float]:
        found = {}
        for thread in threads:
            if (last := _last_id(thread)) >= max(ids.start, 1):
                self._places.remember(thread)  # for its title
                found[place_of(thread)] = discord.utils.snowflake_time(last).timestamp()
        return found

    async def _messages(self, place: Place, ids: range, before: int) -> PastPage:
        await self._api.pace.wait(channel_of(place.session))
        async with self._api.calling() as client:
            channel: Any = messageable(client, place.session)
            found = await client.http.logs_from(channel.id, _PAGE, before=before)
        parser = MessageParser(self._api, client, self._places, paced=True)
        sent = (discord.Message(state=channel._state, channel=channel, data=data) for data in reversed(found))
        others = [each for each in sent if each.id in ids and is_written(each) and not parser.is_own(each)]
        messages = [each for each in others if parser.is_conversation(each)]
        await self._fetch_titles([*messages, *filter(None, map(included_quote, messages))])
        oldest = int(found[-1]["id"]) if len(found) == _PAGE else 0
        more = oldest > ids.start and oldest != channel.id  # a forum post's first message has the post's id
        return PastPage(
            [await parser.incoming(place, message, included_quote(message)) for message in messages],
            cursor=f"{_MESSAGES} {oldest}" if more else None,
            commands=[command for each in others if (command := await self._command(parser, place, each))],
        )

    async def _command(self, parser: MessageParser, place: Place, message: discord.Message) -> TypedCommand | None:
        if (words := parser.command(message)) is None:
            return None
        incoming = await parser.incoming(place, message, included_quote(message))
        if not incoming.addressed or incoming.said.author.is_bot:
            return None
        return TypedCommand(place, incoming.said, words, partial(self._commands.run_missed, place, message, words))

    async def _root(self, place: Place) -> PastPage:
        """A root is its channel's message. A post or a thread without one has its title in its own first message."""
        guild, thread = guild_of(place.session), channel_of(place.session)
        if not self._places.info(guild, thread):
            await self._api.pace.wait()
            await self._places.fetch(thread)
        info, parent = self._places.info(guild, thread), self._api.guild(guild)
        is_post = isinstance(channel_or_parent(parent, channel_of(place.channel)), discord.ForumChannel)
        is_rootless = bool(info and info.opener_id)
        home = place if is_post or is_rootless else Place(place.channel)
        await self._api.pace.wait(thread if is_rootless else None)
        found = []
        async with self._api.calling() as client:
            channel = messageable(client, home.session)
            if is_rootless:
                found = [first async for first in channel.history(limit=1, after=discord.Object(thread - 1))]
            else:
                with suppress(discord.NotFound):
                    found = [await channel.fetch_message(thread)]
        parser = MessageParser(self._api, client, self._places, paced=True)
        for message in found:
            if not parser.is_own(message) and parser.is_conversation(message):
                root = await parser.incoming(home, message, None)
                if root.said.title or not is_rootless:
                    return PastPage(root=root)
        return PastPage()

    async def _fetch_titles(self, messages: list[discord.Message]) -> None:
        """Needed only for an archived thread that another process listed."""
        for thread_id in filter(None, {unknown_thread(message, self._places) for message in messages}):
            await self._api.pace.wait()
            with suppress(RefusedError):
                await self._places.fetch(thread_id)


def _phases(channel: discord.abc.GuildChannel | discord.Thread | None, ids: range, archived: bool) -> list[str]:
    """Those that may find something."""
    if isinstance(channel, discord.ForumChannel):
        return [_PUBLIC] if archived else []
    phases = []
    if archived and isinstance(channel, discord.TextChannel):
        phases += [_PUBLIC] if channel.is_news() else [_PUBLIC, _PRIVATE]
    if ids and (channel is None or _last_id(channel) >= max(ids.start, 1)):
        phases.append(_MESSAGES)
    return phases


def _last_id(channel: discord.abc.GuildChannel | discord.Thread) -> int:
    """The id of the newest message, or 0. A forum post has one even if Discord has not named it yet."""
    is_post = isinstance(channel, discord.Thread) and isinstance(channel.parent, discord.ForumChannel)
    return getattr(channel, "last_message_id", None) or (channel.id if is_post else 0)


def _first_id(moment: float) -> int:
    """The lowest id that a message of that millisecond can have."""
    milliseconds = min(max(moment * 1000 - discord.utils.DISCORD_EPOCH, 0), _LAST_ID >> 22)
    return int(milliseconds + 0.01) << 22  # a message's own time may lie a rounding error below its millisecond
