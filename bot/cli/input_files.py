"""Progress bars and piped input, for the commands that read a user's file."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bot.domain import limits
from bot.domain.errors import InputError


def progress(step: str, total: int | None, unit: str = " messages", **options: Any) -> "tqdm[Any]":
    """Shows a bar in a terminal, and only an occasional line in a log."""
    live = sys.stderr.isatty()
    interval, delay = 0.2 if live else 5, 0 if total else 1
    return tqdm(desc=step, total=total, unit=unit, mininterval=interval, delay=delay, ascii=not live, **options)


@contextmanager
def rereadable(name: str) -> Iterator[Path]:
    """The file is read twice, so what comes through a pipe is first kept in a private folder."""
    path = Path(name)
    try:
        piped = name == "-" or path.is_fifo()
    except OSError:  # Reading the file will name the cause.
        piped = False
    if not piped:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with sys.stdin.buffer if name == "-" else path.open("rb") as pipe, copy.open("wb") as out:
            while block := pipe.read(1 << 20):
                if out.tell() + len(block) > limits.IMPORT_BYTES:
                    raise InputError(f"the input is past the limit of {limits.IMPORT_BYTES:,} bytes; split it")
                out.write(block)
        yield copy
