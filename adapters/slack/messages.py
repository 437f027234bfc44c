"""Looks up what a live or fetched message refers to, and tells where it belongs and whom it is for."""

from dataclasses import replace

from adapters.slack import content, files, markup
from adapters.slack.api import Api, Identity, Json
from adapters.slack.names import Names
from adapters.slack.places import place_at, thread_of
from adapters.slack.reactions import solution_marks
from bot.domain.commands import command_words
from bot.domain.messages import Incoming
from bot.domain.places import Place
from bot.domain.text import secrets


class Messages:
    def __init__(self, api: Api, names: Names, *, look_up_files: bool = True) -> None:
        self._api, self._names, self._look_up_files = api, names, look_up_files

    async def incoming(self, channel: str, message: Json) -> Incoming:
        me = await self._api.identify()
        if me.wrote(message):
            # Beside blocks, the bot's text only repeats their beginning, for notifications.
            message = {**message, "user": me.user, "text": "" if message.get("blocks") else message.get("text")}
        elif app := _unnamed_app(message):
            message = {**message, "username": await self._names.app(app)}
        place, raw = home(me, channel, message), markup.markup(message)
        lookups, quote = await self._lookups(me, channel, message), content.quote_in(message, place, me.user)
        addressed = is_addressed(me, channel, message)
        return Incoming(
            place,
            replace(content.said(message, lookups, quote), addressed=addressed),
            addressed,
            for_others=bool(markup.mentioned_people(raw) - {me.user}) or markup.mentions_group(raw),
            # A share shows its original as that stood when it was shared.
            quoted=replace(content.said(quote, lookups), edited=float(message["ts"])) if quote else None,
            reactions=tuple(one for one in solution_marks(message) if one.member_id not in self._api.people.apps),
        )

    async def is_from_person(self, message: Json) -> bool:
        user = markup.writer(message)
        return bool(user) and not content.author(message, await self._names.users([user])).is_bot

    async def _lookups(self, me: Identity, channel: str, message: Json) -> content.Lookups:
        parts = list(content.with_shares(message))
        raw = "\n".join(markup.without_leading_mention(markup.markup(part), me.user) for part in parts)
        await secrets.prepare(raw)
        people = dict.fromkeys([*filter(None, map(markup.writer, parts)), *sorted(markup.mentioned_people(raw))])
        attached = [file for part in parts for file in content.visible_files(part)]
        attachments = [await files.attachment(self._api, dict(file), look_up=self._look_up_files) for file in attached]
        return content.Lookups(
            await self._names.users(people),
            await self._names.channels(markup.mentioned_channels(raw), channel),
            lambda file: attachments[attached.index(file)],
            me.user,
        )


def _unnamed_app(message: Json) -> str | None:
    """A webhook's post may carry nothing but its bot's id."""
    is_named = markup.writer(message) or message.get("username") or (message.get("bot_profile") or {}).get("name")
    return None if is_named else message.get("bot_id")


def is_addressed(me: Identity, channel: str, message: Json) -> bool:
    return channel.startswith("D") or me.user in markup.mentioned_people(markup.markup(message))


def home(me: Identity, channel: str, message: Json) -> Place:
    """A mention at the top level of a channel starts the thread in which it is answered."""
    starts_thread = not channel.startswith("D") and is_addressed(me, channel, message)
    return place_at(me.team, channel, thread_of(message) or (message["ts"] if starts_thread else None))


def command_markup(me: Identity, channel: str, message: Json) -> str | None:
    """Returns what follows `@bot !memory`, or None if the message is no command."""
    if me.wrote(message) or not is_addressed(me, channel, message):
        return None
    # An app that posts for a person may add blocks of its own, such as a signature.
    raw = (message.get("text") if markup.is_from_app(message) else "") or markup.markup(message)
    return command_words(markup.without_leading_mention(raw, me.user))
