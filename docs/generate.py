"""Writes the manual's reference pages and .env.example from the code: `scripts/in-venv python docs/generate.py`."""

import argparse
import re
from collections.abc import Iterable, Sequence
from dataclasses import Field
from pathlib import Path
from typing import Any

from bot.cli import build_parser
from bot.commands import spec
from bot.domain import limits
from bot.settings import parsers
from bot.settings.environment import VARIABLES
from bot.settings.policy import CAPPED, SETTINGS, Setting

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Written by docs/generate.py from the code. Do not edit."
CEILINGS = [f"BACKSCROLL_MAX_{SETTINGS[name].attribute.upper()}" for name in CAPPED]
_UNITS = {"bytes": ((10**9, "GB"), (10**6, "MB"), (1000, "KB")), "seconds": ((3600, "hours"), (60, "minutes"))}
_BY_MACHINE = ("cache", "database")  # their defaults are in the user's own folders


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def code(text: str) -> str:
    return "`" + text.replace("\n", "\\n") + "`" if text else ""


def default_of(variable: Field[Any]) -> str:
    """As an operator would type it. Empty if there is none, or if it varies."""
    default = variable.default
    if isinstance(default, bool):
        return "on" if default else "off"
    if variable.name in _BY_MACHINE or not isinstance(default, str | int):
        return ""
    is_duration = variable.metadata["kind"] in (parsers.DURATION, parsers.DELAY)
    return parsers.spell_duration(float(default)) if is_duration else str(default)


def scope_of(setting: Setting) -> str:
    return " For the whole server only." * setting.server_only + " For one channel only." * setting.channel_only


def amount(name: str, value: int) -> str:
    """Spells a limit in the largest unit that divides it. The last word of its name says what it counts."""
    kind = name.rpartition("_")[2].lower()
    for size, unit in _UNITS.get(kind, ()):
        if value > size and value % size == 0:
            return f"{value // size:,} {unit}"
    return f"{value:,} {kind}" if kind in (*_UNITS, "characters", "tokens") else f"{value:,}"


def stated_limits() -> list[tuple[str, str]]:
    source = Path(limits.__file__).read_text("utf-8")
    meanings = dict(re.findall(r"^(\w+) = .*?  # (.+)$", source, re.MULTILINE))
    return [(amount(name, value), meanings[name]) for name, value in vars(limits).items() if name.isupper()]


def configuration() -> str:
    variables = [
        (code(name), code(default_of(entry)), entry.metadata["kind"].allowed, entry.metadata["meaning"])
        for name, entry in VARIABLES.items()
    ]
    settings = [(code(s.name), code(s.default), s.kind.allowed, s.meaning + scope_of(s)) for s in SETTINGS.values()]
    return f"""<!-- {NOTICE} -->
# Configuration

The operator sets variables, and each server's admins choose settings within them.

## Variables
They are read from the environment, and then from `.env` in the working folder. `backscroll setup` writes the few that
you need, and [.env.example](../.env.example) lists them all. An empty value counts as unset, and in the environment it
also hides the value in `.env`.

A bad value stops the command. A misspelt name is ignored with a warning, but one after `BACKSCROLL_DEFAULT_` or
`BACKSCROLL_MAX_` is refused, since ignoring it could cost money or privacy.

{table(["variable", "default", "values", "meaning"], variables)}

## Settings
An admin changes one with `/memory set <setting> <value> [server|channel]`. A channel's value beats the server's, which
beats the operator's default. Threads inherit their channel's.

{table(["setting", "default", "values", "meaning"], settings)}

### Defaults and ceilings
`BACKSCROLL_DEFAULT_<SETTING>` sets a default, in upper case with `_` for `-`: `BACKSCROLL_DEFAULT_MEMBER_RATE=off`.
A setting that takes mentions, or is for one channel only, has no such variable.

These set ceilings that no admin can pass: {", ".join(map(code, CEILINGS))}. Anyone is an admin of their own Discord DM.
So there, nobody can raise these settings above the operator's defaults either, except `k`.

## Limits
A stranger's server is one that is [not the operator's own](operations.md#spending). Every Discord DM has the same lower
limits on documents.

{table(["limit", "applies to"], stated_limits())}
"""


