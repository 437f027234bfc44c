"""The subcommands. Discord's tree, the text grammar, `help` and the manual all follow from this table."""

from dataclasses import dataclass
from typing import Literal

from bot.settings import parsers
from bot.settings.policy import SETTINGS, STRATEGY_NAMES, Rules


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    meaning: str
    type: Literal["string", "integer", "boolean"] = "string"
    required: bool = True
    choices: tuple[str, ...] = ()
    autocomplete: bool = False  # by `suggest`


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    meaning: str  # at most 100 characters
    options: tuple[Option, ...] = ()
    admin: bool = False
    slow: bool = False  # it waits for a model, so a channel's later messages must not wait for it

    @property
    def usage(self) -> str:
        words = [
            f"<{option.name}>" if option.required else f"[{'|'.join(option.choices) or option.name}]"
            for option in self.options
        ]
        return " ".join([self.name, *words])


_SCOPE = Option("scope", "The server (default), or this channel", required=False, choices=("server", "channel"))
_WIPE_SCOPE = Option("scope", "What to wipe (default: here)", required=False, choices=("here", "channel", "server"))
_CONFIRM = Option("confirm", "Go ahead; erasing cannot be undone", "boolean", required=False)
_LEARN = (
    Option("since", "How far back, such as 90d or after Monday (default: all)", required=False),
    Option("scope", "This channel (default), or the server", required=False, choices=("channel", "server")),
    Option("confirm", "Go ahead", "boolean", required=False),
)
_NAME = Option("name", "A command, a setting or a strategy", required=False)
_PERIOD = Option("text", "Channels, a period or both: 7d, #general since Monday, everywhere 2d", required=False)
_LARGE = Option("confirm", "Go ahead with a large one", "boolean", required=False)
_SETTING = Option("setting", "Which setting", choices=tuple(SETTINGS))
_STRATEGY = Option("value", "The strategy", choices=STRATEGY_NAMES)
_K = Option("value", SETTINGS["k"].kind.allowed, "integer")
_TOKENS = Option("value", SETTINGS["tokens"].kind.allowed, "integer")
_VALUE = Option("value", "The new value", autocomplete=True)

COMMANDS = {
    command.name: command
    for command in (
        Command("show", "Show the policy here, what is held, and the notes"),
        Command("help", "List the commands, or explain one, or a setting", (_NAME,)),
        Command("why", "Show what the last reply here drew on"),
        Command(
            "search",
            "Find remembered messages",
            (Option("text", "What to look for; also from:NAME, in:#channel, since: and until:"),),
        ),
        Command(
            "ask", "Get a private answer from all that you can read", (Option("text", "Your question"),), slow=True
        ),
        Command("catch-up", "Learn in private what you missed", (_PERIOD, _LARGE), slow=True),
        Command("facts", "Show the knowledge graph", (Option("text", "A name to centre on", required=False),)),
        Command("remember", "Pin a note for this channel and its threads", (Option("text", "The note"),)),
        Command("forget", "Remove a note or a message", (Option("text", "Its number, its link or its exact text"),)),
        Command("export", "Get your own data on this server as a file"),
        Command("forget-me", "Erase yourself from this server's memory", (_CONFIRM,)),
        Command("opt-out", "Stop storing your messages; you are still answered"),
        Command("opt-in", "Store your messages again"),
        Command("mute", "Stop answering in this thread unless mentioned"),
        Command("unmute", "Answer follow-ups in this thread again"),
        Command("learn", "Read the past of this channel or server, and keep up from then on", _LEARN, admin=True),
        Command("strategy", "Switch the memory strategy; no history is lost", (_STRATEGY, _SCOPE), admin=True),
        Command("k", "Set how many exchanges the window strategy keeps", (_K, _SCOPE), admin=True),
        Command("tokens", "Set the token limit on memory", (_TOKENS, _SCOPE), admin=True),
        Command("set", "Change any setting", (_SETTING, _VALUE, _SCOPE, _CONFIRM), admin=True),
        Command("unset", "Return a setting to its default", (_SETTING, _SCOPE, _CONFIRM), admin=True),
        Command("wipe", "Erase memory, but not settings", (_WIPE_SCOPE, _CONFIRM), admin=True),
        Command("prompt", "Show the exact prompt behind the last reply here", admin=True),
        Command("usage", "Show tokens and cost by day, member and purpose", admin=True),
        Command("audit", "Show who changed, pinned or erased what", admin=True),
    )
}


def command_of(words: str) -> Command | None:
    """For an adapter that must know the command before it is parsed."""
    return COMMANDS.get("".join(words.lower().split(None, 1)[:1]))


def is_slow(words: str) -> bool:
    command = command_of(words)
    return bool(command and command.slow)


def suggest(rules: Rules, setting: str, typed: str) -> list[str]:
    """Up to 25 values for `set`."""
    if setting == "timezone":
        known = tuple(parsers.timezones().values())
    elif setting == "model":
        known = rules.models
    else:
        known = SETTINGS[setting].kind.choices if setting in SETTINGS else ()
    return [value for value in known if typed.strip().lower() in value.lower()][:25]
