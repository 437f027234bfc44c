"""Converts a live or fetched Discord message to the core's `Said` and `Incoming`."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord

from adapters.discord.api import Api, RefusedError
from adapters.discord.content import Content, text_of
from adapters.discord.markup import Names, mentions, readable
from adapters.discord.names import all_can_see, member_can_see, names_in
from adapters.discord.places import Places, channel_or_parent
from adapters.discord.posts import footer_of
from adapters.discord.titles import is_default, naming_of, opened_thread, unknown_thread
from bot.domain.commands import command_words
from bot.domain.errors import PlatformError
from bot.domain.mentions import Mention
from bot.domain.messages import SOME_MEMBER, Attachment, Author, Incoming, Naming, Said
from bot.domain.places import Place
from bot.domain.text import secrets

WITHHELD = "[Discord hid this message's text from the bot. It can read messages that mention the bot itself.]"
_LOOKUP_TIMEOUT_SECONDS = 3  # This bounds the search for a title, or for the author of a forwarded message.
_LEADING_MENTION = re.compile(r"\s*<@[!&]?([0-9]{1,20})>\s*")
_WRITTEN_TYPES = (
    discord.MessageType.default,
    discord.MessageType.reply,
    discord.MessageType.chat_input_command,
    discord.MessageType.context_menu_command,
)


def is_written(message: discord.Message) -> bool:
    """Tells people's and apps' messages from Discord's own notices, such as joins, pins and boosts."""
    return message.type in _WRITTEN_TYPES


def replied_id(message: discord.Message) -> int | None:
    """Forwards and crossposts carry a reference too."""
    return message.reference.message_id if message.reference and message.type is discord.MessageType.reply else None


def included_quote(message: discord.Message) -> discord.Message | None:
    resolved = message.reference.resolved if message.reference and replied_id(message) else None
    return resolved if isinstance(resolved, discord.Message) else None


def author_of(user: discord.User | discord.Member, own_id: int = 0, webhook_id: int | None = None) -> Author:
    return Author(str(user.id), user.display_name, user.bot or user.system or bool(webhook_id), user.id == own_id)


