"""Tells the core what Slack's events about messages and channels mean."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from cachetools import FIFOCache

from adapters.slack import markup
from adapters.slack.api import Api, Identity, Json
from adapters.slack.commands import Commands
from adapters.slack.content import editable_parts
from adapters.slack.messages import Messages, command_markup
from adapters.slack.places import place_at, thread_of
from adapters.slack.reactions import REACTION_EVENTS, reaction_kind
from adapters.slack.rights import GROUP_EVENTS, Rights
from bot.domain.errors import PlatformError
from bot.domain.messages import Reaction
from bot.domain.ports import Events, Invitations, Reactions

KINDS = (
    "message", "app_mention", "channel_deleted", "group_deleted", "channel_id_changed", "channel_left", "group_left",
    "member_joined_channel", "member_left_channel", *REACTION_EVENTS, *GROUP_EVENTS,
)  # fmt: skip
_DUPLICATE_WAIT_SECONDS = 0.5
_MAX_MENTIONS = 2_000


def channel_of(event: Json) -> str:
    return str(event.get("channel") or event.get("old_channel_id") or (event.get("item") or {}).get("channel") or "")


class Translator:
    def __init__(self, api: Api, messages: Messages, commands: Commands, rights: Rights, events: Events) -> None:
        self._api, self._messages, self._commands, self._events = api, messages, commands, events
        self._rights = rights
        self._mentions = FIFOCache[tuple[str, str], str](_MAX_MENTIONS)  # Each mention has the id of its event.

    async def duplicate_of(self, me: Identity, event: Json, event_id: str) -> str | None:
        """Returns the id of the event that this one duplicates, if there is one.

        A mention comes twice, in any order. `app_mention` may lack the files, so it gives way to `message`. It cannot
        just be ignored: it comes alone when a mention invites the bot to the channel.
        """
        changed = event.get("message") or {}
        message = changed if changed.get("edited") else event
        key = channel_of(event), message.get("ts", "")
        if event["type"] == "app_mention":
            if key not in self._mentions and (event.get("edited") or not event.get("files")):
                await asyncio.sleep(_DUPLICATE_WAIT_SECONDS)
            return self._mentions.get(key)
        if markup.is_content(message) and me.user in markup.mentioned_people(markup.markup(message)):
            self._mentions[key] = event_id
        return None

    async def handle(self, event: Json) -> Awaitable[None] | None:
        """Returns what is left to wait for, if that need not hold up the channel's later events."""
        me, channel = await self._api.identify(), channel_of(event)
        match event["type"], event.get("subtype"):
            case "channel_deleted" | "group_deleted", _:
                await self._events.place_deleted(place_at(me.team, channel))
            case "channel_id_changed", _:
                new = place_at(me.team, event["new_channel_id"])
                await self._events.channel_moved(place_at(me.team, channel).session, new.session)
            case "channel_left" | "group_left" | "member_left_channel", _ if _is_about_bot(me, event):
                await self._events.access_lost(me.server, [place_at(me.team, channel).session])
            case ("member_joined_channel", _) | ("message", "channel_join" | "group_join") if _is_about_bot(me, event):
                await self._events.access_regained(me.server, [place_at(me.team, channel).session])
                if event.get("inviter") not in (None, "", me.user):  # Nobody invited a bot that joined by itself.
                    await self._greet(me, channel)
            case "reaction_added" | "reaction_removed", _ if event["item"]["type"] == "message":
                await self._reacted(me, channel, event)
            case "subteam_members_changed" | "subteam_updated", _:
                await self._rights.forget_group(event.get("subteam_id") or event["subteam"]["id"])
            case "message", "message_deleted":
                place = place_at(me.team, channel, thread_of(event.get("previous_message") or {}))
                await self._events.deleted(place, [event["deleted_ts"]])
            case "message", "message_changed":
                await self._changed(me, channel, event["message"], event.get("previous_message"))
            case "app_mention", _ if event.get("edited"):
                await self._changed(me, channel, event, None)
            case "message" | "app_mention", _ if markup.is_content(event) and not me.wrote(event):
                return await self._posted(me, channel, event)
        return None

    async def _reacted(self, me: Identity, channel: str, event: Json) -> None:
        if not (kind := reaction_kind(event["reaction"])) or not isinstance(self._events, Reactions):
            return
        # A popular message gets hundreds of thumbs, and a look-up for each would use up Slack's rate limit.
        matters = kind == "solution" or event.get("item_user") == me.user
        if event["user"] != me.user and not await self._rights.is_app(event["user"], look_up=matters):
            reaction, added = Reaction(kind, event["user"]), event["type"] == "reaction_added"
            await self._events.reacted(place_at(me.team, channel), event["item"]["ts"], reaction, added=added)

    async def _greet(self, me: Identity, channel: str) -> None:
        if not isinstance(self._events, Invitations) or (place := place_at(me.team, channel)).is_dm:
            return
        with suppress(PlatformError):  # A group DM's id looks like a channel's.
            if (await self._api.read("conversations.info", channel=channel, max_wait=2))["channel"].get("is_mpim"):
                return
        await self._events.invited(place)

    async def _posted(self, me: Identity, channel: str, event: Json) -> Awaitable[None] | None:
        if (words := command_markup(me, channel, event)) is None:
            await self._events.receive(await self._messages.incoming(channel, event))
        elif await self._messages.is_from_person(event):
            return await self._commands.from_message(channel, event, words)
        return None

    async def _changed(self, me: Identity, channel: str, message: Json, previous: Json | None) -> None:
        place = place_at(me.team, channel, thread_of(message))
        if message.get("subtype") == "tombstone":  # Slack leaves this for a deleted root that has replies.
            await self._events.deleted(place, [message["ts"]])
        elif me.wrote(message) or not markup.is_content(message):
            return
        elif command_markup(me, channel, message) is not None:
            if not previous or command_markup(me, channel, previous) is None:  # Its earlier words are taken back.
                await self._events.deleted(place, [message["ts"]])
        elif not previous or editable_parts(previous) != editable_parts(message):
            incoming = await self._messages.incoming(channel, message)
            await self._events.edited(place, incoming.said)
            author, editor = incoming.said.author, (message.get("edited") or {}).get("user")
            if incoming.addressed and incoming.said.edited and not author.is_bot and editor in (author.id, None):
                await self._events.receive(incoming)  # The edit may have added the mention.


def _is_about_bot(me: Identity, event: Json) -> bool:
    """The events that only the bot itself gets name no user."""
    return bool(event.get("user", me.user) == me.user)
