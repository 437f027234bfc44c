"""Tells the core what Slack's events about messages and channels mean."""

import asyncio
from collections import OrderedDict

from adapters.slack import text
from adapters.slack.api import Api, Identity, Json
from adapters.slack.commands import Commands
from adapters.slack.content import substance
from adapters.slack.messages import Messages, command_markup
from adapters.slack.places import place_at, thread_of
from bot.places import Place
from bot.ports import Events

KINDS = ("message", "app_mention", "channel_deleted", "group_deleted", "channel_id_changed")
TWIN_SECONDS = 0.5
_REMEMBERED_MENTIONS = 2_000


def channel_of(event: Json) -> str:
    return str(event.get("channel") or event.get("old_channel_id") or "")


class Translator:
    def __init__(self, api: Api, messages: Messages, commands: Commands, core: Events) -> None:
        self._api, self._messages, self._commands, self._core = api, messages, commands, core
        self._mentions: OrderedDict[tuple[str, str], None] = OrderedDict()

    async def is_twin(self, me: Identity, event: Json) -> bool:
        """A mention comes twice, in any order. `app_mention` may lack the files, so it gives way to `message`.

        It cannot just be ignored: it comes alone when a mention invites the bot to the channel.
        """
        changed = event.get("message") or {}
        message = changed if changed.get("edited") else event
        key = channel_of(event), message.get("ts", "")
        if event["type"] == "app_mention":
            if key not in self._mentions and (event.get("edited") or not event.get("files")):
                await asyncio.sleep(TWIN_SECONDS)
            return key in self._mentions
        if text.is_content(message) and me.user in text.mentioned_people(text.markup(message)):
            self._mentions[key] = None
            if len(self._mentions) > _REMEMBERED_MENTIONS:
                self._mentions.popitem(last=False)
        return False

    async def handle(self, event: Json) -> None:
        me, channel = await self._api.identify(), channel_of(event)
        match event["type"], event.get("subtype"):
            case "channel_deleted" | "group_deleted", _:
                await self._core.place_deleted(place_at(me.team, channel))
            case "channel_id_changed", _:
                new = place_at(me.team, event["new_channel_id"])
                await self._core.channel_moved(place_at(me.team, channel).session, new.session)
            case "message", "message_deleted":
                place = _shown_place(me, channel, event.get("previous_message") or {})
                await self._core.deleted(place, [event["deleted_ts"]])
            case "message", "message_changed":
                await self._changed(me, channel, event["message"], event.get("previous_message"))
            case "app_mention", _ if event.get("edited"):
                await self._changed(me, channel, event, None)
            case _ if text.is_content(event) and not me.wrote(event):
                await self._posted(me, channel, event)

    async def _posted(self, me: Identity, channel: str, event: Json) -> None:
        if (words := command_markup(me, channel, event)) is None:
            await self._core.receive(await self._messages.incoming(channel, event))
        elif await self._messages.is_from_person(event):
            await self._commands.from_message(channel, event, words)

    async def _changed(self, me: Identity, channel: str, message: Json, previous: Json | None) -> None:
        place = _shown_place(me, channel, message)
        if message.get("subtype") == "tombstone":  # a deleted root that has replies
            await self._core.deleted(place, [message["ts"]])
        elif me.wrote(message) or not text.is_content(message):
            return
        elif command_markup(me, channel, message) is not None:
            if not previous or command_markup(me, channel, previous) is None:  # its earlier words are taken back
                await self._core.deleted(place, [message["ts"]])
        elif not previous or substance(previous) != substance(message):
            incoming = await self._messages.incoming(channel, message)
            await self._core.edited(place, incoming.said)
            author, editor = incoming.said.author, (message.get("edited") or {}).get("user")
            if incoming.addressed and incoming.said.edited and not author.is_bot and editor in (author.id, None):
                await self._core.receive(incoming)  # the edit may have added the mention


def _shown_place(me: Identity, channel: str, message: Json) -> Place:
    return place_at(me.team, channel, thread_of(message))
