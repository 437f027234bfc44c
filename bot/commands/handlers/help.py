"""`help`: the list of commands, or more about one command, setting or strategy."""

from difflib import get_close_matches
from itertools import groupby

from bot.commands.invocation import Invocation
from bot.commands.spec import DECLARED, Command, Option, commands
from bot.domain.commands import SLASH_COMMANDS, Answer, Rank
from bot.domain.errors import InputError
from bot.domain.text.strings import excerpt
from bot.memory.strategies import STRATEGIES
from bot.settings.policy import SETTINGS

_WHO = {Rank.ANYONE: "everyone", Rank.STAFF: "staff", Rank.ADMIN: "admins"}


@Command(
    "help", "List the commands, or explain one", (Option("name", "A command, setting or strategy", required=False),)
)
async def explain(use: Invocation) -> Answer:
    """Give it the name of a command, a setting or a strategy, as in `/memory help reach`."""
    words, slash = use.text("name")[:100].lower().replace("_", "-").split(), ""
    if words and words[0].lstrip("/!") in SLASH_COMMANDS:
        slash = words.pop(0).lstrip("/!")
    if not (name := "-".join(words).lstrip("/")):
        return Answer(_overview(slash or "memory"), private=False)
    parts = [*(_command(one) for one in commands(slash) if one.name == name), *await _setting(use, name)]
    if name in STRATEGIES:
        parts.append(f"**{name}** is a strategy. {STRATEGIES[name].help} Choose it with `/memory strategy {name}`.")
    if not parts:
        close = get_close_matches(name, [*(one.name for one in commands()), *SETTINGS, *STRATEGIES], 1)
        advice = f"try `/memory help {close[0]}`" if close else "`/memory help` lists the commands"
        raise InputError(f"no command, setting or strategy is named {excerpt(name, 40)}; {advice}")
    return Answer("\n".join(parts), private=name in SETTINGS)  # A setting's help gives its value here.


def _overview(slash: str) -> str:
    """It fits one message, so other top-level commands get only a line."""
    is_main = slash == "memory"
    lines = ["**Mention me with a question**, and I answer from what I remember."] * is_main
    for (rank, common), group in groupby(commands(slash), lambda one: (one.rank, one.common)):
        lines.append("**Most used**" if common else f"**{'Also for' if is_main and not rank else 'For'} {_WHO[rank]}**")
        lines += [f"- `{f'/{slash} {one.name}' if is_main else one.usage}`: {one.meaning}" for one in group]
    for other in [one for one in SLASH_COMMANDS if is_main and one != slash]:
        names = ", ".join(f"`{one.name}`" for one in commands(other))
        lines.append(f"**`/{other}`** has {names}. `/{other} help` explains them.")
    lines.append(f"`/{slash} help NAME` explains a command or a setting. In a thread, mention me with `!{slash} …`.")
    return "\n".join(lines)


def _command(command: Command) -> str:
    more = " ".join((DECLARED[command.words][1].__doc__ or "").split())
    return f"`{command.usage}` (for {_WHO[command.rank]}): {command.meaning}.\n{more}".strip()


async def _setting(use: Invocation, name: str) -> list[str]:
    if not (setting := SETTINGS.get(name)):
        return []
    strategy = (("strategy", use.policy.strategy),) if name == "tokens" else ()  # Its default depends on the strategy.
    default = use.core.config.rules.policy(use.place, strategy).spell(name)
    scope = "" if setting.server_only or setting.channel_only else " Add `channel` to set it for this channel alone."
    hidden = setting.kind.mentions and use.rank < Rank.STAFF  # It may name a private channel.
    return [
        f"**{name}** is a setting. {setting.meaning}",
        f"- It takes {setting.kind.allowed}.",
        f"- Here: {'only staff can see it' if hidden else excerpt(await use.spell(name), 500)}",
        f"- By default: {excerpt(default, 200)}",
        f"An admin changes it with `/memory set {name} <value>`, and undoes that with `/memory unset {name}`.{scope}",
    ]
