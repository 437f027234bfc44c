"""What all contenders share. Standard library only, since LangChain's environment imports it too."""

import json
import random
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

REPLY_MODEL, BACKGROUND_MODEL, EMBEDDING_MODEL = "gpt-4o-mini", "gpt-4.1-nano", "text-embedding-3-small"
K, TOKENS, WARM_UP = 4, 2000, 5
Figures = dict[str, float]
_PHRASES = (
    "the venue for the spring meetup", "our budget for next quarter", "the release that slipped last week",
    "a trip to Busan", "the new onboarding guide", "Joon's talk on databases", "the broken coffee machine",
    "my sister's wedding", "the hiring plan", "a bug in the payment page", "the weekend hike",
    "our contract with Globex", "the design review", "a recipe for kimchi stew",
)  # fmt: skip
_FORMS = (
    "I was thinking about {} again, and it may clash with {}.",
    "Could you remind me what we said about {} before {} came up?",
    "Apparently {} needs {n} more days, which is fine by me.",
    "Let us settle {} first and leave {} for room {n}.",
    "Nobody has looked at {} since the {n}th, as far as I know.",
)


def sentences(seed: int, count: int) -> str:
    dice = random.Random(seed)
    return " ".join(dice.choice(_FORMS).format(*dice.sample(_PHRASES, 2), n=dice.randint(4, 20)) for _ in range(count))


def exchange(number: int) -> tuple[str, str]:
    """About 28 tokens from the member, and 55 from the bot."""
    asked = sentences(number, 1 + number % 2)
    return asked, reply_to(asked)


def reply_to(prompt: str) -> str:
    return sentences(sum(prompt[-40:].encode()) * 7919, 3)


@contextmanager
def model_server() -> Iterator[str]:
    """Gives its URL."""
    serve = [sys.executable, "-m", "benchmarks.stack.model_server"]
    with subprocess.Popen(serve, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def ask_server(url: str, route: str) -> Any:
    with build_opener(ProxyHandler({})).open(url.removesuffix("v1") + route) as response:
        return json.load(response)


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # ru_maxrss would count the parent's peak too
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def percentile(samples: list[float], share: float) -> float:
    return sorted(samples)[min(int(share * len(samples)), len(samples) - 1)]


@dataclass
class Stopwatch:
    """Milliseconds on the clock, and of this process's CPU on all its threads."""

    waits: list[float] = field(default_factory=list)
    cpus: list[float] = field(default_factory=list)

    @contextmanager
    def lap(self) -> Iterator[None]:
        began, used = time.perf_counter(), time.process_time()
        yield
        self.cpus.append(1000 * (time.process_time() - used))
        self.waits.append(1000 * (time.perf_counter() - began))

    def figures(self, prefix: str = "") -> dict[str, float]:
        return {
            f"{prefix}cpu": statistics.median(self.cpus),
            f"{prefix}mean_cpu": statistics.fmean(self.cpus),
            f"{prefix}p50": percentile(self.waits, 0.5),
            f"{prefix}p99": percentile(self.waits, 0.99),
        }
