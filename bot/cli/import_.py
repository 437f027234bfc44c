"""`backscroll import`: loads earlier history."""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from adapters.importers.history import History, check
from bot import limits
from bot.app import open_app
from bot.config import Config
from bot.errors import InputError
from bot.seeding import seed
from bot.text import counted, printable

_BATCH = 500  # short transactions, so that a running bot keeps answering


async def main(arguments: argparse.Namespace, config: Config) -> int:
    outcome: Counter[str] = Counter()
    with _rereadable(arguments.file) as path:
        with _progress("Checking", None) as bar:
            history = check(path, arguments.session, tick=bar.update)
        for remark in history.remarks:
            print(printable(remark), file=sys.stderr)
        if history.messages:
            async with open_app(config, wait_for_tokenizer=True) as app:
                with _progress("Importing", history.messages) as bar:
                    entries = history.entries()
                    while batch := list(islice(entries, _BATCH)):
                        outcome += await seed(app.core, batch)
                        bar.update(len(batch))
    print(printable(_report(history, outcome)))
    return 0


def _progress(step: str, total: int | None) -> "tqdm[Any]":
    """A bar in a terminal; in a log, a line now and then."""
    live = sys.stderr.isatty()
    return tqdm(
        desc=step,
        total=total,
        unit=" messages",
        mininterval=0.2 if live else 5,
        delay=0 if total else 1,
        ascii=not live,
    )


def _report(history: History, outcome: Counter[str]) -> str:
    if not history.messages and not history.skipped:
        return "Imported 0 messages: the file holds none."
    sessions = {history.home(place).session for place in history.places.values()}
    where = next(iter(sessions)) if len(sessions) == 1 else counted(len(sessions), "session")
    lines = [f"Imported {counted(outcome.pop('stored', 0), 'message')} from {history.source.format} into {where}."]
    for reason, number in (outcome + history.skipped).most_common():
        first = f" (first at {history.first_skipped[reason]})" if reason in history.first_skipped else ""
        lines.append(f"Skipped {number:,}: {reason}{first}")
    return "\n".join(lines)


@contextmanager
def _rereadable(name: str) -> Iterator[Path]:
    """The file is read twice, so what comes through a pipe is first kept in a private folder."""
    path = Path(name)
    try:
        piped = name == "-" or path.is_fifo()
    except OSError:  # reading it will name the cause
        piped = False
    if not piped:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with sys.stdin.buffer if name == "-" else path.open("rb") as pipe, copy.open("wb") as out:
            _copy_within_limit(pipe, out)
        yield copy


def _copy_within_limit(pipe: IO[bytes], out: IO[bytes]) -> None:
    while block := pipe.read(1 << 20):
        if out.tell() + len(block) > limits.IMPORT_BYTES:
            raise InputError(f"the input is past the limit of {limits.IMPORT_BYTES:,} bytes; split it")
        out.write(block)
