"""Lists a guild's channels, and pages through the past of a channel, a thread or a DM, one request at a time.

A channel is read in phases: its archived public threads, its archived private ones, then its messages. A cursor is a
phase and the `before` of its next request, such as `messages 1234`. A thread's last phase reads its root.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord

from adapters.discord import history
from adapters.discord.api import Api
from adapters.discord.commands import Commands
from adapters.discord.messages import MessageParser, included_quote, is_written
from adapters.discord.places import (
    HIDDEN_NAME,
    Places,
    channel_of,
    channel_or_parent,
    guild_of,
    place_of,
    thread_from,
)
from adapters.discord.reactions import solution_marks
from adapters.discord.setup import CONTENT_OFF
from bot.domain.commands import TypedCommand
from bot.domain.links import SNOWFLAKE
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.domain.ports import Channel, PastPage

_WITH_MESSAGES = (discord.TextChannel, discord.VoiceChannel, discord.StageChannel, discord.ForumChannel)
_PUBLIC, _PRIVATE, _MESSAGES, _ROOT = "public", "private", "messages", "root"
_LAST_ID = (1 << 63) - 1


class DiscordPastReader:
    def __init__(self, api: Api, places: Places, commands: Commands) -> None:
        self._api, self._places, self._commands = api, places, commands
        self._parser = MessageParser(api, places, paced=True)

    def cannot_read_text(self) -> str:
        return "" if self._api.has_content else CONTENT_OFF

    async def channels(self, server: str) -> list[Channel]:
        guild_id = guild_of(server)
        return [
            Channel(
                place_of(channel),
                f"hidden-{channel.id}" if channel.name == HIDDEN_NAME else channel.name,
                problem=str(history.read_problem(channel) or ""),
                sealed=channel.nsfw,
                forum=isinstance(channel, discord.ForumChannel),
            )
            for _, channels in (self._api.require_guild(guild_id).by_category() if guild_id else ())
            for channel in channels
            if isinstance(channel, _WITH_MESSAGES)
        ]

    async def readable_by(self, server: str, member_id: str) -> set[str]:
        if (guild_id := guild_of(server)) and SNOWFLAKE.fullmatch(member_id):
            guild = self._api.require_guild(guild_id)
            async with self._api.calling():
                with suppress(discord.NotFound):
                    member = await guild.fetch_member(int(member_id))
                    channels = (one for one in guild.channels if isinstance(one, _WITH_MESSAGES))
                    return {place_of(one).session for one in channels if not history.missing_permission(one, member)}
        return set()

    async def join(self, channel: Place) -> None:
        """Discord's channels are not joined: permissions alone let the bot in."""
        history.readable_channel(self._api, channel)

    def names_thread(self, thread: Place, since: float) -> bool:
        return True

    async def read_past(self, place: Place, since: float, until: float, cursor: str, *, archived: bool) -> PastPage:
        parent = history.readable_channel(self._api, place)  # Discord counts refused requests against the bot.
        if (parent or place.is_dm) and until >= since:
            ids = range(_first_id(since), _first_id(until + 0.001 if until > since else since))
            with history.unless_deleted(place):
                return await self._next_page(place, ids, cursor, archived)
        return PastPage()

    async def _next_page(self, place: Place, ids: range, cursor: str, archived: bool) -> PastPage:
        guild = self._api.guild(guild_of(place.session))
        # The cache holds no channel for a DM or an archived thread.
        channel = guild.get_channel_or_thread(channel_of(place.session)) if guild else None
        phases = _phases(channel, ids, archived)
        if phases and archived and place.parent and channel_of(place.session) < ids.start:
            phases.append(_ROOT)
        phase, _, before = (cursor or next(iter(phases), "")).partition(" ")
        if phase not in (*phases, _MESSAGES):  # The channel has changed its kind, or is empty.
            phase, before = _MESSAGES, ""
        if phase not in phases:
            page = PastPage()
        elif phase == _MESSAGES:
            page = await self._messages(place, ids, int(before or ids.stop))
        elif phase == _ROOT:
            page = await self._root_page(place)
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
            listing = await fetch(channel_id, before or None, history.PAGE)
        threads = [thread_from(guild, data) for data in listing["threads"]]
        cursor = None
        if threads and listing.get("has_more"):
            last = threads[-1]
            if phase == _PRIVATE:  # These are ordered by id, so an old one may still have new messages.
                cursor = f"{phase} {last.id}"
            elif _first_id(last.archive_timestamp.timestamp()) >= ids.start:
                cursor = f"{phase} {last.archive_timestamp.isoformat()}"
        return PastPage(threads=self._with_messages(threads, ids), cursor=cursor)

    def _with_messages(self, threads: Iterable[discord.Thread], ids: range) -> dict[Place, float]:
        found = {}
        for thread in threads:
            if (last := _last_id(thread)) >= max(ids.start, 1):
                self._places.remember(thread)  # Its title is needed later.
                found[place_of(thread)] = discord.utils.snowflake_time(last).timestamp()
        return found

    async def _messages(self, place: Place, ids: range, before: int) -> PastPage:
        await self._api.pace.wait(channel_of(place.session))
        found, wanted = await history.page(self._api, place.session, before, lambda number, _: number in ids)
        parser = self._parser
        others = [each for each in reversed(wanted) if is_written(each) and not parser.is_own(each)]
        messages = [each for each in others if parser.is_conversation(each)]
        await parser.fetch_titles([*messages, *filter(None, map(included_quote, messages))])
        oldest = found[-1] if len(found) == history.PAGE else 0
        more = oldest > ids.start and oldest != channel_of(place.session)  # A post's first message has the post's id.
        return PastPage(
            [await self._with_marks(place, message) for message in messages],
            cursor=f"{_MESSAGES} {oldest}" if more else None,
            commands=[command for each in others if (command := await self._command(place, each))],
        )

    async def _with_marks(self, place: Place, message: discord.Message) -> Incoming:
        incoming = await self._parser.incoming(place, message, included_quote(message))
        return replace(incoming, reactions=await solution_marks(self._api, message)) if message.reactions else incoming

    async def _command(self, place: Place, message: discord.Message) -> TypedCommand | None:
        if (words := self._parser.command(message)) is None:
            return None
        incoming = await self._parser.incoming(place, message, included_quote(message))
        if not incoming.addressed or incoming.said.author.is_bot:
            return None
        return TypedCommand(place, incoming.said, words, partial(self._commands.run_missed, place, message, words))

    async def _root_page(self, place: Place) -> PastPage:
        """A root is its channel's message. A post or a thread without one has its title in its own first message."""
        guild, thread = guild_of(place.session), channel_of(place.session)
        if not self._places.info(guild, thread):
            await self._api.pace.wait()
            await self._places.fetch(thread)
        is_rootless = bool((info := self._places.info(guild, thread)) and info.opener_id)
        session = place.session if is_rootless else self._root_session(place)
        await self._api.pace.wait(thread if is_rootless else None)
        async with self._api.calling() as client:
            found = await history.opening(client, session, thread, first=1 if is_rootless else 0)
        for message in found:
            if not self._parser.is_own(message) and self._parser.is_conversation(message):
                root = await self._parser.incoming(place if session == place.session else Place(session), message, None)
                if root.said.title or not is_rootless:
                    return PastPage(root=root)
        return PastPage()

    def _root_session(self, place: Place) -> str:
        """A thread has the id of its root, which is in the parent channel unless that is a forum."""
        parent = channel_or_parent(self._api.guild(guild_of(place.session)), channel_of(place.channel))
        return place.session if isinstance(parent, discord.ForumChannel) else place.channel


def _phases(channel: discord.abc.GuildChannel | discord.Thread | None, ids: range, archived: bool) -> list[str]:
    if isinstance(channel, discord.ForumChannel):
        return [_PUBLIC] if archived else []
    phases = []
    if archived and isinstance(channel, discord.TextChannel):
        phases += [_PUBLIC] if channel.is_news() else [_PUBLIC, _PRIVATE]
    if ids and (channel is None or _last_id(channel) >= max(ids.start, 1)):
        phases.append(_MESSAGES)
    return phases


def _last_id(channel: discord.abc.GuildChannel | discord.Thread) -> int:
    """A forum post has a message even if Discord has not named it yet."""
    is_post = isinstance(channel, discord.Thread) and isinstance(channel.parent, discord.ForumChannel)
    return getattr(channel, "last_message_id", None) or (channel.id if is_post else 0)


def _first_id(moment: float) -> int:
    milliseconds = min(max(moment * 1000 - discord.utils.DISCORD_EPOCH, 0), _LAST_ID >> 22)
    return int(milliseconds + 0.01) << 22  # A message's own time may lie a rounding error below its millisecond.
