"""Times one use of a feature, and judges how its cost grows from the small history to the large."""

import asyncio
import ctypes
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from statistics import median
from typing import NamedTuple

PATIENCE = 120  # seconds for any one answer
_SLACK = 3  # A cost may grow by this factor over its job, which leaves room for noise and for deeper indexes.
_LEAST = 0.02  # A cost of fewer seconds counts as this many, since noise would decide its growth.
_QUIET, _IDLE = 0.1, 0.003  # A process is at rest if it uses under the second of these in the first.


class Job(Enum):
    """Each value is the power of the history's size by which the work may grow."""

    FIXED = 0.0
    SEARCH = 0.5
    LINEAR = 1.0


class Cost(NamedTuple):
    wall: float
    cpu: float


class WrongAnswerError(Exception):
    """The product gave an error, a refusal or nothing."""


def cpu_of(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise WrongAnswerError("the process has ended")
    return time.clock_gettime(clock.value)


def _is_running(pid: int) -> bool:
    """On a busy machine, a thread that has work may get no CPU for a while."""
    with suppress(OSError):  # A thread may end meanwhile.
        return any(") R " in file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/stat"))
    return True


async def at_rest(pid: int) -> float:
    """Waits until the process is idle, and returns its CPU seconds."""
    before = -1.0
    while (now := cpu_of(pid)) - before > _IDLE or _is_running(pid):
        before = now
        await asyncio.sleep(_QUIET)
    return now


async def timed(pid: int, work: Awaitable[object]) -> Cost:
    """The wall time ends with the answer. The CPU includes the background work that follows at once."""
    began, cpu = time.perf_counter(), cpu_of(pid)
    await work
    return Cost(time.perf_counter() - began, await at_rest(pid) - cpu)


@dataclass
class Results:
    """The costs are kept by feature, interface and number of messages."""

    sizes: tuple[int, int]
    wanted: list[str]
    jobs: dict[str, Job] = field(default_factory=dict)
    costs: dict[tuple[str, str, int], Cost] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def wants(self, feature: str) -> bool:
        return not self.wanted or any(word in feature for word in self.wanted)

    @contextmanager
    def attempt(self, feature: str, job: Job, interface: str, size: int) -> Iterator[list[Cost]]:
        """Yields a list for the cost of each use. A wrong answer is noted, and the benchmark goes on."""
        runs: list[Cost] = []
        try:
            yield runs
        except WrongAnswerError as error:
            self.failures.append(f"{feature} ({interface}, {size:,} messages): {error}")
            print(self.failures[-1], file=sys.stderr)
        else:
            self.add(feature, job, interface, size, runs)

    def add(self, feature: str, job: Job, interface: str, size: int, runs: list[Cost]) -> None:
        if not self.wants(feature):
            return
        self.jobs[feature] = job
        cost = self.costs[feature, interface, size] = Cost(*map(median, zip(*runs, strict=True)))
        print(f"{interface}, {size:,} messages, {feature}: {_spell(cost)} ms", file=sys.stderr)
        if size == self.sizes[1] and (small := self.costs.get((feature, interface, self.sizes[0]))):
            most = _SLACK * (size / self.sizes[0]) ** job.value
            if (growth := cost.cpu / max(small.cpu, _LEAST)) > most:
                self.failures.append(f"{feature} ({interface}) grew {growth:.1f} times; its job allows {most:.0f}")

    def table(self, interfaces: list[str]) -> str:
        rows = defaultdict[str, list[str]](lambda: [""] * len(interfaces))
        for (feature, interface, size), large in self.costs.items():
            small = self.costs.get((feature, interface, self.sizes[0]))
            if interface in interfaces and size == self.sizes[1] and small:
                cell = f"{_spell(small)}→{_spell(large)} ×{large.cpu / small.cpu:.1f}"
                rows[feature][interfaces.index(interface)] = cell
        lines = [["feature", "job", *interfaces], ["---"] * 2 + ["---:"] * len(interfaces)]
        lines += [[feature, self.jobs[feature].name.lower(), *cells] for feature, cells in rows.items()]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""


def _spell(cost: Cost) -> str:
    return f"{1000 * cost.wall:,.0f}/{1000 * cost.cpu:,.0f}"
