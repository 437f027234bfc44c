"""What the terminal shows while a command runs."""

import sys
from io import StringIO

import pytest

from bot.domain.commands import Answer
from tests.fakes.terminal_rig import TerminalRig


@pytest.mark.parametrize("is_tty", [True, False])
async def test_progress_goes_only_to_a_terminal_and_is_wiped_before_the_answer(monkeypatch, is_tty):
    async def command(call):
        await call.progress("Reading")
        await call.progress("Done")
        return Answer("All of it.")

    rig, errors = TerminalRig(), StringIO()
    rig.core.command, errors.isatty = command, lambda: is_tty
    monkeypatch.setattr(sys, "stderr", errors)
    await rig.type_command("ask What?")
    assert errors.getvalue() == ("\rReading\r\rDone   \r\r    \r" if is_tty else "")
    assert rig.shown() == ["All of it."]
