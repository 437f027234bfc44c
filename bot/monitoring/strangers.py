"""Tells the operator's own servers from strangers'. Anybody can invite a Discord bot, or write it a DM."""

import logging
from collections.abc import Callable, Collection

from bot.domain.messages import Clock
from bot.domain.places import Place
from bot.settings.environment import Config
from storage.store import Store

log = logging.getLogger(__name__)
_OPEN = "discord"  # A Slack app belongs to one workspace, and the terminal to the operator.
_SHARDS_SECONDS = 3600  # For this long, other processes may still be making their first connection.


def explain(config: Config) -> str:
    if (budget := config.strangers_budget) is None:
        return "Strangers' servers and DMs have no shared budget, because BACKSCROLL_STRANGERS_DAILY_TOKENS is off"
    return (
        f"Strangers' servers and DMs together may spend {budget} a day. BACKSCROLL_STRANGERS_DAILY_TOKENS changes "
        "that, and a server whose id is in BACKSCROLL_OWN_SERVERS is not a stranger's"
    )


class Strangers:
    def __init__(self, store: Store, clock: Clock, config: Config) -> None:
        self._table, self._clock, self._config = store.own_servers, clock, config
        self._only_named = "only" in config.own_servers
        self._named = {f"{_OPEN}:{id}" for id in (*config.own_servers, *config.allowed_servers)}
        self._own = set(self._named)  # These are remembered, so that their calls need no query.

    async def include(self, server: str, member: str = "") -> bool:
        place = Place(server)
        if place.platform != _OPEN or server in self._own:
            return False
        known = await self._table.since(server)
        if _OPEN not in known:  # Before the first connection, only the operator can act, as by an import.
            return False
        if not self._only_named:
            self._own.update(known)
        if place.is_dm and server not in self._own:
            return not await self._table.have_heard(self._own, server, member)
        return server not in self._own

    async def connected(self, platform: str, servers: Collection[str], serves: Callable[[str], bool]) -> None:
        """The servers that the bot is in at its first connection are the operator's."""
        if platform != _OPEN:
            return
        known, now = await self._table.since(), self._clock()
        first = known.pop(_OPEN, now)
        claimed = [server for server, since in known.items() if since]
        if not claimed or (now - first < _SHARDS_SECONDS and not any(map(serves, claimed))):
            await self._table.add([_OPEN, *servers], now)
            known = dict.fromkeys(servers, now)
        if count := len(set(servers).difference(self._named, () if self._only_named else known)):
            log.info("Strangers' servers that the bot is in: %d. %s", count, explain(self._config))

    async def joined(self, server: str) -> None:
        """A bot that is in no server when it first connects gets its first invitation from the operator."""
        if not await self.include(server):
            return
        if not any(since for known, since in (await self._table.since()).items() if known != _OPEN):
            await self.exclude(server)
        if await self.include(server):
            log.info("%s counts as a stranger's server. %s", server, explain(self._config))

    async def exclude(self, server: str) -> None:
        if server not in self._own:
            await self._table.add([server], self._clock())
