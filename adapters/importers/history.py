"""Checks a whole file first, so that a broken one adds nothing; then reads it again, one message at a time."""

import time
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adapters.importers.formats import HistoryFile, recognise
from adapters.importers.records import Item, LocatedError, naming, shown
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.messages import Entry
from bot.domain.official_answers import AnswerEntry
from bot.domain.places import Place, parse_session

_DAY = 86_400  # A time may be this far ahead, since a local time without its zone is up to 14 hours off.
_ENTRY_BYTES = 600  # A message takes about this much memory, besides its text.


@dataclass(slots=True)
class History:
    """A file that has been checked."""

    path: Path
    source: HistoryFile
    target: Place | None  # This session overrides the file's own.
    name: str = ""  # If set, the user is told this in place of the path.
    messages: int = 0
    answers: int = 0  # So many of them are official answers.
    places: dict[str, Place] = field(default_factory=dict)  # These are the places as the file names them.
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, str] = field(default_factory=dict)  # Each reason maps to its first place in the file.
    remarks: list[str] = field(default_factory=list)
    ids: "array[int]" = field(default_factory=lambda: array("q"))  # Each is a hash of a session and a message's id.
    marks: "array[int]" = field(default_factory=lambda: array("q"))
    kept: list[Entry] | None = None  # The messages are kept here if there is room for them.
    kept_bytes: int = 0

    def entries(self) -> Iterator[Entry]:
        with naming(self.name or self.path):
            for found in (item for _, item in _items(self.source)) if self.kept is None else self.kept:
                if isinstance(found, Entry):
                    yield found if (place := self.home(found.place)) is found.place else replace(found, place=place)

    def home(self, place: Place) -> Place:
        if self.target is None or self.target.session == place.session:
            return place
        return self.places.get(self.target.session, self.target)


def check(
    path: Path | str,
    session: str | None = None,
    *,
    tick: Callable[[], object] = lambda: None,
    name: str = "",
    conversation: str = "",
    room: int = 0,
) -> History:
    """Raises InputError with the line and the cause. `tick` is called once a record.

    Messages that fit in `room` bytes are kept, and so not read twice.
    `conversation` names a LangChain history without an id.
    """
    path, now = Path(path), time.time()
    target = None if session is None else parse_session(session)
    with naming(name or path):
        history = History(path, recognise(path, session, now, conversation), target, name, kept=[])
        history.remarks += history.source.remarks
        texts, latest = array("q"), 0.0
        for where, found in _items(history.source):
            tick()
            if isinstance(found, str):
                history.skipped[found] += 1
                history.first_skipped.setdefault(found, where)
                continue
            _check_entry(history, where, found, now)
            history.answers += isinstance(found, AnswerEntry)
            if history.kept is not None:
                history.kept.append(found)
                history.kept_bytes += _ENTRY_BYTES + len(found.said.full_text())
                if history.kept_bytes > room:
                    history.kept, history.kept_bytes = None, 0
            history.ids.append(hash(_key(history, found)))
            # On a platform the text does not tell two messages with one id apart: a later export may hold an edit.
            history.marks.append(hash(found.said.text if found.place.kind.local else found.said.time))
            texts.append(hash(found.said.text))
            latest = max(latest, found.said.time)
        history.messages = len(history.ids)
        if target and len(history.places) > 1:
            check_merging(target, history.places.values(), "it holds")
            history.remarks.append(f"The file's {len(history.places):,} sessions are merged into {target.session}.")
        if history.messages > 1:
            _check_ids(history, texts)
    if latest > now + 300:
        history.remarks.append("Some times are up to a day in the future. A time without a zone is read as UTC.")
    return history


