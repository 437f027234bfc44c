"""Wires the adapter together, and keeps the bot connected to its workspace."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from functools import partial

from slack_bolt.async_app import AsyncApp

from adapters.slack.api import Api
from adapters.slack.commands import Commands
from adapters.slack.connection import Connection
from adapters.slack.events import Translator
from adapters.slack.inbox import ACK_SECONDS, Inbox
from adapters.slack.installation import Installation
from adapters.slack.messages import Messages
from adapters.slack.names import Names
from adapters.slack.reader import SlackReader
from adapters.slack.rights import Rights
from adapters.slack.routes import bolt_app, dispatch
from adapters.slack.sender import SlackSender
from bot.concurrency.retry import pauses
from bot.domain.errors import PlatformError
from bot.domain.ports import Events
from bot.settings.environment import Config

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
_STEADY_SECONDS = 30  # A connection that lasts this long ends the back-off.


class SlackPlatform:
    name = "slack"

    def __init__(self, config: Config, events: Events) -> None:
        self._api, self._inbox = Api(config), Inbox(lambda: events.can_store)
        self._names, self._name = Names(self._api), ""
        self._commands = Commands(self._api, self._names, self._inbox, events)
        rights = Rights(self._api)
        self._translator = Translator(self._api, Messages(self._api, self._names), self._commands, rights, events)
        self._installation = Installation(self._api, self._names, self._inbox, events)
        self._app: AsyncApp | None = None
        self._connection: Connection | None = None
        self.sender = SlackSender(self._api, self._names, self._inbox)
        self.reader = SlackReader(self._api, self._names, self._commands, rights)

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.alive and self._installation.has_access

    def serves(self, server: str) -> bool:
        return self._api.identity is not None and server == self._api.identity.server

    def own_name(self, server: str) -> str:
        return self._name

    async def run(self) -> None:
        async with AsyncExitStack() as cleanup:
            for close in (self._api.close, self._inbox.close, self._commands.stop, self._disconnect):
                cleanup.push_async_callback(close)
            waits, retry_at_once = pauses(FIRST_PAUSE, LONGEST_PAUSE, jitter=0.5), True
            while True:
                try:
                    connection, began = await self._connect(), time.monotonic()
                    await connection.until_ending()
                    if not connection.alive:
                        log.warning("The connection to Slack was lost")
                        await self._disconnect()
                    if time.monotonic() - began > _STEADY_SECONDS:
                        waits, retry_at_once = pauses(FIRST_PAUSE, LONGEST_PAUSE, jitter=0.5), True
                        continue
                except PlatformError as error:
                    log.warning("Not connected to Slack, and trying again: %s", error)
                    retry_at_once = False
                if not retry_at_once:
                    await asyncio.sleep(next(waits))
                retry_at_once = False

    async def _connect(self) -> Connection:
        """A socket that Slack is about to close stays until the next is open, which leaves no gap."""
        if not self._app:
            me = await self._api.check_bot_token()
            for user in (await self._names.users([me.user])).values():
                self._name = user.name
            self._app = bolt_app(self._api, me, self._inbox, self._translator, self._commands, self._installation)
        url = await self._api.socket_url()
        connection = Connection(self._api, partial(dispatch, self._app))
        try:
            await connection.open(url)
        except BaseException:
            await connection.close()
            raise
        old, self._connection = self._connection, connection
        if not (old and old.alive):
            log.info("Connected to Slack")
            reporting = self._inbox.spawn(self._installation.report_gap())
            reporting.add_done_callback(lambda _: connection.may_deliver.set())
        else:
            connection.may_deliver.set()
        if old:
            self._inbox.spawn(_close_later(old))
        return connection

    async def _disconnect(self) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None


async def _close_later(connection: Connection) -> None:
    try:
        await asyncio.sleep(ACK_SECONDS)  # Its last envelopes are acknowledged on it.
    finally:
        await connection.close()
