"""What erasure costs in a history of 100,000 messages: `python -m benchmarks.erasure [--messages N]`.

It runs the real core and its chores on a SQLite file, with a model that answers at once. It exits with 1 if a
promise is missed. Turn times are compared within the run, so a slow or busy machine moves both sides.
"""

import argparse
import asyncio
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.terminal import TerminalPlatform
from adapters.tokens.estimate import estimate
from bot.background.worker import drain
from bot.core import Core
from bot.domain.commands import Call
from bot.domain.messages import Author, Entry, Incoming, Said
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place
from bot.forgetting.erase import scrub
from bot.import_export import seed
from bot.service import Service
from bot.settings.environment import parse_config
from storage.engine.database import Row
from storage.store import open_store

BUSY, OTHER = Place("terminal:1:10"), Place("terminal:2:20")
BOT = Author("0", "Backscroll", is_bot=True, is_self=True)
MEMBERS = [Author(str(number), f"Member{number}") for number in range(1, 11)]
LEAVER = MEMBERS[0]
REPLY, IDS = "Noted.", itertools.count(10**9)
BYTES_SECONDS, CALLS_A_CHUNK = 10, 3
LONGEST_STALL = 0.5  # seconds that the slowest turn may lose, unless that is within ten times the slowest before


@dataclass
class Quick:
    """A model that answers at once."""

    background: int = 0

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self.background += request.background
        return Completion("They talked about many things." if request.background else REPLY)

    def context_window(self, model: str) -> int:
        return 128_000

    def takes_images(self, model: str) -> bool:
        return False

    async def close(self) -> None:
        pass


class Silent(TerminalPlatform):
    last_post = ""

    def serves(self, server: str) -> bool:
        return True

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        self.last_post = text
        return str(next(IDS))


def history(messages: int, first: int) -> Iterator[Entry]:
    """Ten members take turns, and every fifth line is the bot's. Words follow Zipf's law, and each line has a mark."""
    dice, start = random.Random(first), time.time() - first - messages
    words, weights = [f"w{n}" for n in range(20_000)], list(itertools.accumulate(1 / n for n in range(1, 20_001)))
    for number in range(first, first + messages):
        author = BOT if number % 10 in (4, 9) else MEMBERS[number % 10 or bool(first)]  # the leaver does not return
        mark = "leavermark" if author == LEAVER else "stayermark"
        text = " ".join([mark, *dice.choices(words, cum_weights=weights, k=14), f"own{number}x"])
        reply_to = str(number - 1) if author == BOT else None
        yield Entry(BUSY, Said(str(number), author, text, start + number, reply_to=reply_to))


