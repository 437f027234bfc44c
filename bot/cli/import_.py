"""`backscroll import`: loads earlier history."""

import argparse
import sys
from collections import Counter
from itertools import islice

from adapters.importers.history import History, check
from bot.app import open_app
from bot.cli.input_files import progress, rereadable
from bot.domain.text.strings import counted, printable
from bot.import_export import seed
from bot.settings.environment import Config

_BATCH = 500  # short transactions, so that a running bot keeps answering


async def main(arguments: argparse.Namespace, config: Config) -> int:
    outcome: Counter[str] = Counter()
    with rereadable(arguments.file) as path:
        with progress("Checking", None) as bar:
            history = check(path, arguments.session, tick=bar.update)
        for remark in history.remarks:
            print(printable(remark), file=sys.stderr)
        if history.messages:
            async with open_app(config, wait_for_tokenizer=True) as app:
                with progress("Importing", history.messages) as bar:
                    entries = history.entries()
                    while batch := list(islice(entries, _BATCH)):
                        outcome += await seed(app.core, batch)
                        bar.update(len(batch))
    print(printable(_report(history, outcome)))
    return 0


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
