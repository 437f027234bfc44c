"""`help`: the list of commands, or more about one command, setting or strategy."""

from difflib import get_close_matches

from bot.commands import help_texts
from bot.commands.invocation import Invocation
from bot.commands.spec import COMMANDS
from bot.domain.commands import Answer
from bot.domain.errors import InputError
from bot.domain.text.strings import excerpt
from bot.settings.policy import SETTINGS, STRATEGY_NAMES


async def explain(use: Invocation) -> Answer:
    words = use.text("name")[:100].lower().replace("_", "-").split()
    if not (name := "-".join(word for word in words if word not in ("/memory", "!memory")).lstrip("/")):
        return Answer(_overview(), private=False)
    parts = [*_command(name), *_setting(use, name)]
    if name in help_texts.STRATEGIES:
        parts.append(
            f"**{name}** is a strategy. {help_texts.STRATEGIES[name]} Choose it with `/memory strategy {name}`."
        )
    if not parts:
        close = get_close_matches(name, [*COMMANDS, *SETTINGS, *STRATEGY_NAMES], 1)
        advice = f"try `/memory help {close[0]}`" if close else "`/memory help` lists them"
        raise InputError(f"no command, setting or strategy is named {excerpt(name, 40)}; {advice}")
    return Answer("\n".join(parts), private=name in SETTINGS)  # as `show` is, since it gives the value here


def _overview() -> str:
    lines = ["Mention me to talk. Commands are `/memory …`, or a mention followed by `!memory …`."]
    for heading, admin in (("**For everyone**", False), ("**For admins**", True)):
        lines.append(heading)
        lines += [f"- `{command.usage}`: {command.meaning}" for command in COMMANDS.values() if command.admin == admin]
    return "\n".join([*lines, f"**Strategies:** {', '.join(STRATEGY_NAMES)}", f"**Settings:** {', '.join(SETTINGS)}"])


def _command(name: str) -> list[str]:
    if not (command := COMMANDS.get(name)):
        return []
    who = "for admins" if command.admin else "for everyone"
    more = [help_texts.COMMANDS[name]] if name in help_texts.COMMANDS else []
    return [f"`/memory {command.usage}` ({who}): {command.meaning}.", *more]


def _setting(use: Invocation, name: str) -> list[str]:
    if not (setting := SETTINGS.get(name)):
        return []
    default = use.core.config.rules.policy(use.place, ()).spell(name)
    scope = (
        "It is set for the whole server." if setting.server_only else "Add `channel` to set it for this channel alone."
    )
    return [
        f"**{name}** is a setting. {help_texts.SETTINGS[name]}",
        f"- It takes {setting.kind.allowed}.",
        f"- Here: {excerpt(use.policy.spell(name), 200)}",
        f"- By default: {excerpt(default, 200)}",
        f"An admin changes it with `/memory set {name} <value>`, and undoes that with `/memory unset {name}`. {scope}",
    ]
