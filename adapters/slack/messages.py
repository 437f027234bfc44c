"""Slack's message objects as the core's. Events and history go through here alike, so both give the same text."""

from adapters.slack import files, text
from adapters.slack.api import Api, Identity, Json
from adapters.slack.names import Names, name_of
from adapters.slack.places import channel_id, is_timestamp, place_at, thread_of
from bot.commands.parse import command_words
from bot.places import Place
from bot.types import Author, Incoming, Said


class Messages:
    def __init__(self, api: Api, names: Names) -> None:
        self._api, self._names = api, names

    async def incoming(self, channel: str, message: Json) -> Incoming:
        me = await self._api.identify()
        markup = text.markup(message)
        place = home(me, channel, message)
        shares = _shares(message)
        quote = next((share for share in shares if _is_erasable(me, share, place)), None)
        lines = [await self._names.readable(text.without_leading_mention(markup, me.user))]
        lines += [await self._as_own_words(share) for share in shares if share is not quote]
        said = Said(
            id=message["ts"],
            author=await self._author(me, message),
            text="\n".join(filter(None, lines)),
            time=float(message["ts"]),
            edited=float((message.get("edited") or {}).get("ts") or 0),
            reply_to=quote["ts"] if quote else None,
            attachments=tuple([await files.attachment(self._api, file) for file in files.visible_files(message)]),
        )
        for_others = bool(text.mentioned_people(markup) - {me.user}) or text.mentions_group(markup)
        quoted = await self._quoted(me, quote) if quote else None
        return Incoming(place, said, is_addressed(me, channel, message), for_others, quoted)

    async def said(self, channel: str, message: Json) -> Said:
        return (await self.incoming(channel, message)).said

    async def _author(self, me: Identity, message: Json) -> Author:
        user = message.get("user")
        name = message.get("username") or (message.get("bot_profile") or {}).get("name")
        if user and not (name and text.is_from_app(message)):
            name = await self._names.person(user) or name_of(message.get("user_profile") or {})
        author_id = me.user if me.wrote(message) else user or message.get("bot_id") or "app"
        return Author(author_id, name or author_id, text.is_from_app(message) or me.wrote(message), me.wrote(message))

    async def _quoted(self, me: Identity, share: Json) -> Said:
        user = share["author_id"]
        name = await self._names.person(user) or share.get("author_name") or user
        author = Author(user, name, user == me.user or user.startswith("B"), user == me.user)
        words = await self._names.readable(text.without_leading_mention(_share_markup(share), me.user))
        return Said(share["ts"], author, words, float(share["ts"]))

    async def _as_own_words(self, share: Json) -> str:
        words = await self._names.readable(_share_markup(share))
        author = share.get("author_name") or share.get("author_subname") or "Somebody"
        return "\n".join(f"> {line}" for line in f"{author} wrote: {words}".splitlines())


def is_addressed(me: Identity, channel: str, message: Json) -> bool:
    return channel.startswith("D") or me.user in text.mentioned_people(text.markup(message))


def home(me: Identity, channel: str, message: Json) -> Place:
    """A mention at the top level of a channel starts the thread in which it is answered."""
    starts_thread = not channel.startswith("D") and is_addressed(me, channel, message)
    return place_at(me.team, channel, thread_of(message) or (message["ts"] if starts_thread else None))


def command_markup(me: Identity, channel: str, message: Json) -> str | None:
    """What follows `@bot !memory`, or None if the message is no command."""
    if me.wrote(message) or not is_addressed(me, channel, message):
        return None
    return command_words(text.without_leading_mention(text.markup(message), me.user))


def substance(message: Json) -> tuple[object, ...]:
    """What an edit can change. A link preview or a new reply leaves it alone."""
    return (
        text.markup(message),
        [_share_markup(share) for share in _shares(message)],
        [file.get("id") for file in files.visible_files(message)],
    )


def _shares(message: Json) -> list[Json]:
    """Forwarded messages. A pasted link to a message is only a preview, and lacks `is_share`."""
    return [attachment for attachment in message.get("attachments") or () if attachment.get("is_share")]


def _share_markup(share: Json) -> str:
    return str(share.get("text") or "\n".join(text.attachment_lines(share)))


def _is_erasable(me: Identity, share: Json, place: Place) -> bool:
    """Whether the original's deletion would find a copy of it in `place`. Only such a share may be a quote."""
    original = share.get("ts")
    if not (isinstance(original, str) and is_timestamp(original) and share.get("author_id")):
        return False
    if share.get("channel_id") != channel_id(place.session):
        return False
    thread = str(share.get("from_url") or "").partition("thread_ts=")[2].partition("&")[0]
    is_command = command_words(text.without_leading_mention(_share_markup(share), me.user)) is not None
    return not is_command and place.session in place_at(me.team, share["channel_id"], thread).homes(original)