class MessageParser:
    def __init__(self, api: Api, places: Places, *, lookups: bool = True, paced: bool = False) -> None:
        """Without `lookups` the parser makes no requests. With `paced`, they wait their turn among reads of history."""
        self._api, self._places, self._lookups, self._paced = api, places, lookups, paced

    def is_own(self, message: discord.Message) -> bool:
        return message.author.id == self._api.user.id

    def is_desk_post(self, message: discord.Message | None) -> bool:
        """Says whether the bot sent this with a key, as it does a draft or a call for a person."""
        return message is not None and self.is_own(message) and bool(footer_of(message))

    def means_bot(self, mentioned_id: int, guild: discord.Guild | None) -> bool:
        """People often pick the bot's managed role, which has the same name."""
        role = guild.get_role(mentioned_id) if guild else None
        return self._api.user.id in (mentioned_id, role and role.tags and role.tags.bot_id)

    def is_withheld(self, message: discord.Message) -> bool:
        """Discord withholds the text of most messages if the content intent is off."""
        exempt = self._api.has_content or isinstance(message.channel, discord.DMChannel) or self.is_own(message)
        parts: list[discord.Message | discord.MessageSnapshot] = [message, *message.message_snapshots]
        shown = any(part.content or part.embeds or part.attachments or components(part) for part in parts)
        return not (exempt or shown or message.poll)

    def marked(self, said: Said, message: discord.Message) -> Said:
        """Without the content intent, an edit that drops the mention comes blank. The old text must go all the same."""
        if not self.is_withheld(message):
            return said
        return replace(said, text=WITHHELD, edited=message.edited_at.timestamp() if message.edited_at else 0.0)

    def command(self, message: discord.Message) -> str | None:
        typed = self._typed(message)
        return command_words(readable(typed, self._names(message, for_author=True)) if "<" in typed else typed)

    def command_mentions(self, message: discord.Message) -> tuple[Mention, ...]:
        return tuple(mentions(self._typed(message), self._names(message, for_author=True)))

    def is_conversation(self, message: discord.Message) -> bool:
        """Says whether a message may enter a history. The bot's answers to commands are its only silent posts."""
        if self.is_own(message):
            return is_written(message) and not (message.flags.suppress_notifications or footer_of(message))
        return is_written(message) and not self.is_withheld(message) and self.command(message) is None

    async def incoming(self, place: Place, message: discord.Message, quoted: discord.Message | None) -> Incoming:
        named = self._named(message, quoted)
        others = {each for each in named if not self.means_bot(each, message.guild)}
        replies_aside = (quoted is None and replied_id(message) is not None) or self.is_desk_post(quoted)
        return Incoming(
            place,
            await self.read(message, quoted),
            addressed=place.is_dm or others != named,
            for_others=bool(others - {message.author.id}) or message.mention_everyone or replies_aside,
            quoted=await self.read(quoted) if quoted and self.is_conversation(quoted) else None,
        )

    async def read(self, message: discord.Message, quoted: discord.Message | None = None) -> Said:
        withheld, replied = self.is_withheld(message), replied_id(message)
        author = author_of(message.author, self._api.user.id, message.webhook_id)
        content = _content(message, self._typed(message), message.poll)
        text = "" if withheld else text_of(content, self._names(message), with_embeds=author.is_bot)
        await secrets.prepare(" ".join([text, *(forward.content for forward in message.message_snapshots)]))
        # The bot's own reply is stored without a title.
        title, naming = ("", None) if withheld or author.is_self else await self._title(message, text)
        return Said(
            id=str(message.id),
            author=author,
            text=f"{title}\n{text}" if title and text else title or text,
            time=message.created_at.timestamp(),
            edited=message.edited_at.timestamp() if message.edited_at and not withheld else 0.0,
            reply_to=str(replied) if replied else None,
            attachments=self.attachments(message),
            forwards=() if withheld else tuple(self._forwards(message, await self._original(message))),
            title=title,
            naming=naming,
            addressed=self._is_addressed(message, quoted or included_quote(message)),
        )

    def _named(self, message: discord.Message, quoted: discord.Message | None) -> set[int]:
        """Whoever replies to a draft or to a call for a person is talking to people, unless they type a mention."""
        named = {each.id for each in (*message.mentions, *message.role_mentions, *([quoted.author] if quoted else ()))}
        if self.is_desk_post(quoted) and self._api.user.id not in message.raw_mentions:
            named.discard(self._api.user.id)
        return named

    def _is_addressed(self, message: discord.Message, quoted: discord.Message | None) -> bool | None:
        """Returns None for a reply to a message that is not at hand, which may be the bot's."""
        if not message.guild or any(self.means_bot(each, message.guild) for each in self._named(message, quoted)):
            return True
        return None if replied_id(message) and not quoted else False

    async def fetch_titles(self, messages: Iterable[discord.Message]) -> None:
        """Unlike `read`, this raises for a failure that may pass, which must not be taken for the lack of a title."""
        for thread_id in filter(None, {unknown_thread(message, self._places) for message in messages}):
            if self._paced:
                await self._api.pace.wait()
            with suppress(RefusedError):
                await self._places.fetch(thread_id)

    async def _title(self, message: discord.Message, text: str) -> tuple[str, Naming | None]:
        if self._lookups and (thread_id := unknown_thread(message, self._places)):
            with suppress(PlatformError, TimeoutError):
                async with asyncio.timeout(_LOOKUP_TIMEOUT_SECONDS):
                    await self._places.fetch(thread_id)
        if not (thread := opened_thread(message, self._places)):
            return "", None
        names = self._names(message)
        title = " ".join(readable(thread.title, names).split())
        if not title or is_default(title, message, (text, readable(message.content, names))):
            return "", None
        return title, naming_of(thread, message, self._places)

    def _forwards(self, message: discord.Message, original: discord.Message | None) -> Iterator[Said]:
        if not message.message_snapshots:
            return
        from_here = message.guild and message.reference and message.reference.guild_id == message.guild.id
        unknown = Author(SOME_MEMBER if from_here else "", "")
        author = author_of(original.author, self._api.user.id, original.webhook_id) if original else unknown
        if original and original.channel.id != message.channel.id:
            # Discord shows no author, so only those who could open the original may learn the name.
            source = channel_or_parent(message.guild, original.channel.id)
            thread = message.guild.get_thread(original.channel.id) if message.guild else None
            if (thread and thread.is_private()) or not (source and all_can_see(message.channel.id, source)):
                author = replace(author, name="")
        names = self._names(message, *(original.mentions if original else ()))
        for snapshot in message.message_snapshots:
            yield Said(
                id=str((message.reference and message.reference.message_id) or ""),
                author=author,
                text=text_of(_content(snapshot, snapshot.content, None), names, with_embeds=True),
                time=snapshot.created_at.timestamp(),
                edited=snapshot.edited_at.timestamp() if snapshot.edited_at else 0.0,
                attachments=self.attachments(snapshot),
            )

    async def _original(self, message: discord.Message) -> discord.Message | None:
        """Fetches the message that was forwarded, since the forward does not say who wrote it."""
        reference = message.reference
        if not (self._lookups and message.message_snapshots and reference and reference.message_id):
            return None
        guild = self._api.guild(reference.guild_id or (message.guild.id if message.guild else None))
        if reference.channel_id != message.channel.id:  # Discord counts refused requests against the bot.
            source = channel_or_parent(guild, reference.channel_id)
            if not guild or (source and not source.permissions_for(guild.me).read_message_history):
                return None
        if self._paced:
            await self._api.pace.wait()
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_TIMEOUT_SECONDS), self._api.calling() as client:
                channel = client.get_partial_messageable(reference.channel_id, guild_id=guild.id if guild else None)
                original = await channel.fetch_message(reference.message_id)
                return None if original.message_snapshots else original  # That author only forwarded it too.
        return None

    def _typed(self, message: discord.Message) -> str:
        text = message.content
        while (mention := _LEADING_MENTION.match(text)) and self.means_bot(int(mention[1]), message.guild):
            text = text[mention.end() :]
        return text

    def _names(self, message: discord.Message, *more: discord.abc.User, for_author: bool = False) -> Names:
        users = {user.id: user.display_name for user in (*more, self._api.user, message.author, *message.mentions)}
        can_see = partial(member_can_see, message.author) if for_author else partial(all_can_see, message.channel.id)
        return names_in(message.guild, users, message.channel.id, can_see)

    def attachments(self, message: discord.Message | discord.MessageSnapshot) -> tuple[Attachment, ...]:
        return tuple(self.attachment(one.filename, one.content_type, one.size, one.url) for one in message.attachments)

    def attachment(self, name: str, content_type: str | None, size: int, url: str) -> Attachment:
        return Attachment(name, (content_type or "").partition(";")[0].strip(), size, partial(self._download, url))

    async def _download(self, url: str) -> bytes:
        async with self._api.calling() as client:
            return await client.http.get_from_cdn(url)


def _content(
    message: discord.Message | discord.MessageSnapshot, typed: str, poll: discord.Poll | None = None
) -> Content:
    return Content(
        typed,
        [embed.to_dict() for embed in message.embeds],
        [sticker.name for sticker in message.stickers],
        list(_component_text(components(message))),
        [poll.question, *(answer.text for answer in poll.answers)] if poll else [],
    )


def components(message: discord.Message | discord.MessageSnapshot) -> Iterable[discord.Component]:
    return getattr(message, "components", ())  # discord.py leaves it unset if Discord leaves it out.


def _component_text(parts: Iterable[discord.Component]) -> Iterator[str]:
    for component in parts:
        if isinstance(component, discord.TextDisplay):
            yield component.content
        yield from _component_text(getattr(component, "children", ()))
