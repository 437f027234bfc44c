"""Checks all that the paths of `backscroll import` name, before anything is stored."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from adapters.importers import folders
from adapters.importers.history import History, check, check_merging, clashes
from adapters.importers.records import composed, naming, shown
from bot.cli.input_files import rereadable
from bot.domain.errors import InputError
from bot.domain.places import parse_session
from bot.domain.text.strings import counted, storable

ROOM = 50_000_000  # This many bytes of messages are kept from the check, and the rest are read again.


@dataclass(slots=True)
class CheckedFiles:
    histories: list[History] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # one for each file that is left out
    remarks: list[str] = field(default_factory=list)


def check_one(name: str, session: str | None, pipes: ExitStack, tick: Callable[[], object]) -> CheckedFiles:
    history = check(pipes.enter_context(rereadable(name)), session, tick=tick, room=ROOM)
    return CheckedFiles([history], remarks=history.remarks)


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
            for path in _in_folder(top, checked):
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


def _in_folder(folder: Path, checked: CheckedFiles) -> list[Path]:
    found = folders.search(folder)
    checked.faults += found.faults
    if not (found.histories or found.faults):
        checked.faults.append(
            f"{shown(folder)} holds no Slack export and no file that ends in {', '.join(folders.SUFFIXES)}; "
            "export as JSON, or name a file itself"
        )
    elif found.others:
        checked.remarks.append(
            f"Passed over {counted(len(found.others), 'other file')} (first: {shown(found.others[0])}). "
            "To import one, name it."
        )
    return found.histories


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
