"""Tells the core whether the app is in its workspace."""

import asyncio
import logging
import time
from itertools import repeat

from adapters.slack.api import Api, Json
from adapters.slack.inbox import Inbox
from adapters.slack.names import Names
from adapters.slack.places import place_at
from bot.concurrency.retry import retry
from bot.domain.errors import InputError, PlatformError
from bot.domain.ports import NEWLY_INVITED, Events, Invitations

log = logging.getLogger(__name__)

TOKEN_CHECK_SECONDS = 60.0


class Installation:
    def __init__(self, api: Api, names: Names, inbox: Inbox, events: Events) -> None:
        self._api, self._names, self._inbox, self._events = api, names, inbox, events
        self.has_access = True

    async def report_gap(self) -> None:
        me = await self._api.identify()

        async def report() -> None:
            if self.has_access:
                await self._events.connected("slack", [me.server])

        await self._inbox.run_in_order(me.team, report)
        if self.has_access and isinstance(self._events, Invitations):
            self._inbox.spawn(self._report_missed_invitation(self._events))

    async def _report_missed_invitation(self, events: Invitations) -> None:
        """Slack keeps no event for a bot that is not running. Its user's last change tells if it is newly installed."""
        me = await self._api.identify()
        user = (await self._names.users([me.user])).get(me.user)
        if not user or time.time() - user.updated >= NEWLY_INVITED:
            return
        try:
            kinds = "public_channel,private_channel"
            channels = (await self._api.read("users.conversations", types=kinds, exclude_archived=True))["channels"]
        except PlatformError as error:
            log.warning("No greeting in %s for now: %s", me.server, error)
            return
        if own := [one for one in channels if not one.get("is_ext_shared")]:
            first = min(own, key=lambda one: (bool(one.get("is_private")), not one.get("is_general")))
            await events.invited(place_at(me.team, first["id"]))

    async def lost(self, event: Json) -> None:
        """Only an uninstall counts as a removal. A revoked bot token stops access; other revoked tokens are ignored."""
        me = await self._api.identify()
        uninstalled = event["type"] == "app_uninstalled"
        if not uninstalled and me.user not in (event.get("tokens") or {}).get("bot", ()):
            return
        if self.has_access:
            log.error("Slack has shut the app out of %s: install it again, and renew SLACK_BOT_TOKEN", me.team)
            self.has_access = False
            self._inbox.spawn(self._await_access())
        if uninstalled:
            await self._events.removed(me.server)

    async def _await_access(self) -> None:
        """Slack retries events for minutes, so news of an uninstall can reach a bot that is installed again."""
        await asyncio.sleep(TOKEN_CHECK_SECONDS)
        me = await retry(self._api.check_bot_token, repeat(TOKEN_CHECK_SECONDS), (InputError, PlatformError))
        self.has_access = True
        await self._inbox.run_in_order(me.team, lambda: self._events.joined(me.server))
        await self.report_gap()
