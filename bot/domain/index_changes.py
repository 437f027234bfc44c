"""How storage tells a process what a pool has gained and lost since it last looked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

POSTINGS = 8000  # the newest holders of a term that are read


class Cursor(NamedTuple):
    """The last of each that has been seen."""

    message: int = 0
    vector: int = 0
    erasure: int = 0


@dataclass(frozen=True, slots=True)
class Changes:
    cursor: Cursor  # after these changes
    afresh: bool  # all that was known before is void
    erased: Sequence[int]
    messages: Sequence[Sequence[Any]]  # id, session, position, author's id, speaker, tokens, traits
    vectors: Sequence[tuple[int, bytes]]  # a message's id, and one signed byte a dimension
    more: bool
