"""What each system is given and what it reports. The peers' environment imports this too."""

import json
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

WARM_UP = 50  # So many messages first go through a store that is thrown away, so that no import is timed.


def read_lines(file: Path | str, needed: Set[str] = frozenset()) -> list[dict[str, Any]]:
    lines = [json.loads(line) for line in Path(file).read_bytes().splitlines() if line.strip()]
    if not all(isinstance(line, dict) and needed <= line.keys() for line in lines):
        raise ValueError(f"each line of {file} needs {', '.join(sorted(needed))}")
    return lines


@dataclass(frozen=True, slots=True)
class Trial:
    history: str
    questions: list[str]
    tokens: int
    hits: int  # So many messages of average length fill `tokens`.
    model: str
    tokenizer: str
    url: str

    @classmethod
    def read(cls, file: str) -> "Trial":
        return cls(**json.loads(Path(file).read_bytes()))


class Outcome(TypedDict):
    indexing: float  # ms of CPU
    asking: list[float]  # ms of CPU for each question
    found: list[list[str]]  # the ids of each question's messages, best first
