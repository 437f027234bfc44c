"""Runs contenders in processes of their own. Other projects get their own environments, and are never dependencies."""

import json
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


def python_with(requirements: Path) -> Path:
    """Installs `NAME-requirements.txt` in the cache, once, and returns that environment's interpreter."""
    folder = user_cache_path("backscroll") / requirements.name.partition("-")[0]
    python, installed = folder / "bin" / "python", folder / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing {requirements.name} in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True, stdout=sys.stderr)
        installed.write_text(requirements.read_text())
    return python


def output(python: Path | str, module: str, *arguments: object) -> Any:
    """Runs a module of `benchmarks`, and reads the JSON that it prints."""
    print(module, *arguments, file=sys.stderr)
    command = [str(python), "-W", "ignore", "-m", f"benchmarks.{module}", *map(str, arguments)]
    return json.loads(subprocess.run(command, cwd=Path(__file__).parents[1], check=True, stdout=subprocess.PIPE).stdout)
