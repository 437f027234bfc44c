"""Checks Slack's tokens and scopes. It opens no socket, which would take events from a running bot."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from adapters.slack.api import Api, Identity
from adapters.slack.places import place_at
from adapters.slack.setup import OPTIONAL_SCOPES, SCOPES
from bot.domain.errors import InputError, PlatformError
from bot.domain.ports import Check
from bot.settings.environment import Config

T = TypeVar("T")
_TIMEOUT_SECONDS = 15


async def check(config: Config) -> list[Check]:
    if not (config.slack_bot_token or config.slack_app_token):
        return []
    api = Api(config)
    try:
        me, socket = await asyncio.gather(_ask("bot", api.check_bot_token()), _ask("app", api.socket_url()))
    finally:
        await api.close()
    app_token = socket if isinstance(socket, Check) else Check("Slack app token", True, "Slack offers it a socket")
    if isinstance(me, Check):
        return [me, app_token]
    checks = [Check("Slack bot token", True, f"{me.user} in {me.team_name} ({me.team})"), app_token, _scopes(me)]
    if not config.allows(place_at(me.team, "C")):
        problem = f"the bot ignores it: add {me.team} to BACKSCROLL_ALLOWED_SERVERS"
        checks.append(Check("Slack workspace", False, problem))
    return checks


async def _ask(kind: str, request: Awaitable[T]) -> T | Check:
    try:
        return await asyncio.wait_for(request, _TIMEOUT_SECONDS)
    except InputError as error:
        problem = str(error)
    except (PlatformError, TimeoutError) as error:
        cause = str(error) or f"Slack did not answer in {_TIMEOUT_SECONDS} s"
        problem = f"{cause}; check the network, HTTPS_PROXY and BACKSCROLL_SLACK_API_URL"
    return Check(f"Slack {kind} token", False, problem)


def _scopes(me: Identity) -> Check:
    if me.scopes is None:
        return Check("Slack scopes", True, "not checked: the answer had no x-oauth-scopes header")
    missing = {scope: f"{scope} (to {purpose})" for scope, purpose in SCOPES.items() if me.lacks(scope)}
    if not missing:
        return Check("Slack scopes", True, f"all {len(SCOPES)} are granted")
    advice = "paste the output of `backscroll setup slack | cat` under App Manifest, and install the app again"
    if "reactions:read" in missing:  # A bot's token cannot read the manifest, and this scope came with the command.
        advice = (
            "an app from an older manifest also lacks the message shortcuts and /knowledge, "
            f"though `@bot !knowledge` works; {advice}"
        )
    can_run = missing.keys() <= OPTIONAL_SCOPES
    return Check("Slack scopes", can_run, f"missing {', '.join(missing.values())}; {advice}", warning=can_run)
