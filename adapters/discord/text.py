"""A Discord message as the core's `Said`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from urllib.parse import urlsplit

import discord

from adapters.discord.api import Api
from adapters.discord.markup import readable
from bot.commands.parse import command_words
from bot.types import Attachment, Author, Said

_LEADING_MENTION = re.compile(r"\s*<@[!&]?([0-9]{1,20})>\s*")
_SPOKEN = (
    discord.MessageType.default,
    discord.MessageType.reply,
    discord.MessageType.chat_input_command,
    discord.MessageType.context_menu_command,
)


def is_spoken(message: discord.Message) -> bool:
    """False for Discord's own notices: joins, pins, boosts, new threads."""
    return message.type in _SPOKEN


def replied_id(message: discord.Message) -> int | None:
    """Forwards and crossposts carry a reference too."""
    return message.reference.message_id if message.reference and message.type is discord.MessageType.reply else None


def author_of(user: discord.User | discord.Member, own_id: int) -> Author:
    return Author(str(user.id), user.display_name, user.bot or user.system, user.id == own_id)


class Reading:
    """Messages as one bot sees them."""

    def __init__(self, api: Api, client: discord.Client) -> None:
        assert client.user is not None
        self._api, self._user, self._has_content = api, client.user, client.intents.message_content
        self.own_id = client.user.id

    def is_own(self, message: discord.Message) -> bool:
        return message.author.id == self.own_id

    def means_bot(self, mentioned_id: int, guild: discord.Guild | None) -> bool:
        """People often pick the bot's managed role, which has the same name."""
        role = guild.get_role(mentioned_id) if guild else None
        return self.own_id in (mentioned_id, role and role.tags and role.tags.bot_id)

    def is_blanked(self, message: discord.Message) -> bool:
        """Whether Discord withheld the text, for want of the content intent."""
        shown = message.content or message.embeds or message.attachments or _layout(message) or message.poll
        exempt = self._has_content or isinstance(message.channel, discord.DMChannel) or self.is_own(message)
        return not (exempt or shown or any(forward.content for forward in message.message_snapshots))

    def command(self, message: discord.Message) -> str | None:
        return command_words(self._readable(message, self._typed(message)))

    def is_conversation(self, message: discord.Message) -> bool:
        """Whether it may enter a history. The bot's answers to commands are its only silent posts."""
        if self.is_own(message):
            return is_spoken(message) and not message.flags.suppress_notifications
        return is_spoken(message) and not self.is_blanked(message) and self.command(message) is None

    def said(self, message: discord.Message) -> Said:
        blanked, replied = self.is_blanked(message), replied_id(message)
        files = message.attachments + [file for forward in message.message_snapshots for file in forward.attachments]
        author = author_of(message.author, self.own_id)
        return Said(
            id=str(message.id),
            author=Author(author.id, author.name, True, author.is_self) if message.webhook_id else author,
            text="" if blanked else self._readable(message, "\n".join(filter(None, self._lines(message)))),
            time=message.created_at.timestamp(),
            edited=message.edited_at.timestamp() if message.edited_at and not blanked else 0.0,
            reply_to=str(replied) if replied else None,
            attachments=tuple(map(self._attachment, files)),
        )

    def _typed(self, message: discord.Message) -> str:
        text = message.content
        while (mention := _LEADING_MENTION.match(text)) and self.means_bot(int(mention[1]), message.guild):
            text = text[mention.end() :]
        return text

    def _readable(self, message: discord.Message, text: str) -> str:
        names = {user.id: user.display_name for user in (self._user, message.author, *message.mentions)}
        return readable(text, message.guild, names)

    def _lines(self, message: discord.Message) -> Iterator[str | None]:
        if message.guild and message.id == message.channel.id and (post := message.guild.get_thread(message.id)):
            yield post.name  # a forum post's title is often the whole question
        yield self._typed(message)
        yield from _extras(message, with_embeds=message.author.bot or message.webhook_id is not None)
        if poll := message.poll:
            yield f"[poll: {poll.question} ({' / '.join(answer.text for answer in poll.answers)})]"
        for forward in message.message_snapshots:
            yield from ("[forwarded]", forward.content, *_extras(forward, with_embeds=True))

    def _attachment(self, file: discord.Attachment) -> Attachment:
        media_type = (file.content_type or "").partition(";")[0].strip()
        return Attachment(file.filename, media_type, file.size, partial(self._download, file))

    async def _download(self, file: discord.Attachment) -> bytes:
        async with self._api.calling() as client:
            return await client.http.get_from_cdn(file.url)


def _extras(message: discord.Message | discord.MessageSnapshot, *, with_embeds: bool) -> Iterator[str | None]:
    for embed in message.embeds if with_embeds else ():
        if not _is_preview(embed, message.content):
            yield from (embed.author.name, embed.title, embed.url, embed.description)
            yield from (f"{field.name}: {field.value}" for field in embed.fields)
            yield embed.footer.text
    yield from _component_text(_layout(message))
    yield from (f"[sticker: {sticker.name}]" for sticker in message.stickers)


def _is_preview(embed: discord.Embed, content: str) -> bool:
    """Some sites' previews are typed `rich`, like an app's own embeds, and name another host than the link did."""
    if embed.type != "rich" or embed.provider.name:
        return True
    try:
        path = urlsplit(embed.url or "").path.rstrip("/")
    except ValueError:
        return False
    return bool(embed.url and "://" in content and (path or embed.url.rstrip("/")) in content)


def _layout(message: discord.Message | discord.MessageSnapshot) -> Iterable[discord.Component]:
    return getattr(message, "components", ())  # discord.py leaves it unset if Discord leaves it out


def _component_text(components: Iterable[discord.Component]) -> Iterator[str]:
    for component in components:
        if isinstance(component, discord.TextDisplay):
            yield component.content
        yield from _component_text(getattr(component, "children", ()))
