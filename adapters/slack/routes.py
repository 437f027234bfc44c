"""Routes each envelope through Bolt, and decides whether it is acknowledged."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from slack_bolt import BoltResponse
from slack_bolt.adapter.socket_mode.async_internals import run_async_bolt_app
from slack_bolt.async_app import AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.socket_mode.request import SocketModeRequest

from adapters.slack.api import SILENT, Api, Identity, Json
from adapters.slack.buttons import BUTTON
from adapters.slack.commands import Commands
from adapters.slack.events import KINDS, Translator, channel_of
from adapters.slack.forms import FORM
from adapters.slack.inbox import Inbox
from adapters.slack.installation import Installation
from adapters.slack.reactions import REACTION_EVENTS

log = logging.getLogger(__name__)

_ANY_NAME = re.compile("/.+")  # A workspace that has a /memory already may give the command another name.
_SAME_READERS = ("message", "app_mention", *REACTION_EVENTS)
_RUN_SECONDS = 2.0  # A command that takes longer is acknowledged while it runs, since Slack waits only 3 seconds.
_RETRY_STATUS = 503  # A listener answers with this for an envelope that must not be acknowledged.


def bolt_app(
    api: Api, me: Identity, inbox: Inbox, translator: Translator, commands: Commands, installation: Installation
) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=me.enterprise, team_id=me.team, bot_token=api.client.token)

    async def in_workspace(context: AsyncBoltContext) -> bool:
        """The socket carries the events of every workspace that has installed the app."""
        return context.team_id in (me.team, None)

    async def in_organisation(context: AsyncBoltContext) -> bool:
        """A channel that spans an organisation's workspaces may name any of them."""
        return await in_workspace(context) or (me.enterprise is not None and context.enterprise_id == me.enterprise)

    async def on_event(event: dict[str, Any], body: dict[str, Any]) -> BoltResponse:
        if event["type"] not in _SAME_READERS or event.get("subtype", "").startswith(("channel", "group")):
            api.readers_changed = time.monotonic()
        event_id = body.get("event_id") or ""
        key = await translator.duplicate_of(me, event, event_id) or event_id
        return _response(await inbox.accept(channel_of(event), partial(translator.handle, event), key))

    async def on_loss_of_access(event: dict[str, Any]) -> BoltResponse:
        return _response(await inbox.accept(me.team, partial(installation.lost, event)))

    async def on_slash(command: dict[str, Any]) -> BoltResponse:
        inbox.spawn(inbox.run_in_order(command["channel_id"], partial(commands.from_slash, command)))
        return _response(True)

    async def on_button(body: dict[str, Any]) -> BoltResponse:
        return await once_run(commands.from_button, body)

    async def on_shortcut(body: dict[str, Any]) -> BoltResponse:
        inbox.spawn(commands.from_shortcut(body))
        return _response(True)

    async def on_form(body: dict[str, Any]) -> BoltResponse:
        return await once_run(commands.from_form, body)

    async def once_run(begin: Callable[[Json], Awaitable[Awaitable[None] | None]], body: Json) -> BoltResponse:
        """Slack never sends these again. But without an acknowledgement it shows a failure, and keeps a form open."""

        async def run() -> None:
            if command := await begin(body):
                await command

        await asyncio.wait([inbox.spawn(run())], timeout=_RUN_SECONDS)
        return _response(True)

    # With its own `authorize`, Bolt keeps to this token even if it finds SLACK_CLIENT_ID in the environment.
    app = AsyncApp(
        name="slack_bolt.silent",
        logger=SILENT,
        client=api.client,
        authorize=authorize,
        process_before_response=True,
        ignoring_self_events_enabled=False,
        attaching_conversation_kwargs_enabled=False,
    )
    for kind in KINDS:
        app.event(kind, [in_organisation])(on_event)
    for kind in ("app_uninstalled", "tokens_revoked"):
        app.event(kind, [in_workspace])(on_loss_of_access)
    app.command(_ANY_NAME, [in_organisation])(on_slash)
    app.action(BUTTON, [in_organisation])(on_button)
    app.message_shortcut(re.compile(".+"), [in_organisation])(on_shortcut)
    app.view_submission(FORM, [in_organisation])(on_form)
    app.error(_on_error)
    return app


async def dispatch(app: AsyncApp, request: SocketModeRequest) -> bool:
    """Says whether to acknowledge. Bolt's own handler would not for an envelope that has no listener."""
    try:
        return bool((await run_async_bolt_app(app, request)).status != _RETRY_STATUS)
    except Exception as error:  # A payload that Bolt cannot read would be no better the next time.
        await _on_error(error)
        return True


def _response(acknowledge: bool) -> BoltResponse:
    return BoltResponse(status=200 if acknowledge else _RETRY_STATUS)


async def _on_error(error: Exception) -> None:
    log.error("A Slack envelope was not handled: %s", type(error).__name__)
