"""Times one reader on every shape, at its limit and at a tenth of it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchmarks.text_cost.readers import Reader
from benchmarks.text_cost.shapes import Shape

STALL = 0.1  # seconds
MOST_GROWTH = 25  # for ten times the text: linear work gives 10, and quadratic work 100
_NOISE = 0.005  # seconds; a quicker call counts as this long, since a ratio to it would be noise
_HOPELESS = 0.5  # seconds at a tenth; the limit is then not tried


@dataclass(frozen=True, slots=True)
class Cost:
    shape: str
    tenth: float  # CPU seconds
    full: float

    @property
    def growth(self) -> float:
        return self.full / max(self.tenth, _NOISE)

    def is_fault(self, reader: Reader) -> bool:
        return self.growth > MOST_GROWTH or (reader.on_loop and self.full > STALL)


def costs(reader: Reader, shapes: Mapping[str, Shape]) -> list[Cost]:
    """A fault is measured three times, and the least counts: other work on the machine only ever adds."""
    found = []
    for name, shape in shapes.items():
        short, long = reader.limit.text(shape, 0.1), reader.limit.text(shape)
        tenth = _seconds(reader.read, short)
        cost = Cost(name, tenth, _seconds(reader.read, long) if tenth < _HOPELESS else float("inf"))
        for _ in range(2):
            if cost.is_fault(reader) and cost.full < 10 * _HOPELESS:
                cost = Cost(name, tenth, min(cost.full, _seconds(reader.read, long)))
        found.append(cost)
    return found


def _seconds(read: Callable[[str], object], text: str) -> float:
    start = time.thread_time()
    read(text)
    return time.thread_time() - start
