"""`backscroll setup` on a terminal: asks for what the bot needs, checks it, and saves each answer at once."""

import os
import sys
from pathlib import Path

from bot.cli.guided_setup import database, model, platforms
from bot.cli.guided_setup.dialogue import Settings, ask
from bot.monitoring.logs import set_up_logging
from bot.settings import env_file


def main(platform: str | None) -> int:
    settings = Settings()
    set_up_logging(settings.config())
    for sentence in settings.config().misspelt:
        print(sentence)
    print(f"Your answers go to {env_file.PATH.absolute()}, which only you can read. Secrets are hidden as you type.")
    if settings.in_file:
        print("I check what it holds, and ask only for what is missing or wrong. To change anything else, edit it.")
    if settings.in_shell:
        print(f"Your shell sets {', '.join(settings.in_shell)}, and that wins over the file.")
    try:
        held = [name for name, tokens in platforms.TOKENS.items() if any(map(settings.get, tokens))]
        chosen = [platform] if platform else held or [_choose_platform()]
        if os.path.lexists(env_file.PATH):
            settings.save({})  # This closes the file to others, and fails before any question if it cannot be written.
        database.set_up(settings, has_tokens=bool(held), discord="discord" in (*held, *chosen))
        invitations = {name: platforms.STEPS[name](settings) for name in chosen}
        model.set_up(settings)
    except (KeyboardInterrupt, EOFError):
        print("\nStopped. What was accepted is saved, and `backscroll setup` goes on from there.")
        return 130
    print("\nSaved. What is left:")
    # Slack tells only a running bot where it was invited.
    left = [invitations.get("discord"), _start(settings), invitations.get("slack"), "When it says hello, press Learn."]
    mend = settings.faults and f"Mend what is marked FAULT above: {', '.join(settings.faults)}."
    for number, step in enumerate(filter(None, [mend, *left]), 1):
        print(f"{number}. {step}")
    return 1 if settings.faults else 0


def _choose_platform() -> str:
    while True:
        answer = ask("Discord or Slack?").lower()
        for name in platforms.STEPS:
            if answer and name.startswith(answer):
                return name


def _start(settings: Settings) -> str:
    in_clone = Path(sys.prefix) == Path(".venv").absolute() and Path("scripts/in-venv").exists()
    command = "scripts/in-venv " * in_clone + "backscroll run"
    if overridden := " ".join(settings.overridden):
        return f"Start it without your shell's own values, which win over .env:\n   unset {overridden}; {command}"
    return f"Start it from this folder:\n   {command}"
