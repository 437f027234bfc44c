"""Asks for a platform's tokens. Each step returns how to invite the bot."""

import asyncio
from collections.abc import Callable

from adapters.discord import doctor as discord_doctor
from adapters.discord import portal
from adapters.discord.setup import CONTENT_OFF, PORTAL
from adapters.slack import doctor as slack_doctor
from adapters.slack.setup import creation_link
from bot.cli.guided_setup.dialogue import KEEP, Settings, Values, agrees, settle, show, unwrapped
from bot.domain.errors import PlatformError
from bot.domain.ports import Check

_APP, _BOT = "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"
_SLACK_PREFIXES = {"xapp": _APP, "xoxb": _BOT}
_SLACK_TOKENS = {
    _APP: ("Slack app token", "Under Basic Information > App-Level Tokens, make one with the scope connections:write."),
    _BOT: ("Slack bot token", "Under Install App, install it to your workspace, and copy the Bot User OAuth Token."),
}
TOKENS = {"discord": ["DISCORD_TOKEN"], "slack": [_APP, _BOT]}


def _discord(settings: Settings) -> str:
    print("\nDiscord")
    if not (token := unwrapped(settings.get("DISCORD_TOKEN"))):
        print(f"Open {PORTAL}, choose New Application, and then Bot > Reset Token.")
    while not token:
        token = settings.secret("Discord token", "DISCORD_TOKEN")

    def change(values: Values, _: Check) -> Values | None:
        answer = settings.secret("Discord token", "DISCORD_TOKEN")
        return None if answer == KEEP else {"DISCORD_TOKEN": answer} if answer else values

    def check(values: Values) -> list[Check]:
        return settings.check("Discord", discord_doctor.check, values)

    for found in settle(settings, {"DISCORD_TOKEN": token}, check, change)[1:]:
        if found.detail == CONTENT_OFF and _switch_on_content(settings):
            show([Check(found.subject, True, "on")])
        elif not found.detail.startswith(discord_doctor.NO_SERVER):
            settings.show_problems([found])
    print("Discord asks each app for a privacy policy. Adapt docs/privacy.md, and link it under General Information.")
    return f"Invite the bot to your server:\n   {asyncio.run(portal.invitation(settings.config()))}"


def _switch_on_content(settings: Settings) -> bool:
    if not agrees("To read a server's past, the bot needs the Message Content Intent. Switch it on?", default=True):
        return False
    try:
        asyncio.run(portal.switch_on_content(settings.config()))
    except PlatformError as error:
        print(f"That did not work: {error}.")
        return False
    return True


def _slack(settings: Settings) -> str:
    print("\nSlack")
    tokens: Values = {}
    for name in _SLACK_TOKENS:
        if token := unwrapped(settings.get(name)):
            tokens[_SLACK_PREFIXES.get(token[:4], name)] = token
    if not tokens:
        print("Open this link, pick your workspace and create the app. Leave its distribution off.")
        print(f"\n{creation_link()}\n")
    for name in _SLACK_TOKENS:
        checks = _slack_token(settings, name, tokens)
    settings.show_problems(checks[2:])
    return "Invite it to a Slack channel:\n   /invite @Backscroll"


def _slack_token(settings: Settings, name: str, tokens: Values) -> list[Check]:
    """A token that is pasted at the other's question is put in `tokens`, and waits there for its own."""
    subject, where = _SLACK_TOKENS[name]

    def take() -> str:
        answer = settings.secret(subject, name)
        if (meant := _SLACK_PREFIXES.get(answer[:4], name)) == name:
            return answer
        print(f"That is the {_SLACK_TOKENS[meant][0]}. {where}")
        tokens.setdefault(meant, answer)
        return take()

    def change(values: Values, _: Check) -> Values | None:
        return None if (answer := take()) == KEEP else {name: answer} if answer else values

    def check(values: Values) -> list[Check]:
        checks = settings.check(subject, slack_doctor.check, values)
        return sorted(checks, key=lambda found: found.subject != subject)

    if not (token := tokens.get(name)):
        print(where)
    while not token:
        token = take()
    return settle(settings, {name: token}, check, change)


STEPS: dict[str, Callable[[Settings], str]] = {"discord": _discord, "slack": _slack}
