"""Notices when the bot loses or regains a channel. Discord has no event for that: it follows from permissions."""

import asyncio

from adapters.discord.api import Api
from adapters.discord.connection import Handlers, Json, Work
from adapters.discord.places import server_id, session_id
from bot.domain.ports import Events


class Access:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events
        self._hidden: dict[int, set[int]] = {}  # These are the channels of each guild that the bot cannot view.
        self._lock = asyncio.Lock()

    @property
    def handlers(self) -> Handlers:
        """Each handler runs after discord.py has updated its cache."""
        changes = ("CHANNEL_UPDATE", "GUILD_ROLE_UPDATE", "GUILD_ROLE_DELETE", "GUILD_MEMBER_UPDATE")
        return {
            **dict.fromkeys(changes, lambda data: self.compare(int(data["guild_id"]))),
            "THREAD_MEMBERS_UPDATE": self._thread_members,
        }

    def compare(self, guild_id: int) -> Work | None:
        guild = self._api.guild(guild_id)
        if not (guild and guild.me):
            return None
        before, channels = self._hidden.get(guild_id, set()), guild.channels
        hidden = self._hidden[guild_id] = {c.id for c in channels if not c.permissions_for(guild.me).view_channel}
        regained = {channel.id for channel in channels if channel.id in before} - hidden
        return self._report(guild_id, hidden - before, regained) if hidden != before else None

    def _thread_members(self, data: Json) -> Work | None:
        """The bot gets a public thread's messages whether or not it is a member."""
        guild, thread_id = self._api.guild(int(data["guild_id"])), int(data["id"])
        if not (guild and guild.me) or ((thread := guild.get_thread(thread_id)) and not thread.is_private()):
            return None
        if any(member.get("user_id") == str(guild.me.id) for member in data.get("added_members") or ()):
            return self._report(guild.id, set(), {thread_id})
        removed = str(guild.me.id) in (data.get("removed_member_ids") or ())
        if removed and thread:
            thread.me = None  # Otherwise discord.py goes on listing the bot as a member.
        return self._report(guild.id, {thread_id}, set()) if removed else None

    async def _report(self, guild_id: int, lost: set[int], regained: set[int]) -> None:
        async with self._lock:
            for ids, tell in ((lost, self._events.access_lost), (regained, self._events.access_regained)):
                if ids:
                    await tell(server_id(guild_id), [session_id(guild_id, each) for each in sorted(ids)])
