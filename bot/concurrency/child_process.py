"""Starts a child process, for work that may crash or hold up all threads. A thread could not be stopped either."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

OPTIONS: dict[str, Any] = {
    "stdin": subprocess.PIPE,
    "stdout": subprocess.PIPE,
    "stderr": subprocess.DEVNULL,  # A warning may quote the input.
    "env": {"LC_ALL": "C.UTF-8"},  # This keeps out the bot's secrets. Windows refuses an empty environment.
    "start_new_session": True,  # Otherwise Ctrl-C would end it before the bot has finished, and blame the input.
}


def command(module: str, *numbers: float) -> list[str]:
    """Calls the module's `main`. The child gets the bot's import path, without the entry for the working folder."""
    program = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main(*{numbers})"
    folders = [*filter(None, sys.path), str(Path(__file__).parents[2])]
    return [sys.executable, "-I", "-c", program, *map(os.path.abspath, folders)]


def limit_this_process(memory: int, seconds: int | None = None) -> None:
    """The limit on CPU time ends a child even if the bot was killed. A core dump would hold the input."""
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            if most is not None:
                with suppress(ValueError, OSError):  # A lower limit is in force, or macOS refuses one on memory.
                    resource.setrlimit(kind, (most, most))
