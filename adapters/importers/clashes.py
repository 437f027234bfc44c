"""Finds files that cannot be imported together, because they use one id for two messages."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from adapters.importers.history import History
from adapters.importers.records import shown


def clashes(histories: Sequence[History]) -> Iterator[tuple[History, str]]:
    """The files that give an earlier file's id to another message, which would pass for one that is stored already."""
    if len(histories) < 2 or not (suspects := _ids_of_two_messages(histories)):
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


def _ids_of_two_messages(histories: Sequence[History]) -> set[int]:
    ids, marks = array("q"), array("q")
    for history in histories:
        ids += history.ids
        marks += history.marks
    order = np.argsort(ids)
    keys, values = np.asarray(ids)[order], np.asarray(marks)[order]
    return set(keys[1:][(keys[1:] == keys[:-1]) & (values[1:] != values[:-1])].tolist())