class Bench:
    def __init__(self, service: Service, quick: Quick, folder: Path) -> None:
        self.service, self.core, self.quick, self.folder = service, service.core, quick, folder
        self.platform = self.core.platforms["terminal"] = Silent(service, BUSY, "")
        self.missed = False

    def report(self, finding: str, kept: bool = True) -> None:
        print(finding if kept else f"MISSED: {finding}", flush=True)
        self.missed |= not kept

    async def rows(self, sql: str) -> Sequence[Row]:
        return await self.core.store.database.read(lambda tx: tx.rows(sql))

    def holds(self, mark: bytes) -> bool:
        return any(mark in file.read_bytes() for file in self.folder.glob("memory.db*") if file.name[-4:] != "-shm")

    async def turn(self, place: Place = OTHER) -> float:
        began = time.perf_counter()
        said = Said(str(next(IDS)), MEMBERS[1], "What did we say about w30 and w500?", time.time())
        await self.service.receive(Incoming(place, said, addressed=True))
        await self.service.idle()
        if self.platform.last_post != REPLY:  # a quick failure must not pass for a quick reply
            sys.exit(f"a turn ended with {self.platform.last_post!r}")
        return time.perf_counter() - began

    async def turns_until(self, over: Callable[[int], bool]) -> list[float]:
        times: list[float] = []
        while not over(len(times)):
            times.append(await self.turn())
            await asyncio.sleep(0.02)
        return times

    async def fill(self, messages: int, first: int = 0) -> None:
        """Brings the history up to this many messages."""
        held, _ = await self.core.store.history.held([BUSY.session])
        entries, calls = history(messages - held, first), self.quick.background
        while batch := list(itertools.islice(entries, 2000)):
            await seed(self.core, batch)
        await self.turn(BUSY)
        await drain(self.core, BUSY.server, ["summary"])
        self.report(f"{messages:,} messages, summarised in {self.quick.background - calls:,} model calls")

    async def delete_one(self, messages: int) -> None:
        chunks = "SELECT id, slot FROM summaries WHERE level = 'chunk' AND slot IS NOT NULL"
        for number in (1, messages // 2 + 3, messages - 999):
            before, calls, began = len(await self.rows(chunks)), self.quick.background, time.perf_counter()
            await self.service.deleted(BUSY, [str(number)])
            seconds, touched = time.perf_counter() - began, before - len(await self.rows(chunks))
            await drain(self.core, BUSY.server, ["summary"])
            calls = self.quick.background - calls
            self.report(
                f"deleting message {number:,}: hidden in {seconds * 1000:.0f} ms, {touched} chunks, {calls} calls",
                0 < calls <= CALLS_A_CHUNK * touched,
            )

    async def burst(self, messages: int, deletes: int = 100) -> None:
        """Scrubs after each, which is the worst case. A block of the index that is written anew has other bytes."""
        await scrub(self.core)

        async def index() -> set[tuple[Any, ...]]:
            return set(map(tuple, await self.rows("SELECT id, block FROM terms_data")))

        before, began = await index(), time.perf_counter()
        for number in range(deletes):
            await self.service.deleted(BUSY, [str(messages // 4 // 10 * 10 + 10 * number + 2)])
            await scrub(self.core)
        seconds, after = time.perf_counter() - began, await index()
        await self.service.deleted(BUSY, [str(messages // 3 // 10 * 10 + 2)])
        await scrub(self.core)
        share, one = len(after - before) / len(before), len(await index() - after) / len(after)
        self.report(
            f"{deletes} deletes in a row: {seconds / deletes * 1000:.0f} ms each with its scrub; one rewrites "
            f"{one:.1%} of the keyword index's blocks, and all together {share:.0%}",
            one < 0.5,
        )

    async def command(self, words: str, mark: bytes) -> None:
        """Measures turns on another server until the last row is purged."""
        assert self.holds(mark)
        before, marks = await self.turns_until(lambda turns: turns == 100), list[tuple[float, float]]()
        began, spent = time.perf_counter(), time.process_time()

        def note() -> None:
            marks.append((time.perf_counter() - began, time.process_time() - spent))

        async def until(done: Callable[[], Awaitable[bool]]) -> None:
            while not await done():
                await asyncio.sleep(0.5)
            note()

        async def purged() -> bool:
            return not await self.rows("SELECT 1 FROM log WHERE hidden = 1 LIMIT 1")

        async def erase() -> str:
            answer = await self.service.command(Call(BUSY, LEAVER, True, f"{words} confirm"))
            note()
            await until(lambda: asyncio.to_thread(lambda: not self.holds(mark)))
            await until(purged)
            return answer.text.partition(".")[0] if answer else ""

        erasing = asyncio.create_task(erase())
        during = await self.turns_until(lambda _: erasing.done())
        (answered, _), (blank, processor), (gone, _) = marks
        self.report(
            f"{words}: {erasing.result()}; answered after {answered:.1f} s, text out of the files after {blank:.1f} s "
            f"({processor:.1f} s of processor time), rows and index entries after {gone:.1f} s",
            blank <= BYTES_SECONDS,
        )
        usual, slowed = statistics.median(before), statistics.median(during)
        self.report(
            f"  turns elsewhere: median {usual * 1000:.1f} ms before, {slowed * 1000:.1f} ms during "
            f"({slowed / usual:.1f}x); slowest {max(before) * 1000:.0f} ms before, {max(during) * 1000:.0f} ms during",
            max(during) <= max(max(before) + LONGEST_STALL, 10 * max(before)),
        )


async def measure(messages: int, folder: Path) -> bool:
    environment = {"BACKSCROLL_DATABASE": str(folder / "memory.db"), "BACKSCROLL_DEFAULT_MEMBER_RATE": "off"}
    config, quick = parse_config(environment | {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}), Quick()
    async with open_store(config.database) as store:
        core = Core(config, store, quick, None, estimate, lambda edges: None)
        bench = Bench(Service(core), quick, folder)
        await bench.fill(messages)
        await bench.delete_one(messages)
        await bench.burst(messages)
        bench.service.start()
        try:
            await bench.command("forget-me", b"leavermark")
            await bench.fill(messages, first=messages)
            await bench.command("wipe server", b"stayermark")
        finally:
            await bench.service.stop(0)
    return not bench.missed


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures what erasure costs.")
    parser.add_argument("--messages", type=int, default=100_000, help="the size of the history, from 10,000")
    if (messages := parser.parse_args().messages) < 10_000:
        parser.error(f"--messages must be 10,000 or more; got {messages:,}")
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        kept = asyncio.run(measure(messages // 10 * 10, Path(folder)))
    print(f"The benchmark took {time.perf_counter() - began:.0f} s, and {time.process_time():.0f} s of processor time")
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
