"""How a subcommand is declared. The platforms' menus, the text grammar, `help` and the manual follow from that."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from bot.commands.invocation import Handler, Invocation
from bot.domain.commands import SLASH_COMMANDS, Call, Options, Rank, call_words
from bot.settings.policy import Rules


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    meaning: str
    type: Literal["string", "integer", "boolean"] = "string"
    required: bool = True
    choices: tuple[str, ...] = ()
    suggest: Callable[[Rules, Options], list[str]] | None = None  # It offers values while the member types.


@dataclass(frozen=True, slots=True)
class Command:
    """Decorating a handler with this declares the subcommand. The handler's docstring is its longer help."""

    name: str
    meaning: str  # at most 90 characters
    options: tuple[Option, ...] = ()
    _: KW_ONLY
    slash: str = "memory"
    rank: Rank = Rank.ANYONE
    open_if: Callable[[Call, Options], bool] | None = None  # Anybody may make a call that passes this test.
    common: bool = False  # `help` lists it first.
    slow: bool = False  # It waits for a model, so a channel's later messages must not wait for it.
    run_late: bool = False  # It is still run if it was typed while the bot was away.
    menu: str = ""  # A message's menu offers it under this label. That fills `link`, and a form asks for the rest.
    file: str = ""  # It takes an attached file, which Discord asks for in these words.
    hidden: bool = False  # Only a button runs it.
    fill: Handler | None = None  # It runs before a button opens the form, and gives `Answer.filled` or refuses.
    always_allowed: bool = False  # It works even where the operator has shut the bot out.
    # This gives what a call chooses, and for whom or where, so that a missed call cannot undo a later one.
    chooses: Callable[[Invocation], tuple[str, str]] | None = None

    def __call__(self, handler: Handler) -> Handler:
        DECLARED[self.words] = self, handler
        return handler

    @property
    def words(self) -> str:
        return call_words(self.slash, self.name)

    @property
    def usage(self) -> str:
        words = [f"<{one.name}>" if one.required else f"[{'|'.join(one.choices) or one.name}]" for one in self.options]
        return " ".join([f"/{self.slash}", self.name, *words]).replace("<question> <text>", "<question> | <text>")

    @property
    def has_bar(self) -> bool:
        """Typed, a question and its answer have `|` between them."""
        return [option.name for option in self.options[:2]] == ["question", "text"]


DECLARED: dict[str, tuple[Command, Handler]] = {}
CONFIRM = Option("confirm", "Go ahead; erasing cannot be undone", "boolean", required=False)
GO_AHEAD = replace(CONFIRM, meaning="Go ahead")


def commands(slash: str = "") -> list[Command]:
    """The subcommands of one top-level command, or of all, with the most wanted first."""
    found = [command for command, _ in DECLARED.values() if slash in ("", command.slash) and not command.hidden]
    return sorted(found, key=lambda command: (command.rank, not command.common, command.words))


def split_words(words: str) -> tuple[str, str, str]:
    """A call's top-level command, its subcommand, and the rest."""
    first, rest = first_word(words)
    if first.startswith("/") and first[1:] in SLASH_COMMANDS:
        return first[1:], *first_word(rest)
    return "memory", first, rest


def first_word(text: str) -> tuple[str, str]:
    word, rest, *_ = [*text.strip().split(None, 1), "", ""]
    return word, rest


def command_of(words: str) -> Command | None:
    slash, name, _ = split_words(words)
    found = DECLARED.get(call_words(slash, name.lower().replace("_", "-")))
    return found[0] if found else None


def is_slow(words: str) -> bool:
    command = command_of(words)
    return bool(command and command.slow)
