"""Reports reactions as they come and go, and reads who put a ✅ on a message of the past."""

from contextlib import suppress

import discord

from adapters.discord.api import Api, RefusedError
from adapters.discord.connection import Handlers, Work
from adapters.discord.members import Members
from adapters.discord.places import Places
from bot.concurrency.locks import KeyedLock
from bot.domain.messages import Reaction, ReactionKind
from bot.domain.ports import Reactions

_KINDS: dict[str, ReactionKind] = {"✅": "solution", "👍": "up", "👎": "down"}
_MAX_REACTORS = 100  # One request lists so many. A message with more is a vote or a sign-up.


def _kind(emoji: discord.PartialEmoji | discord.Emoji | str) -> ReactionKind | None:
    """A skin tone follows the first character. A server's own emoji is written in angle brackets."""
    return _KINDS.get(str(emoji)[:1])


class ReactionListener:
    def __init__(self, api: Api, places: Places, locks: KeyedLock, members: Members, events: Reactions) -> None:
        self._api, self._places, self._locks, self._members, self._events = api, places, locks, members, events
        self.handlers: Handlers = {
            "raw_reaction_add": self._changed,
            "raw_reaction_remove": self._changed,
            "raw_reaction_clear": lambda event: self._cleared(event, None),
            "raw_reaction_clear_emoji": self._emoji_cleared,
        }

    async def _changed(self, event: discord.RawReactionActionEvent) -> None:
        """A removal does not say whether it is an app's, but then nothing was reported that it could take back."""
        if event.member:
            self._members.seen(event.guild_id, event.member)
        is_app = event.user_id == self._api.user.id or (event.member and event.member.bot)
        if (kind := _kind(event.emoji)) and not is_app:
            async with self._locks.hold(str(event.channel_id)):
                place = await self._places.find_or_bare(event.guild_id, event.channel_id)
                reaction, added = Reaction(kind, str(event.user_id)), event.event_type == "REACTION_ADD"
                await self._events.reacted(place, str(event.message_id), reaction, added=added)

    def _emoji_cleared(self, event: discord.RawReactionClearEmojiEvent) -> Work | None:
        return self._cleared(event, kind) if (kind := _kind(event.emoji)) else None

    async def _cleared(
        self, event: discord.RawReactionClearEvent | discord.RawReactionClearEmojiEvent, kind: ReactionKind | None
    ) -> None:
        async with self._locks.hold(str(event.channel_id)):
            place = await self._places.find_or_bare(event.guild_id, event.channel_id)
            await self._events.reactions_cleared(place, str(event.message_id), kind)


async def solution_marks(api: Api, message: discord.Message) -> tuple[Reaction, ...]:
    """History only counts reactions. Who made them takes a request, and super reactions take another."""
    members: dict[str, None] = {}
    for reaction in (each for each in message.reactions if _kind(each.emoji) == "solution"):
        normal = reaction.count - reaction.burst_count - reaction.me
        for kind, count in ((discord.ReactionType.normal, normal), (discord.ReactionType.burst, reaction.burst_count)):
            if count > 0:
                await api.pace.wait()
                with suppress(RefusedError):  # The message has been deleted since.
                    async with api.calling() as client:
                        users = await client.http.get_reaction_users(
                            message.channel.id, message.id, str(reaction.emoji), _MAX_REACTORS, type=kind.value
                        )
                    members |= dict.fromkeys(str(user["id"]) for user in users if not user.get("bot"))
    return tuple(Reaction("solution", member) for member in members)
