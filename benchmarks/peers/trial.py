"""What each system is given and what it reports. The peers' environment imports this too."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

WARM_UP = 50  # So many messages first go through a store that is thrown away, so that no import is timed.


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

    def lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in Path(self.history).read_bytes().splitlines() if line.strip()]


class Outcome(TypedDict):
    indexing: float  # ms of CPU
    asking: list[float]  # ms of CPU for each question
    found: list[list[str]]  # the ids of each question's messages, best first
