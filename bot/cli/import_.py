"""`backscroll import`: loads earlier history. All that its paths name is checked before anything is stored."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from adapters.importers import folders, slack_export
from adapters.importers.history import History, check, check_merging, clashes
from adapters.importers.records import composed, naming, shown
from bot.app import open_app
from bot.cli.import_reach import reach_remarks
from bot.cli.input_files import progress, rereadable
from bot.domain.errors import InputError
from bot.domain.messages import Entry
from bot.domain.places import Place, parse_session
from bot.domain.text.strings import counted, printable, storable
from bot.import_export import ANSWERS_STORED, seed
from bot.settings.environment import Config

_BATCH = 500  # Short transactions let a running bot keep answering.
ROOM = 50_000_000  # This many bytes of messages are kept from the check, and the rest are read again.


@dataclass(slots=True)
class CheckedFiles:
    histories: list[History] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # one for each file that is left out
    remarks: list[str] = field(default_factory=list)


async def main(arguments: argparse.Namespace, config: Config) -> int:
    names, session = arguments.file, arguments.session
    is_folder = names[0] != "-" and os.path.isdir(names[0])
    many = len(names) > 1 or (is_folder and not slack_export.is_unpacked(Path(names[0])))
    outcome, advice = Counter[str](), []
    with ExitStack() as pipes:
        with progress("Checking", None, leave=not many) as bar:
            if many:
                checked = check_many(names, session, pipes, bar.update)
            else:
                history = check(pipes.enter_context(rereadable(names[0])), session, tick=bar.update, room=ROOM)
                checked = CheckedFiles([history], remarks=history.remarks)
        _tell(checked.remarks)
        places = {history.home(place) for history in checked.histories for place in history.places.values()}
        if total := sum(history.messages for history in checked.histories):
            async with open_app(config, wait_for_tokenizer=True) as app:
                with progress("Importing", total) as bar:
                    entries = _entries(checked) if many else checked.histories[0].entries()
                    while batch := list(islice(entries, _BATCH)):
                        outcome += await seed(app.core, batch)
                        bar.update(len(batch))
                if total > sum(history.answers for history in checked.histories):  # `reach` does not bind those.
                    advice = await reach_remarks(app.core, places)
    _tell([f"backscroll: {fault}" for fault in checked.faults])
    if checked.histories:
        print(printable(_report(checked, places, outcome, many)), flush=True)
    _tell(advice)
    return 2 if checked.faults else 0


def check_many(names: Sequence[str], session: str | None, pipes: ExitStack, tick: Callable[[], object]) -> CheckedFiles:
    """Raises InputError only for a fault of the whole run."""
    target = None if session is None else parse_session(session)
    checked, room = CheckedFiles(), ROOM
    for name, path, conversation in _files(names, pipes, checked):
        try:
            history = check(path, session, tick=tick, name=name, conversation=conversation, room=room)
        except InputError as error:
            checked.faults.append(str(error))
        else:
            checked.histories.append(history)
            room -= history.kept_bytes
    if target:
        places = {place for history in checked.histories for place in history.places.values()}
        check_merging(target, places, "the files hold")
    if refused := {id(history): fault for history, fault in clashes(checked.histories)}:
        checked.histories = [history for history in checked.histories if id(history) not in refused]
        checked.faults += refused.values()
    checked.remarks += _remarks(checked.histories)
    return checked


def _files(names: Sequence[str], pipes: ExitStack, checked: CheckedFiles) -> list[tuple[str, Path, str]]:
    """Lists each file once, with its name for the user, its path, and its name as a conversation."""
    files: dict[str, tuple[str, Path, str]] = {}
    for name in dict.fromkeys(names):
        if name != "-" and os.path.isdir(name):
            top = Path(name)
            for path in folders.search(top, checked.faults, checked.remarks):
                below = "/".join(path.parts[len(top.parts) :])
                files.setdefault(os.path.abspath(path), (str(path), path, _conversation(below)))
            continue
        label = "standard input" if name == "-" else name
        try:
            with naming(label):
                path = pipes.enter_context(rereadable(name))
        except InputError as error:
            checked.faults.append(str(error))
        else:
            piped = path != Path(name)
            files.setdefault(os.path.abspath(path), (label, path, "" if piped else _conversation(path.name)))
    return list(files.values())


def _conversation(file_name: str) -> str:
    return composed(storable(os.path.splitext(file_name)[0]))


def _remarks(histories: Sequence[History]) -> list[str]:
    """Gives each remark once, however many files it is true of."""
    files = defaultdict(list)
    for history in histories:
        empty = [] if history.messages or history.skipped else ["There are no messages to import."]
        for remark in history.remarks + empty:
            files[remark].append(history.name)
    return [
        f"{shown(first)}{' and ' + counted(len(more), 'other file') if more else ''}: {remark}"
        for remark, (first, *more) in files.items()
    ]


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
    skipped, first_skipped = sum((history.skipped for history in histories), Counter[str]()), dict[str, str]()
    for history in histories:
        for reason, where in history.first_skipped.items():
            first_skipped.setdefault(reason, f"{shown(history.name)}, {where}" if many else where)
    source = counted(len(histories), "file") if many else histories[0].source.format
    if places or skipped:
        sessions = {place.session for place in places}
        where = next(iter(sessions)) if len(sessions) == 1 else counted(len(sessions), "session")
        stored = counted(outcome.pop("stored", 0), "message")
        if answers := outcome.pop(ANSWERS_STORED, 0):
            stored += f" and {counted(answers, 'official answer')}"
        lines = [f"Imported {stored} from {source} into {where}."]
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