def _leaves(parser: argparse.ArgumentParser, words: Sequence[str] = ()) -> Iterable[tuple[list[str], Any]]:
    groups = [action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield [*words], parser
    for group in groups:
        for name, child in group.items():
            yield from _leaves(child, [*words, name])


def _command_line() -> Iterable[tuple[str, str]]:
    for words, parser in _leaves(build_parser()):
        notes = [parser.description]
        for action in sorted(parser._actions[1:], key=lambda action: bool(action.option_strings)):
            value = "" if action.nargs == 0 else action.metavar or "|".join(action.choices or [action.dest.upper()])
            spelt = " ".join(filter(None, [*action.option_strings[:1], value]))
            words.append(spelt if action.required else f"[{spelt}]")
            notes += [f"{code(spelt)}: {action.help}"] if action.help else []
        yield code(" ".join(words)), "<br>".join(notes)


def commands() -> str:
    chat = [(code(c.usage), c.rank.name.lower(), c.meaning) for c in spec.commands()]
    return f"""<!-- {NOTICE} -->
# Commands

## In chat
These work on Discord, on Slack and in `backscroll chat`. You can also mention the bot and write `!` for `/`, as in
`@Backscroll !memory show`, which is the only way in a Slack thread. In a DM that needs no mention. If you paste a
command into Discord, give each option its name, as in `/memory learn scope:server`. `/memory help NAME` explains a
command or a setting.

{table(["command", "who", "effect"], chat)}

An admin has Manage Server or Administrator on Discord, or is a workspace admin or owner on Slack. The person in a
Discord DM or at the terminal is an admin too, and on Slack a member may wipe their own DM. Members may `forget` their
own messages, and [staff](knowledge.md#who-is-staff) anybody's. `solved` is for staff and the member who asked. In the
terminal, write a member as `@id`.

Without a scope, a [setting](configuration.md#settings) applies to the server, while `digest` and `learn` apply to this
channel. A plain `wipe` erases the thread that you are in, or else the channel without its threads. On Slack,
`/memory wipe` erases the channel's threads too.

Until they are confirmed, `learn`, `wipe` and `forget-me` only say what they would do. So do `set` and `unset` where a
shorter `retention` would erase something. If a persona or template ends in `server`, `channel` or `confirm`, put all
of it in quotes.

## On the command line
Write `backscroll` and then one of these. Results go to stdout; logs and progress go to stderr.
`backscroll --version` prints the version.

{table(["command", "effect"], _command_line())}

The exit status is 0 for success, 2 for bad usage, settings or input, 130 for an interruption, and 1 for anything else.

`backscroll export` shows the id of each stored session. On Discord, Developer Mode adds **Copy ID** to the menus.

| session | its `ID` |
| --- | --- |
| Discord channel or thread | `discord:<guild id>:<channel or thread id>` |
| Discord DM | `discord:dm:<channel id>` |
| Slack channel or DM | `slack:<team id>:<channel id>` |
| Slack thread | `slack:<team id>:<channel id>:<thread_ts>` |
| terminal | `terminal:<server>:<name>`, or a bare `NAME` for `terminal:local:NAME` |
"""


def env_example() -> str:
    """All is commented out: in a container, an empty value would replace the image's own."""
    blocks = [f"# {NOTICE}\n# Copy this file to .env, and take the # from the lines that you set."]
    for name, entry in VARIABLES.items():
        meaning, allowed = entry.metadata["meaning"].replace("`", ""), entry.metadata["kind"].allowed
        blocks.append(f"# {meaning}{f' ({allowed})' * (allowed != 'text')}\n#{name}={default_of(entry)}")
    defaults = [  # The default of `tokens` depends on the strategy, so no value stands for it.
        f"#BACKSCROLL_DEFAULT_{s.attribute.upper()}=" + ("" if s.name == "tokens" else s.default.replace("\n", "\\n"))
        for s in SETTINGS.values()
        if s.has_variable
    ]
    ceilings = [f"#{name}=" for name in CEILINGS]
    blocks.append("\n".join(["# defaults for the admins' settings; see docs/configuration.md", *defaults]))
    blocks.append("\n".join(["# ceilings that no admin can pass", *ceilings]))
    return "\n\n".join(blocks) + "\n"


PAGES = {"docs/configuration.md": configuration, "docs/commands.md": commands, ".env.example": env_example}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (ROOT / page).write_text(write(), "utf-8", newline="\n")