def _items(source: HistoryFile) -> Iterator[Item]:
    asked: dict[str, tuple[str, float]] = {}  # Each session maps to its last line's id and time, if a person wrote it.
    for where, found in source.read():
        if isinstance(found, Entry) and not isinstance(found, AnswerEntry):
            said, limit = found.said, limits.NOTE_CHARACTERS if found.note else limits.MESSAGE_CHARACTERS
            if len(said.full_text()) > limit:
                asked.pop(found.place.session, None)
                found = f"{'a note ' if found.note else ''}longer than {limit:,} characters"
            elif said.author.is_self:
                question = asked.pop(found.place.session, None)
                if question and not said.reply_to and question[1] <= said.time:
                    found = replace(found, said=replace(said, reply_to=question[0]))
            elif source.pairs_replies and not found.note and not said.author.is_bot:
                asked[found.place.session] = (said.id, said.time)
        yield where, found


def _check_entry(history: History, where: str, entry: Entry, now: float) -> None:
    if entry.said.time < 0:
        raise LocatedError(f"{where}: the time is before 1970, the earliest that can be stored")
    if entry.said.time > now + _DAY:
        today = datetime.fromtimestamp(now, UTC)
        raise LocatedError(f"{where}: the time is in the future; by this machine's clock, today is {today:%Y-%m-%d}")
    if history.places.setdefault(entry.place.session, entry.place) != entry.place:
        raise LocatedError(f'{where}: {entry.place.session} has another "parent" or "private" than on earlier lines')


def _key(history: History, entry: Entry) -> tuple[str, str]:
    return (history.target or entry.place).session, entry.said.id


def check_merging(target: Place, places: Collection[Place], subject: str) -> None:
    pools = {place.pool for place in places}
    if target.platform != "terminal" and len(pools) > 1:
        raise InputError(
            f"{subject} {len(pools):,} conversations that may have different readers, "
            f"and --session would show them all in {target.session}; leave --session out"
        )


def clashes(histories: Sequence[History]) -> Iterator[tuple[History, str]]:
    """Yields the files that give an earlier file's id to another message, which would pass for a stored one."""
    if len(histories) < 2:
        return
    ids, marks = np.concatenate([one.ids for one in histories]), np.concatenate([one.marks for one in histories])
    if not (suspects := set(_repeated(ids, marks).tolist())):
        return
    taken: dict[int, tuple[int, History]] = {}
    for history in histories:
        found = [(n, key, history.marks[n]) for n, key in enumerate(history.ids) if key in suspects]
        if clash := next(((n, key) for n, key, mark in found if key in taken and taken[key][0] != mark), None):
            entry, earlier = next(islice(history.entries(), clash[0], None)), taken[clash[1]][1]
            yield (
                history,
                f"{shown(history.name)}: {shown(earlier.name)} has the id {entry.said.id!r} for another message in "
                f"{entry.place.session}; import this file alone, with a --session of its own",
            )
        else:
            taken.update({key: (mark, history) for _, key, mark in found})


def _repeated(ids: ArrayLike, marks: ArrayLike) -> NDArray[np.int64]:
    """Returns the ids that come with more than one mark."""
    order = np.argsort(ids)
    keys, values = np.asarray(ids, np.int64)[order], np.asarray(marks)[order]
    return np.extract((keys[1:] == keys[:-1]) & (values[1:] != values[:-1]), keys[1:])


def _check_ids(history: History, texts: "array[int]") -> None:
    """Works on hashes, 16 bytes a message, and reads the file again only if some id comes twice with other text."""
    merged = history.target is not None and len(history.places) > 1
    if not (suspects := set(_repeated(history.ids, np.arange(history.messages) if merged else texts)[:1000].tolist())):
        return
    seen: dict[tuple[str, str], tuple[str, Entry]] = {}
    for where, found in _items(history.source):
        if isinstance(found, Entry) and hash(key := _key(history, found)) in suspects:
            before, earlier = seen.setdefault(key, (where, found))
            same_text = earlier.said.text == found.said.text
            if earlier.place != found.place and not (same_text and earlier.said.time == found.said.time):
                raise LocatedError(
                    f"{where}: the id {key[1]!r} is also at {before}, in another session, "
                    "so the file cannot go into one; leave --session out"
                )
            if not same_text:
                raise LocatedError(
                    f"{where}: the id {key[1]!r} is also at {before}, with other text; an id is unique in its session"
                )
