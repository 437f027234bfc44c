"""`backscroll import`: loads earlier history."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from adapters.importers import slack_export
from adapters.importers.history import History
from adapters.importers.records import shown
from bot.app import open_app
from bot.cli.import_paths import CheckedFiles, check_many, check_one
from bot.cli.import_reach import reach_remarks
from bot.cli.input_files import progress
from bot.domain.errors import InputError
from bot.domain.messages import Entry
from bot.domain.places import Place
from bot.domain.text.strings import counted, printable
from bot.import_export import seed
from bot.settings.environment import Config

_BATCH = 500  # Short transactions let a running bot keep answering.


async def main(arguments: argparse.Namespace, config: Config) -> int:
    names = arguments.file
    many = len(names) > 1 or _is_folder_of_files(names[0])
    outcome, advice = Counter[str](), []
    with ExitStack() as pipes:
        with progress("Checking", None, leave=not many) as bar:
            if many:
                checked = check_many(names, arguments.session, pipes, bar.update)
            else:
                checked = check_one(names[0], arguments.session, pipes, bar.update)
        _tell(checked.remarks)
        places = {history.home(place) for history in checked.histories for place in history.places.values()}
        if total := sum(history.messages for history in checked.histories):
            async with open_app(config, wait_for_tokenizer=True) as app:
                with progress("Importing", total) as bar:
                    entries = _entries(checked) if many else checked.histories[0].entries()
                    while batch := list(islice(entries, _BATCH)):
                        outcome += await seed(app.core, batch)
                        bar.update(len(batch))
                advice = await reach_remarks(app.core, places)
    _tell([f"backscroll: {fault}" for fault in checked.faults])
    if checked.histories:
        print(printable(_report(checked, places, outcome, many)), flush=True)
    _tell(advice)
    return 2 if checked.faults else 0


def _is_folder_of_files(name: str) -> bool:
    return name != "-" and os.path.isdir(name) and not slack_export.is_unpacked(Path(name))


def _tell(sentences: Sequence[str]) -> None:
    for sentence in sentences:
        print(printable(sentence), file=sys.stderr)


def _entries(checked: CheckedFiles) -> Iterator[Entry]:
    """Joins the files into one stream, so that a transaction takes many small ones."""
    for history in checked.histories:
        try:
            yield from history.entries()
        except InputError as error:
            checked.faults.append(f"{error} (it changed after it was checked, so a part may be stored)")


def _report(checked: CheckedFiles, places: set[Place], outcome: Counter[str], many: bool) -> str:
    histories = checked.histories
    skipped, first_skipped = _skipped(histories, many)
    source = counted(len(histories), "file") if many else histories[0].source.format
    if places or skipped:
        sessions = {place.session for place in places}
        where = next(iter(sessions)) if len(sessions) == 1 else counted(len(sessions), "session")
        lines = [f"Imported {counted(outcome.pop('stored', 0), 'message')} from {source} into {where}."]
    else:
        lines = [f"Imported 0 messages: {'the files hold' if len(histories) > 1 else 'the file holds'} none."]
    for reason, number in (outcome + skipped).most_common():
        first = f" (first at {first_skipped[reason]})" if reason in first_skipped else ""
        lines.append(f"Skipped {number:,}: {reason}{first}")
    if checked.faults:
        lines.append(
            f"Could not import {counted(len(checked.faults), 'file')}. Mend what is named, and run this again."
        )
    return "\n".join(lines)


def _skipped(histories: Sequence[History], many: bool) -> tuple[Counter[str], dict[str, str]]:
    """Returns how many messages were skipped for each reason, and where the first of them is."""
    skipped, first = Counter[str](), dict[str, str]()
    for history in histories:
        for reason, where in history.first_skipped.items():
            skipped[reason] += history.skipped[reason]
            first.setdefault(reason, f"{shown(history.name)}, {where}" if many else where)
    return skipped, first
