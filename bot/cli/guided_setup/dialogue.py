"""What the steps of `setup` share: the settings so far, questions, and the loop that checks an answer."""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from getpass import getpass

from bot.cli import doctor
from bot.domain.errors import InputError
from bot.domain.ports import Check
from bot.settings import env_file
from bot.settings.environment import TOKENS, Config, parse_config, shell_variables

Values = dict[str, str]
KEEP, DATABASE_KEY = "keep", "BACKSCROLL_DATABASE_KEY"
_ASKED = (*TOKENS, "OPENAI_BASE_URL", "BACKSCROLL_MODEL")
_AROUND = " \t\r\n'\"`<>\u2018\u2019\u201c\u201d\u00a0\u200b\ufeff"
_LABEL = re.compile(r"(export\s+)?[A-Z]+(_[A-Z]+)+\s*[=:]|(?i:bot|bearer)\s")
# Each service's secrets have a shape of their own, and the names of their variables begin alike.
_SHAPES = {
    "DISCORD": ("a Discord token", re.compile(r"[\w-]{23,28}\.[\w-]{6,7}\.[\w-]{27,}$")),
    "SLACK": ("a Slack token", re.compile(r"xox[a-z][.-]|xapp-")),
    "OPENAI": ("a model's key", re.compile(r"sk-")),
}


class Settings:
    """Holds the variables as `backscroll run` will see them, with the answers so far."""

    def __init__(self) -> None:
        self.in_file, shell = env_file.read(), shell_variables()
        self.in_shell = [name for name in (*_ASKED, DATABASE_KEY) if name in shell]
        # The shell must give way for these: it holds a value that was replaced, or an empty one that hides the file's.
        self.overridden = [name for name in self.in_shell if not shell[name].strip() and self.in_file.get(name)]
        self.faults: list[str] = []  # These subjects were passed over with a fault.
        self._values = {**self.in_file, **shell} | {name: self.in_file[name] for name in self.overridden}

    def get(self, name: str) -> str:
        return self._values.get(name, "").strip()

    def config(self, trying: Mapping[str, str] = {}) -> Config:
        """Leaves out the bad values that a step will ask for again. Any other fault raises InputError."""
        values = {
            name: self.get(name) for name in self._values if name not in _ASKED or _is_valid(name, self.get(name))
        }
        if not (values.get("OPENAI_API_KEY") or values.get("OPENAI_BASE_URL")):
            values["OPENAI_API_KEY"] = "unset"  # Some settings are refused until there is a model.
        return parse_config(values | dict(trying))

    def save(self, values: Mapping[str, str]) -> None:
        """A value that the shell already gives is not copied to the file."""
        changed = {name: value for name, value in values.items() if value != self.get(name)}
        env_file.write(changed)
        self._values |= changed
        self.overridden += [name for name in changed if name in self.in_shell and name not in self.overridden]

    def check(self, subject: str, probe: doctor.Probe, trying: Mapping[str, str] = {}) -> list[Check]:
        try:
            return asyncio.run(doctor.run_check(subject, probe, self.config(trying)))
        except InputError as error:
            return [Check(subject, False, str(error))]

    def secret(self, question: str, name: str) -> str:
        """The clipboard often holds another service's secret, which must not be sent to this one."""
        while True:
            answer = unwrapped(getpass(f"{question}: "))
            others = [f"{one} again" for one in TOKENS if one != name and answer and self.get(one) == answer]
            others += [what for start, (what, shape) in _SHAPES.items() if start not in name and shape.match(answer)]
            if not others:
                return answer
            print(f"That is {others[0]}, so I did not send it.")

    def show_problems(self, checks: Sequence[Check]) -> None:
        show(check for check in checks if check.warning or not check.ok)
        self.faults += [check.subject for check in checks if not check.ok]


def settle(
    settings: Settings,
    values: Values,
    check: Callable[[Values], list[Check]],
    change: Callable[[Values, Check], Values | None],
) -> list[Check]:
    """Checks the values until the first finding is good, and saves them. `change` returns None to keep them anyway."""
    while not (checks := check(values))[0].ok:
        show(checks[:1])
        print(f"Give another, or press Enter to try this one again. To save it despite the fault, type {KEEP}.")
        if (changed := change(values, checks[0])) is None and all(_is_valid(*one) for one in values.items()):
            settings.faults.append(checks[0].subject)
            break
        values = changed or values
    else:
        show(checks[:1])
    settings.save(values)
    return checks


def ask(question: str) -> str:
    return unwrapped(input(f"{question} "))


def agrees(question: str, *, default: bool) -> bool:
    while (answer := ask(f"{question} [{'Y/n' if default else 'y/N'}]").lower()) not in ("", "y", "yes", "n", "no"):
        pass
    return answer.startswith("y") if answer else default


def show(checks: Iterable[Check]) -> None:
    for check in checks:
        print(doctor.line(check))


def unwrapped(pasted: str) -> str:
    """Takes off what is often copied along: spaces, quotes, `NAME=` and the `Bot` of a header."""
    while label := _LABEL.match(pasted := pasted.strip(_AROUND)):
        pasted = pasted[label.end() :]
    return pasted


def _is_valid(name: str, value: str) -> bool:
    try:
        parse_config({name: value})
    except InputError:
        return False
    return True
